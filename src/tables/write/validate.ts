import { SeracError } from "../../base/errors.js";
import { EntryStatus, FileContent, type ManifestEntry } from "../manifest.js";
import { ManifestContent, type ManifestFile } from "../manifest-list.js";
import { DeleteIndex, targetOf } from "../scan/delete-index.js";
import { inParallel } from "../table-files.js";
import { boundSpecOf, type TableMetadata } from "../table-metadata.js";
import type { Change } from "./change.js";
import type { ManifestMemo } from "./manifest-memo.js";

interface ListedEntry {
  readonly specId: number;
  readonly entry: ManifestEntry;
}

const OLDEST_ENTRY = { status: EntryStatus.existing, snapshot_id: -1n, sequence_number: 0, file_sequence_number: 0 };

const pathOf = ({ entry }: ListedEntry): string => entry.data_file.file_path;

export function staleChange(problem: string): SeracError {
  return new SeracError("conflict", `the table changed meanwhile: ${problem}. Nothing was committed`);
}

/**
 * Refuses a change that what was committed since its `basedOn` has made wrong. It compares the two snapshots' files,
 * and walks no history, so it holds across a rollback and across the expiry of the snapshots between.
 */
export async function validateChange(
  metadata: TableMetadata,
  change: Change,
  head: readonly ManifestFile[],
  memo: ManifestMemo,
): Promise<void> {
  const aims = new Set((change.added ?? []).flatMap(({ file }) => targetOf(file) ?? []));
  const removed = (change.removed ?? []).filter(({ file }) => file.content === FileContent.data);
  if (aims.size === 0 && removed.length === 0) return;
  const base = await memo.listOf(change.basedOn);

  if (aims.size > 0) {
    const { lost } = await differenceOf(base, head, ManifestContent.data, memo);
    const gone = lost.map(pathOf).find((path) => aims.has(path));
    if (gone) throw staleChange(`rows are to be deleted from "${gone}", which is no longer in it`);
  }
  if (removed.length === 0) return;
  const { gained, lost } = await differenceOf(base, head, ManifestContent.deletes, memo);
  // Dropping a whole file is right whatever was deleted from it meanwhile; copying its rows is not.
  const missed = change.operation === "delete" ? [] : gained.filter((one) => !stillAppliesAfter(metadata, change, one));
  // Deletes that went were rolled back or rewritten, so rows that the change took for deleted may be live.
  const changed = new DeleteIndex(metadata, [...missed, ...lost]);
  for (const { specId, file } of removed) {
    // As the oldest of files, since its sequence number is not at hand.
    const entry = { ...OLDEST_ENTRY, data_file: file };
    if (changed.deletesOf({ specId, entry }).length === 0) continue;
    throw staleChange(`the deletes of "${file.file_path}" are not those that were read`);
  }
}

/** The live files that only one of two snapshots has. Manifests that they share are not read. */
async function differenceOf(
  base: readonly ManifestFile[],
  head: readonly ManifestFile[],
  content: ManifestContent,
  memo: ManifestMemo,
): Promise<{ gained: ListedEntry[]; lost: ListedEntry[] }> {
  const filesOnlyIn = async (own: readonly ManifestFile[], other: readonly ManifestFile[]): Promise<ListedEntry[]> => {
    const shared = new Set(other.map((manifest) => manifest.manifest_path));
    const apart = own.filter((manifest) => manifest.content === content && !shared.has(manifest.manifest_path));
    const lists = await inParallel(apart, async (manifest) =>
      (await memo.liveEntries(manifest)).map((entry) => ({ specId: manifest.partition_spec_id, entry })),
    );
    return lists.flat();
  };
  const [before, after] = await Promise.all([filesOnlyIn(base, head), filesOnlyIn(head, base)]);
  const without = (own: ListedEntry[], other: ListedEntry[]): ListedEntry[] => {
    const paths = new Set(other.map(pathOf));
    return own.filter((one) => !paths.has(pathOf(one)));
  };
  return { gained: without(after, before), lost: without(before, after) };
}

/** An equality delete reaches rewritten rows that keep an older sequence number, and stay within its scope. */
function stillAppliesAfter(metadata: TableMetadata, change: Change, deletes: ListedEntry): boolean {
  if (deletes.entry.data_file.content !== FileContent.equalityDeletes) return false;
  if ((change.dataSequenceNumber ?? Infinity) >= deletes.entry.sequence_number) return false;
  if (boundSpecOf(metadata, deletes.specId).fields.length === 0) return true;
  return [...(change.added ?? []), ...(change.removed ?? [])].every(({ specId }) => specId === deletes.specId);
}
