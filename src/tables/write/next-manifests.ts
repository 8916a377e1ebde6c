import { SeracError } from "../../base/errors.js";
import { type DataFile, EntryStatus, FileContent, type ManifestEntry } from "../manifest.js";
import { ManifestContent, type ManifestFile } from "../manifest-list.js";
import { comparePartitions, valuesOf } from "../partition-tuple.js";
import { MAX_MANIFEST_ENTRIES } from "../revise-manifests.js";
import { targetOf } from "../scan/delete-index.js";
import { inParallel } from "../table-files.js";
import { boundSpecOf } from "../table-metadata.js";
import type { Change } from "./change.js";
import type { ManifestMemo } from "./manifest-memo.js";
import type { WriteTarget } from "./target.js";
import { buildManifest, type EncodedManifest } from "./write-manifest.js";

interface Draft {
  readonly target: WriteTarget;
  readonly snapshotId: bigint;
  readonly sequenceNumber: number;
  readonly memo: ManifestMemo;
}

interface PlacedEntry {
  readonly specId: number;
  readonly entry: ManifestEntry;
}

export interface NextManifests {
  /** All of the new snapshot's. */
  readonly manifests: ManifestFile[];
  /** Those that have yet to be written. */
  readonly encoded: EncodedManifest[];
  readonly removed: DataFile[];
}

/** The manifests of a snapshot, from its parent's. Only one that loses a file is written again; an append reads none. */
export async function nextManifests(
  draft: Draft,
  change: Change,
  inherited: readonly ManifestFile[],
): Promise<NextManifests> {
  const { snapshotId, sequenceNumber } = draft;
  const { kept, carried } = await takeApart(draft, change, withoutReplaced(change, inherited));
  const removed = carried.flatMap(({ entry }) => (entry.status === EntryStatus.deleted ? entry.data_file : []));
  const found = new Set(removed.map((file) => file.file_path));
  const absent = change.removed?.find(({ file }) => !found.has(file.file_path));
  if (absent) throw staleChange(`"${absent.file.file_path}" is no longer in it`);

  const added = (change.added ?? []).map(({ specId, file }) => ({
    specId,
    entry: {
      status: EntryStatus.added,
      snapshot_id: snapshotId,
      sequence_number: change.dataSequenceNumber ?? sequenceNumber,
      file_sequence_number: sequenceNumber,
      data_file: file,
    },
  }));
  const encoded = pack(draft.target, [...added, ...carried]);
  const fresh = [...encoded.map(({ manifest }) => manifest), ...(change.manifests?.added ?? [])].map((manifest) => ({
    ...manifest,
    added_snapshot_id: snapshotId,
    sequence_number: sequenceNumber,
    min_sequence_number: Math.min(manifest.min_sequence_number, sequenceNumber),
  }));
  return { manifests: [...fresh, ...kept], encoded, removed };
}

export function staleChange(problem: string): SeracError {
  return new SeracError("conflict", `the table changed meanwhile: ${problem}. Nothing was committed`);
}

function withoutReplaced({ manifests }: Change, inherited: readonly ManifestFile[]): readonly ManifestFile[] {
  if (!manifests) return inherited;
  const listed = new Set(inherited.map((manifest) => manifest.manifest_path));
  // One without live files is in no list that a commit inherits.
  const gone = manifests.replaced.find(
    (manifest) => !listed.has(manifest.manifest_path) && manifest.added_files_count + manifest.existing_files_count > 0,
  );
  if (gone) throw staleChange(`the manifest "${gone.manifest_path}" is no longer in it`);
  const replaced = new Set(manifests.replaced.map((manifest) => manifest.manifest_path));
  return inherited.filter((manifest) => !replaced.has(manifest.manifest_path));
}

/** Sorts manifests into those that stay as they are, and the entries of those that do not. */
async function takeApart(
  { snapshotId, memo }: Draft,
  { removed = [] }: Change,
  manifests: readonly ManifestFile[],
): Promise<{ kept: readonly ManifestFile[]; carried: PlacedEntry[] }> {
  if (removed.length === 0) return { kept: manifests, carried: [] };
  const paths = new Set(removed.map(({ file }) => file.file_path));
  const removesData = removed.some(({ file }) => file.content === FileContent.data);
  const goes = ({ data_file: file }: ManifestEntry): boolean =>
    paths.has(file.file_path) || paths.has(targetOf(file) ?? file.file_path);

  const rewrites = await inParallel(manifests, async (manifest) => {
    const isData = manifest.content === ManifestContent.data;
    if (isData && !removesData) return undefined;
    const live = await (isData ? memo.liveEntriesNaming(manifest, paths) : memo.liveEntries(manifest));
    if (!live.some(goes)) return undefined;
    return live.map((entry): PlacedEntry => ({
      specId: manifest.partition_spec_id,
      entry: goes(entry)
        ? { ...entry, status: EntryStatus.deleted, snapshot_id: snapshotId }
        : { ...entry, status: EntryStatus.existing },
    }));
  });
  return { kept: manifests.filter((_, i) => !rewrites[i]), carried: rewrites.flatMap((entries) => entries ?? []) };
}

/** In the order of their partitions, so that entries that fill several manifests give each a narrow range. */
function pack(target: WriteTarget, placed: readonly PlacedEntry[]): EncodedManifest[] {
  const encoded: EncodedManifest[] = [];
  for (const specId of new Set(placed.map((one) => one.specId))) {
    const spec = boundSpecOf(target.metadata, specId);
    for (const isData of [true, false]) {
      const entries = placed
        .filter((one) => one.specId === specId && (one.entry.data_file.content === FileContent.data) === isData)
        .map(({ entry }) => ({ entry, partition: valuesOf(spec, entry.data_file.partition) }))
        .sort((a, b) => comparePartitions(a.partition, b.partition))
        .map(({ entry }) => entry);
      for (let start = 0; start < entries.length; start += MAX_MANIFEST_ENTRIES) {
        encoded.push(buildManifest(target, specId, entries.slice(start, start + MAX_MANIFEST_ENTRIES)));
      }
    }
  }
  return encoded;
}
