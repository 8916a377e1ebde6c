import { join } from "node:path";
import type { Engine } from "../dist/engine/engine.js";
import { type EngineOptions, openEngine } from "../dist/engine/open-engine.js";
import { CACHE_FOLDER } from "./paths.js";

export const NAME = { bucket: "bench", index: "bench" };
/** The most that S3 Vectors takes in one request. */
export const ROWS_PER_PUT = 500;

/** By default, its store and its cache are in `folder`. */
export function openNode(folder: string, options: Partial<EngineOptions> = {}): Promise<Engine> {
  const [store, cacheFolder] = [join(folder, "store"), join(folder, "cache")];
  return openEngine({ store, cacheFolder, onNotice: console.error, ...options });
}

/** The models are kept between runs. */
export function openNodeWithModels(folder: string): Promise<Engine> {
  return openNode(folder, { cacheFolder: CACHE_FOLDER });
}

export function* inBatches<T>(rows: readonly T[]): Generator<T[]> {
  for (let from = 0; from < rows.length; from += ROWS_PER_PUT) yield rows.slice(from, from + ROWS_PER_PUT);
}
