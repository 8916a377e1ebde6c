// What a place must be like before a backup or a restore writes to it.
import { readdir } from "node:fs/promises";
import { quote, refuse } from "../../base/errors.js";
import { newId } from "../../base/ids.js";
import type { Runtime } from "../../base/runtime.js";
import { WORK_FOLDER } from "../../storage/local/layout.js";
import { listAll, type Store } from "../../storage/store.js";
import { isAbsent } from "../../storage/system-error.js";
import { FILE_SCHEME, isWithin } from "../../tables/files/paths.js";
import { realPathOf } from "../../tables/files/real-path.js";

const PROBE_FOLDER = "probe";
/** What a store, a file system or a desktop leaves in a folder that holds nothing. */
const LITTER = [WORK_FOLDER, PROBE_FOLDER, "lost+found", ".DS_Store"];

const folderOf = ({ url }: Store): string | undefined =>
  url.startsWith(FILE_SCHEME) ? url.slice(FILE_SCHEME.length) || "/" : undefined;

/** The name of something that the place holds, if it holds anything. */
export async function anythingIn(store: Store): Promise<string | undefined> {
  for await (const { key } of listAll(store, "")) if (!key.startsWith(`${PROBE_FOLDER}/`)) return key;
  const folder = folderOf(store);
  if (folder === undefined) return undefined;
  // A store's listing passes over files with names that it would not give them.
  const names = await readdir(folder).catch((error: unknown) => {
    if (isAbsent(error)) return [];
    throw error;
  });
  return names.find((name) => !LITTER.includes(name));
}

/** `inner` is about to be written to. */
export async function refuseWithin(inner: Store, outer: Store, runtime: Runtime): Promise<void> {
  if (await liesWithin(inner, outer, runtime))
    refuse(`${quote(inner.url)} lies within ${quote(outer.url)}; keep a store and its backup apart`);
}

async function liesWithin(inner: Store, outer: Store, runtime: Runtime): Promise<boolean> {
  const [innerFolder, outerFolder] = [folderOf(inner), folderOf(outer)];
  if (innerFolder !== undefined && outerFolder !== undefined)
    return isWithin(await realPathOf(innerFolder), await realPathOf(outerFolder));
  if (!isWithin(inner.url, outer.url)) return false;
  // Two servers may each have a bucket of that name, and one server may have two addresses.
  const key = `${PROBE_FOLDER}/${newId(runtime)}`;
  await inner.put(key, new Uint8Array(1));
  try {
    return (await outer.head(`${inner.url}/${key}`.slice(outer.url.length + 1))) !== undefined;
  } finally {
    await inner.delete(key);
  }
}
