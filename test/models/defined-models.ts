import { writeFile } from "node:fs/promises";
import { join } from "node:path";
import { onTestFinished } from "vitest";
import { type Runtime, systemRuntime } from "../../src/base/runtime.js";
import { readModelsFile } from "../../src/models/defined/models-file.js";
import { Models } from "../../src/models/models.js";
import { scratchFolder } from "./scratch-folder.js";

export const KEY = "dummy-key-for-tests";

/** Writes a models file into `folder`, or into an empty one, and returns its path. */
export async function writeModelsFile(models: object, folder?: string): Promise<string> {
  const path = join(folder ?? (await scratchFolder()), "models.json");
  await writeFile(path, JSON.stringify({ models }));
  return path;
}

/** Defines the model "own". The variable TEST_KEY holds `KEY`. */
export async function defineOwn(settings: object, runtime: Runtime = systemRuntime) {
  const defined = await readModelsFile(await writeModelsFile({ own: settings }), { TEST_KEY: `${KEY}\n` });
  const models = new Models({ cacheFolder: "unused", defined, runtime, threads: 1 });
  onTestFinished(() => models.close());
  return { models, embedder: models.embedder("own") };
}
