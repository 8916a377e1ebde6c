import { countEntries, encodeManifest, EntryStatus, FileContent, isLive, type ManifestEntry } from "../manifest.js";
import { ManifestContent, type ManifestFile } from "../manifest-list.js";
import { isMisreadRange } from "../parquet/uuid-bounds.js";
import { summarizePartitions, tupleOf, valuesOf } from "../partition-tuple.js";
import { boundSpecOf, currentSchema } from "../table-metadata.js";
import { withBuffers } from "./table-file.js";
import { newMetadataPath, type WriteTarget } from "./target.js";

export interface EncodedManifest {
  /** Its `sequence_number` and `added_snapshot_id` are set by the snapshot that first lists it. */
  readonly manifest: ManifestFile;
  readonly bytes: Uint8Array;
}

/** There is at least one entry. All are of one spec, and either of data files or of delete files. */
export function buildManifest(target: WriteTarget, specId: number, given: readonly ManifestEntry[]): EncodedManifest {
  const spec = boundSpecOf(target.metadata, specId);
  const content = given[0]!.data_file.content === FileContent.data ? ManifestContent.data : ManifestContent.deletes;
  const entries = given.map((entry) => {
    // A source column may have been widened since the tuple was written.
    const partition = tupleOf(spec, valuesOf(spec, entry.data_file.partition));
    return { ...entry, data_file: { ...withBuffers(entry.data_file), partition } };
  });
  const header = { schema: currentSchema(target.metadata), spec, content };
  const path = newMetadataPath(target, "", `-m${content}.avro`);
  const bytes = encodeManifest(header, entries, target.runtime.random, path);
  const ranges = summarizePartitions(
    spec,
    entries.map((entry) => entry.data_file.partition),
  );
  const manifest: ManifestFile = {
    manifest_path: path,
    manifest_length: bytes.length,
    partition_spec_id: specId,
    content,
    sequence_number: 0,
    min_sequence_number: entries
      .filter(isLive)
      .reduce((least, entry) => Math.min(least, entry.sequence_number), Number.MAX_SAFE_INTEGER),
    added_snapshot_id: -1n,
    ...countEntries(entries),
    // One field's bounds cannot be left out: readers take that to mean that its values are all null.
    partitions: ranges.some((one, i) => isMisreadRange(spec.types[i]!, one.lower_bound, one.upper_bound))
      ? null
      : ranges,
    key_metadata: null,
  };
  return { manifest, bytes };
}

/** A manifest for `Change.manifests`, of live entries that the table has already. */
export async function writeManifest(
  target: WriteTarget,
  specId: number,
  entries: readonly ManifestEntry[],
): Promise<ManifestFile> {
  const existing = entries.map((entry) => ({ ...entry, status: EntryStatus.existing }));
  const { manifest, bytes } = buildManifest(target, specId, existing);
  await target.files.write(manifest.manifest_path, bytes);
  return manifest;
}
