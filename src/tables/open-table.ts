import { corrupt, SeracError } from "../base/errors.js";
import { decodeAvroFile } from "./avro/container.js";
import type { FileSystem } from "./files/file-system.js";
import { countEntries, countsOf, decodeManifest, type ManifestEntry } from "./manifest.js";
import {
  decodeManifestList,
  hasCounts,
  liveFileCount,
  ManifestContent,
  type ManifestFile,
  UNKNOWN_COUNT,
} from "./manifest-list.js";
import { inParallel } from "./table-files.js";
import { decodeTableMetadata, type Snapshot, type TableMetadata } from "./table-metadata.js";

/** One version of any Iceberg table, and the way to its files. */
export interface OpenTable {
  readonly files: FileSystem;
  readonly metadataLocation: string;
  readonly metadata: TableMetadata;
}

export async function openTable(files: FileSystem, metadataLocation: string): Promise<OpenTable> {
  return {
    files,
    metadataLocation,
    metadata: decodeTableMetadata(metadataLocation, await files.read(metadataLocation)),
  };
}

/** Each with its counts, even where version 1 left them out. */
export async function manifestsOf(files: FileSystem, snapshot: Snapshot): Promise<ManifestFile[]> {
  const path = snapshot["manifest-list"];
  if (snapshot["key-id"]) throw encrypted(path);
  const listed = path
    ? decodeManifestList(path, await files.read(path))
    : await inParallel(snapshot.manifests ?? [], (manifest) => describeUnlisted(files, manifest, snapshot));
  const manifests = listed.every(hasCounts) ? listed : await inParallel(listed, (one) => withCounts(files, one));
  // An Avro file cut between blocks is still valid, and a short list would pass for a table with fewer rows.
  const live = manifests.reduce((sum, manifest) => sum + liveFileCount(manifest), 0);
  const expected = Number(snapshot.summary["total-data-files"]);
  if (live < expected) throw corrupt(path, `lists ${live} files; its snapshot has ${expected}`);
  // Delete manifests come last. Writers let their total drift, but a commit's own delete files are surely there.
  const addsDeletes = Number(snapshot.summary["added-delete-files"]) > 0;
  if (addsDeletes && manifests.every(({ content }) => content === ManifestContent.data)) {
    throw corrupt(path, "lists no delete files; its snapshot added some");
  }
  return manifests;
}

function encrypted(path: string): SeracError {
  return new SeracError("unsupported", `stored object "${path}" uses encryption, which this release cannot read`);
}

export async function entriesOf(files: FileSystem, manifest: ManifestFile): Promise<ManifestEntry[]> {
  if (manifest.key_metadata?.length) throw encrypted(manifest.manifest_path);
  return decodeManifest(manifest.manifest_path, await files.read(manifest.manifest_path), manifest);
}

async function describeUnlisted(files: FileSystem, path: string, snapshot: Snapshot): Promise<ManifestFile> {
  const bytes = await files.read(path);
  return {
    manifest_path: path,
    manifest_length: bytes.length,
    partition_spec_id: Number(decodeAvroFile(path, bytes).metadata["partition-spec-id"] ?? 0),
    content: ManifestContent.data,
    sequence_number: 0,
    min_sequence_number: 0,
    added_snapshot_id: snapshot["snapshot-id"],
    ...countsOf(
      () => UNKNOWN_COUNT,
      () => UNKNOWN_COUNT,
    ),
    partitions: null,
    key_metadata: null,
  };
}

async function withCounts(files: FileSystem, manifest: ManifestFile): Promise<ManifestFile> {
  if (hasCounts(manifest)) return manifest;
  return { ...manifest, ...countEntries(await entriesOf(files, manifest)) };
}
