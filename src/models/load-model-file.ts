import { messageOf, SeracError } from "../base/errors.js";

/** Runs `load`, and blames the file if it fails. */
export async function loadModelFile<Result>(path: string, load: (path: string) => Promise<Result>): Promise<Result> {
  try {
    return await load(path);
  } catch (error) {
    throw new SeracError(
      "corrupt",
      `cannot load the model file "${path}": ${messageOf(error)}; replace it with a whole copy ` +
        "(a clone made without Git LFS holds only a pointer to a large file)",
    );
  }
}
