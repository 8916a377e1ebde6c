import { MIB } from "../../base/bytes.js";
import { valuesOf } from "../partition-tuple.js";
import { rowKeyOf } from "../scan/row-key.js";
import { boundSpecOf, type TableMetadata } from "../table-metadata.js";
import type { EffectiveConfig } from "./config.js";
import { deleteLoads, type DeleteLoad } from "./delete-load.js";
import type { Inventory, LiveFile } from "./inventory.js";

export interface CompactionPolicy {
  readonly targetBytes: number;
  /** A partition with nothing newer than this sequence number is quiet: no more small files are worth waiting for. */
  readonly quietThrough: number;
  /** Rewrites all that can be improved, whatever it costs. */
  readonly isThorough: boolean;
}

export interface FileGroup {
  /** In the order of their commits. */
  readonly inputs: readonly LiveFile[];
  /** If so they are of old specs, and otherwise of one partition of the current spec. */
  readonly changesSpec: boolean;
}

const SMALL_SHARE = 0.75;
/** Rewriting a file below this share of the target costs about as much as opening it. */
const TINY_SHARE = 1 / 128;
const BUSY_MIN_FILES = 5;
const DELETED_SHARE = 0.1;
const MAX_DELETE_FILES = 100;
export const MAX_GROUP_FILES = 1000;
/** Where each row went is kept until the commit, in four bytes. */
export const MAX_GROUP_ROWS = 2 ** 26;

/** By default, as on a table that is being written to. */
export function policyOf(
  { targetFileSizeMB }: EffectiveConfig["compaction"],
  { quietThrough = -1, isThorough = false } = {},
): CompactionPolicy {
  return { targetBytes: Math.ceil(targetFileSizeMB * MIB), quietThrough, isThorough };
}

/** Those that take away the most files come first. */
export function planCompaction(metadata: TableMetadata, inventory: Inventory, policy: CompactionPolicy): FileGroup[] {
  const loads = deleteLoads(inventory.files);
  const specId = metadata["default-spec-id"];
  const spec = boundSpecOf(metadata, specId);
  const partitions = new Map<string, LiveFile[]>();
  const ofOldSpecs: LiveFile[] = [];
  for (const file of inventory.files.filter(canRewrite)) {
    if (file.specId === specId) {
      const key = rowKeyOf(valuesOf(spec, file.entry.data_file.partition));
      if (!partitions.has(key)) partitions.set(key, []);
      partitions.get(key)!.push(file);
    } else if (policy.isThorough || isSmall(file, policy) || isWorthPurging(file, loads.get(file), policy, true)) {
      ofOldSpecs.push(file);
    }
  }
  const groups = [...partitions.values()].flatMap((files) =>
    pack(chooseIn(files, loads, policy), policy)
      .filter((inputs) => inputs.length > 1 || inputs[0]!.deletes.length > 0)
      .map((inputs) => ({ inputs, changesSpec: false })),
  );
  const moved = pack(ofOldSpecs, policy).map((inputs) => ({ inputs, changesSpec: true }));
  return [...groups.sort((a, b) => b.inputs.length - a.inputs.length), ...moved];
}

/** By about how many data and delete files the table would shrink. */
export function backlogOf(groups: readonly FileGroup[], { idleDeletes }: Inventory): number {
  const inputs = groups.flatMap((group) => group.inputs);
  const deletes = new Set(inputs.flatMap((file) => file.deletes.map(({ entry }) => entry.data_file.file_path)));
  return inputs.length - groups.length + deletes.size + idleDeletes.length;
}

export function isSmall(file: LiveFile, { targetBytes }: CompactionPolicy): boolean {
  return file.sizeBytes < SMALL_SHARE * targetBytes;
}

function canRewrite(file: LiveFile): boolean {
  const isParquet = ({ entry }: Pick<LiveFile, "entry">): boolean => /^parquet$/i.test(entry.data_file.file_format);
  return isParquet(file) && file.deletes.every(isParquet) && file.recordCount <= MAX_GROUP_ROWS;
}

function chooseIn(
  files: readonly LiveFile[],
  loads: ReadonlyMap<LiveFile, DeleteLoad>,
  policy: CompactionPolicy,
): LiveFile[] {
  const isOld = ({ entry }: Pick<LiveFile, "entry">): boolean => entry.sequence_number <= policy.quietThrough;
  const isQuiet = policy.isThorough || files.every((file) => isOld(file) && file.deletes.every(isOld));
  const purged = files.filter((file) => isWorthPurging(file, loads.get(file), policy, isQuiet));
  const small = files.filter((file) => isSmall(file, policy)).sort((a, b) => a.sizeBytes - b.sizeBytes);
  // A file is merged only with at least as many bytes of smaller ones, so no row is rewritten more than log times.
  let [count, bytes, chosenBytes] = [0, 0, 0];
  for (const [i, file] of small.entries()) {
    const joins = policy.isThorough || file.sizeBytes <= Math.max(bytes, TINY_SHARE * policy.targetBytes);
    bytes += file.sizeBytes;
    if (joins) [count, chosenBytes] = [i + 1, bytes];
  }
  const isEnough = count >= (isQuiet ? 2 : BUSY_MIN_FILES) || chosenBytes >= policy.targetBytes;
  return [...new Set([...purged, ...(isEnough || purged.length > 0 ? small.slice(0, count) : [])])];
}

function isWorthPurging(
  file: LiveFile,
  load: DeleteLoad | undefined,
  { targetBytes, isThorough }: CompactionPolicy,
  isQuiet: boolean,
): boolean {
  if (!load) return false;
  if (isThorough || load.rows >= DELETED_SHARE * file.recordCount || file.deletes.length >= MAX_DELETE_FILES)
    return true;
  // Each delete file costs every reader a request, which pays for rewriting so many bytes.
  const paidBytes = 4 * load.files * TINY_SHARE * targetBytes;
  return paidBytes >= file.sizeBytes && (isQuiet || file.deletes.length >= BUSY_MIN_FILES);
}

/** Neighbours in time stay together, which keeps the files' bounds narrow. */
function pack(files: readonly LiveFile[], { targetBytes }: CompactionPolicy): LiveFile[][] {
  const bins: LiveFile[][] = [];
  let [bytes, rows] = [Infinity, 0];
  for (const file of files.toSorted(inCommitOrder)) {
    if (bytes >= targetBytes || rows + file.recordCount > MAX_GROUP_ROWS || bins.at(-1)!.length === MAX_GROUP_FILES) {
      bins.push([]);
      [bytes, rows] = [0, 0];
    }
    bins.at(-1)!.push(file);
    bytes += file.sizeBytes;
    rows += file.recordCount;
  }
  return bins;
}

function inCommitOrder({ entry: a }: LiveFile, { entry: b }: LiveFile): number {
  return a.sequence_number - b.sequence_number || (a.data_file.file_path < b.data_file.file_path ? -1 : 1);
}
