import { readlink, realpath } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { isAbsent } from "../../storage/system-error.js";

/** Where an absolute path leads once its links are followed, whether or not anything is there yet. */
export async function realPathOf(path: string): Promise<string> {
  try {
    return await realpath(path);
  } catch (error) {
    if (!isAbsent(error)) throw error;
  }
  const parent = await realPathOf(dirname(path));
  const place = join(parent, basename(path));
  // A link to something that does not exist still leads there.
  const target = await readlink(place).catch(() => undefined);
  return target === undefined ? place : realPathOf(resolve(parent, target));
}
