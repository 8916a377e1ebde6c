import { createHash } from "node:crypto";
import { createReadStream } from "node:fs";
import { stat } from "node:fs/promises";
import { join, resolve } from "node:path";
import { MIB } from "../base/bytes.js";
import { SeracError } from "../base/errors.js";
import { type ModelFiles, type ModelSpec, type PinnedFile, pinnedFilesOf } from "./catalog.js";
import { download, type DownloadOptions } from "./download.js";

export interface CacheOptions extends DownloadOptions {
  readonly cacheFolder: string;
  readonly onNotice?: (message: string) => void;
}

/** The paths of a model's files in the cache, after downloading those that are missing or damaged. */
export async function filesInCache(spec: ModelSpec, options: CacheOptions): Promise<ModelFiles<string>> {
  const folder = resolve(options.cacheFolder, spec.name);
  for (const file of pinnedFilesOf(spec)) {
    const path = join(folder, file.path);
    if (await isFile(path)) {
      if (await isIntact(path, file)) continue;
      options.onNotice?.(`the cached model file "${path}" is damaged; downloading it again`);
    }
    await download(spec, file, path, options);
  }
  return pathsIn(folder, spec);
}

/** The paths of a model's files in a folder that the user chose. They are the user's, so no digest is checked. */
export async function filesInFolder(spec: ModelSpec, modelFolder: string): Promise<ModelFiles<string>> {
  const root = resolve(modelFolder);
  const wanted = pinnedFilesOf(spec).map((file) => file.path);
  const subfolders = [join(root, spec.name), join(root, spec.repository)];
  // Every model's files have the same names, so those in the root count as the embedder's, and a subfolder wins.
  const mayBeInRoot = spec.kind === "embedder";
  let closest = { folder: mayBeInRoot ? root : subfolders[0]!, missing: wanted };
  for (const folder of mayBeInRoot ? [...subfolders, root] : subfolders) {
    const present = await Promise.all(wanted.map((path) => isFile(join(folder, path))));
    const missing = wanted.filter((_, i) => !present[i]);
    if (missing.length === 0) return pathsIn(folder, spec);
    if (missing.length < closest.missing.length) closest = { folder, missing };
  }
  const place = mayBeInRoot ? `"${root}" or its subfolder "${spec.name}"` : `"${subfolders[0]}"`;
  throw new SeracError(
    "unavailable",
    `the model folder "${closest.folder}" lacks ${closest.missing.join(", ")}; copy the files of ` +
      `https://huggingface.co/${spec.repository} into ${place}`,
  );
}

function pathsIn(folder: string, { files }: ModelSpec): ModelFiles<string> {
  return {
    tokenizer: join(folder, files.tokenizer.path),
    tokenizerConfig: join(folder, files.tokenizerConfig.path),
    weights: join(folder, files.weights.path),
  };
}

export function isFile(path: string): Promise<boolean> {
  return stat(path).then(
    (found) => found.isFile(),
    () => false,
  );
}

export async function sha256Of(path: string): Promise<string> {
  const hash = createHash("sha256");
  for await (const chunk of createReadStream(path, { highWaterMark: MIB })) hash.update(chunk);
  return hash.digest("hex");
}

/** A file that cannot be read is replaced like any other damaged one. */
async function isIntact(path: string, file: PinnedFile): Promise<boolean> {
  return (await sha256Of(path).catch(() => undefined)) === file.sha256;
}
