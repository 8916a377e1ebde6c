import pLimit from "p-limit";
import { checkFormatVersion, corrupt } from "../base/errors.js";
import { keyOf, type TableContext } from "./location.js";
import { decodeManifest, decodeManifestPaths, type ManifestEntry } from "./manifest.js";
import { decodeManifestList, liveFileCount, type ManifestFile } from "./manifest-list.js";
import { decodeTableMetadata, FORMAT_VERSION, type Snapshot, type TableMetadata } from "./table-metadata.js";

const PARALLEL_REQUESTS = 16;

export interface NewFile {
  readonly key: string;
  readonly bytes: Uint8Array;
}

export function inParallel<T, R>(items: Iterable<T>, request: (item: T) => Promise<R>): Promise<R[]> {
  return pLimit(PARALLEL_REQUESTS).map(items, request);
}

/** In any order: nothing leads to these files until the caller commits the metadata key. */
export async function writeFiles({ store }: TableContext, files: readonly NewFile[]): Promise<void> {
  await inParallel(files, ({ key, bytes }) => store.put(key, bytes));
}

/** An index's own table, which has no other version than the one that Serac writes. */
export async function loadTable(context: TableContext, metadataKey: string): Promise<TableMetadata> {
  const metadata = decodeTableMetadata(metadataKey, await readFile(context, metadataKey));
  checkFormatVersion(metadataKey, metadata["format-version"], FORMAT_VERSION);
  return metadata;
}

export async function readManifestList(
  context: TableContext,
  metadata: TableMetadata,
  snapshot: Snapshot,
): Promise<ManifestFile[]> {
  const key = keyOf(metadata, context, snapshot["manifest-list"]);
  const manifests = decodeManifestList(key, await readFile(context, key));
  // An Avro file cut between blocks is still valid, and a short list would pass live files off as garbage.
  const listed = manifests.reduce((sum, manifest) => sum + liveFileCount(manifest), 0);
  const expected = Number(snapshot.summary["total-data-files"]) + Number(snapshot.summary["total-delete-files"]);
  if (listed < expected) throw corrupt(key, `lists ${listed} files; its snapshot has ${expected}`);
  return manifests;
}

export async function readManifest(
  context: TableContext,
  metadata: TableMetadata,
  manifest: ManifestFile,
): Promise<ManifestEntry[]> {
  const key = keyOf(metadata, context, manifest.manifest_path);
  return decodeManifest(key, await readFile(context, key), manifest);
}

/** As `readManifest`, but much cheaper, and with no entries, if the manifest names none of `paths`. */
export async function readManifestNaming(
  context: TableContext,
  metadata: TableMetadata,
  manifest: ManifestFile,
  paths: ReadonlySet<string>,
): Promise<ManifestEntry[]> {
  const key = keyOf(metadata, context, manifest.manifest_path);
  const bytes = await readFile(context, key);
  const namesOne = decodeManifestPaths(key, bytes, manifest).some((path) => paths.has(path));
  return namesOne ? decodeManifest(key, bytes, manifest) : [];
}

async function readFile({ store }: TableContext, key: string): Promise<Uint8Array> {
  const object = await store.get(key);
  if (!object) throw corrupt(key, "is missing");
  return object.bytes;
}
