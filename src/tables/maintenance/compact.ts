import { MIB } from "../../base/bytes.js";
import { hasCode } from "../../base/errors.js";
import type { Catalog, CatalogTable } from "../catalog/catalog.js";
import { FileContent } from "../manifest.js";
import { currentSnapshot } from "../table-metadata.js";
import type { Change } from "../write/change.js";
import { discard } from "../write/commit-change.js";
import { commitRewrite } from "./commit-rewrite.js";
import { type FileGroup, MAX_GROUP_FILES, MAX_GROUP_ROWS } from "./compaction-plan.js";
import { type Inventories, type Inventory, pathOf, toTableFile } from "./inventory.js";
import { PendingRewrite, type Swap, withoutHistory } from "./reconcile.js";
import type { JobFiles, RowWorker } from "./rewrite-rows.js";

export interface Compaction {
  readonly removedDataFiles: number;
  readonly removedDeleteFiles: number;
  readonly addedDataFiles: number;
  readonly rewrittenBytes: number;
}

export const NO_COMPACTION: Compaction = {
  removedDataFiles: 0,
  removedDeleteFiles: 0,
  addedDataFiles: 0,
  rewrittenBytes: 0,
};

export interface CompactionTools {
  readonly catalog: Catalog;
  readonly worker: RowWorker;
  readonly inventories: Inventories;
  readonly targetBytes: number;
  /** A group has a file that cannot be read, or rows that cannot be written. The others go on. */
  onBadGroup(error: unknown): void;
}

const BATCH_BYTES = 256 * MIB;
const BATCH_FILES = 4 * MAX_GROUP_FILES;

/** Splits groups into those of one commit each. */
export function inBatches(groups: readonly FileGroup[]): FileGroup[][] {
  const batches: FileGroup[][] = [];
  let [bytes, rows, files] = [Infinity, 0, 0];
  for (const group of groups) {
    const isFull = bytes >= BATCH_BYTES || rows >= MAX_GROUP_ROWS || files >= BATCH_FILES;
    if (isFull || batches.at(-1)![0]!.changesSpec !== group.changesSpec) {
      batches.push([]);
      [bytes, rows, files] = [0, 0, 0];
    }
    batches.at(-1)!.push(group);
    for (const input of group.inputs)
      [bytes, rows, files] = [bytes + input.sizeBytes, rows + input.recordCount, files + 1];
  }
  return batches;
}

/** Rewrites groups that were planned on `start`, and commits them along with the removal of idle delete files. */
export async function compactBatch(
  tools: CompactionTools,
  start: CatalogTable,
  groups: readonly FileGroup[],
): Promise<Compaction> {
  const { catalog, worker, targetBytes } = tools;
  // Equality deletes that come meanwhile reach rows that keep this number. Rows that move to other partitions would
  // escape some of those and meet others, so they take a new number, and all their deletes are carried over by position.
  const sequenceNumber = groups[0]?.changesSpec ? undefined : currentSnapshot(start.metadata)?.["sequence-number"];
  const written: string[] = [];
  const files: JobFiles = {
    read: (path, range) => start.files.read(path, range),
    write: (path, bytes) => (written.push(path), start.files.write(path, bytes)),
  };
  const metadata = withoutHistory(start.metadata);
  const pending: PendingRewrite[] = [];
  let change: Change | undefined;

  const prepare = async (table: CatalogTable): Promise<Change | undefined> => {
    const head = await tools.inventories.of(table);
    const byPath = new Map(head.files.map((file) => [pathOf(file), file]));
    const place = { files, worker, metadata: table.metadata, runtime: catalog.context.runtime };
    const swaps: Swap[] = [];
    for (const rewrite of pending) swaps.push((await rewrite.swapOn(place, byPath)) ?? { removed: [], added: [] });
    return (change = changeOf(head, swaps, sequenceNumber));
  };
  try {
    for (const group of groups) {
      try {
        const rewritten = await worker.rewrite(files, { metadata, inputs: group.inputs, targetBytes });
        pending.push(new PendingRewrite(group, rewritten, sequenceNumber));
      } catch (error) {
        if (!(["corrupt", "unsupported", "invalid"] as const).some((code) => hasCode(error, code))) throw error;
        tools.onBadGroup(error);
      }
    }
    await commitRewrite(catalog, start.record.id, prepare);
  } catch (error) {
    if (!hasCode(error, "unknown_outcome")) await discard(start.files, written);
    throw error;
  }
  const committed = new Set(change?.added?.map(({ file }) => file.file_path));
  const unused = written.filter((path) => !committed.has(path));
  await discard(start.files, unused);
  return change ? tally(change) : NO_COMPACTION;
}

function changeOf(head: Inventory, swaps: readonly Swap[], dataSequenceNumber?: number): Change | undefined {
  const added = swaps.flatMap((swap) => swap.added);
  const data = swaps.flatMap((swap) => swap.removed);
  const gone = new Set(data.map(({ file }) => file.file_path));
  const inUse = new Set(head.files.flatMap((file) => (gone.has(pathOf(file)) ? [] : file.deletes.map(pathOf))));
  const outputsAre = (added.length > 0 ? dataSequenceNumber : undefined) ?? Infinity;
  const idle = head.deletes.filter((one) => {
    const isEquality = one.entry.data_file.content === FileContent.equalityDeletes;
    return !inUse.has(pathOf(one)) && !(isEquality && one.entry.sequence_number > outputsAre);
  });
  const removed = [...data, ...idle.map(toTableFile)];
  return removed.length === 0 ? undefined : { operation: "replace", added, removed, dataSequenceNumber };
}

function tally({ added = [], removed = [] }: Change): Compaction {
  const data = removed.filter(({ file }) => file.content === FileContent.data);
  return {
    removedDataFiles: data.length,
    removedDeleteFiles: removed.length - data.length,
    addedDataFiles: added.filter(({ file }) => file.content === FileContent.data).length,
    rewrittenBytes: data.reduce((sum, { file }) => sum + file.file_size_in_bytes, 0),
  };
}
