import { isDeepStrictEqual } from "node:util";
import { quote, refuse } from "../../base/errors.js";
import type { SnapshotRef } from "../metadata-shapes.js";
import { MAIN_BRANCH, type Snapshot, snapshotById, type TableMetadata } from "../table-metadata.js";
import { type Draft, without } from "./draft.js";
import { stale } from "./requirements.js";
import type { UpdateOf } from "./updates.js";

const OPERATIONS = ["append", "replace", "overwrite", "delete"];
const MAX_SNAPSHOT_ID = 2n ** 63n - 1n;
/** Iceberg's Java library cannot load a table whose logs run backwards by more than this. */
const MAX_SKEW_MS = 60_000;

export function addSnapshot(draft: Draft, snapshot: Snapshot): void {
  const { metadata } = draft;
  const { "snapshot-id": id, "sequence-number": sequenceNumber, summary } = snapshot;
  const { "format-version": version, "last-sequence-number": last } = metadata;
  if (id === -1n || id > MAX_SNAPSHOT_ID || id < -MAX_SNAPSHOT_ID) refuse(`${id} cannot be the id of a snapshot`);
  if (snapshotById(metadata, id)) refuse(`the table already has a snapshot ${id}`);
  if (snapshot["parent-snapshot-id"] === id) refuse(`snapshot ${id} is its own parent`);
  if (!snapshot["manifest-list"]) refuse(`snapshot ${id} names no manifest list`);
  if (summary.operation === undefined ? version > 1 : !OPERATIONS.includes(summary.operation)) {
    refuse(`the summary of snapshot ${id} must give its operation: ${OPERATIONS.join(", ")}`);
  }
  if (version > 1 && sequenceNumber <= last && snapshot["parent-snapshot-id"] !== undefined) {
    throw stale(`snapshot ${id} has the sequence number ${sequenceNumber}, and the table is at ${last}`);
  }
  if (version >= 3) assignRowIds(draft, snapshot);
  if (version > 1) draft.set("last-sequence-number", Math.max(last, sequenceNumber));
  draft.set("snapshots", [...metadata.snapshots, version > 1 ? snapshot : { ...snapshot, "sequence-number": 0 }]);
  draft.addedSnapshots.add(id);
}

function assignRowIds(draft: Draft, { "snapshot-id": id, "first-row-id": first, "added-rows": rows }: Snapshot): void {
  if (typeof first !== "number" || typeof rows !== "number" || rows < 0) {
    refuse(`snapshot ${id} must give its first-row-id and added-rows, since the table has format version 3`);
  }
  const next = draft.metadata["next-row-id"] ?? 0;
  if (first < next) throw stale(`the row ids of snapshot ${id} begin at ${first}, and the table is at ${next}`);
  draft.set("next-row-id", first + rows);
}

export function setRef(draft: Draft, update: UpdateOf<"set-snapshot-ref">): void {
  const { "ref-name": name, "snapshot-id": id, type } = update;
  const ref: SnapshotRef = { "snapshot-id": id, type };
  for (const limit of ["max-ref-age-ms", "max-snapshot-age-ms", "min-snapshots-to-keep"] as const) {
    if (update[limit] === undefined) continue;
    if (type === "tag" && limit !== "max-ref-age-ms") refuse(`tag ${quote(name)} cannot have ${limit}; a branch can`);
    Object.assign(ref, { [limit]: update[limit] });
  }
  const { refs, "snapshot-log": log, "current-snapshot-id": current } = draft.metadata;
  if (isDeepStrictEqual(refs[name], ref)) return;
  const snapshot = snapshotById(draft.metadata, id) ?? refuse(`the table has no snapshot ${id} for ${quote(name)}`);
  if (name === MAIN_BRANCH && type === "tag") refuse(`${quote(name)} is a branch, and cannot be a tag`);
  draft.set("refs", refsOf([...Object.entries(refs), [name, ref]]));
  if (name !== MAIN_BRANCH || id === current) return;
  const isTimely = draft.addedSnapshots.has(id) && snapshot["timestamp-ms"] <= draft.nowMs + MAX_SKEW_MS;
  const atMs = Math.max(isTimely ? snapshot["timestamp-ms"] : draft.nowMs, log.at(-1)?.["timestamp-ms"] ?? 0);
  // A snapshot that main only passed through within this commit was never current.
  const passed = current !== undefined && draft.addedSnapshots.has(current);
  draft.set("snapshot-log", [...(passed ? log.slice(0, -1) : log), { "snapshot-id": id, "timestamp-ms": atMs }]);
  draft.set("current-snapshot-id", id);
}

export function removeRef(draft: Draft, name: string): void {
  const { refs } = draft.metadata;
  if (refs[name]) draft.set("refs", refsOf(Object.entries(refs).filter(([other]) => other !== name)));
  if (name === MAIN_BRANCH) draft.set("current-snapshot-id", undefined);
}

/** Their statistics go with them. A ref stays, for `checkRefs` to find if the commit does not remove it too. */
export function removeSnapshots(draft: Draft, ids: readonly bigint[]): void {
  const { metadata } = draft;
  const removed = new Set(ids);
  const isRemoved = (item: { "snapshot-id": bigint }): boolean => removed.has(item["snapshot-id"]);
  draft.set("snapshots", without(metadata.snapshots, isRemoved));
  draft.set("statistics", without(metadata.statistics, isRemoved));
  draft.set("partition-statistics", without(metadata["partition-statistics"], isRemoved));
  // With a gap in the log, a read as of that time would get the snapshot before it.
  const gap = metadata["snapshot-log"].findLastIndex(isRemoved);
  if (gap >= 0) draft.set("snapshot-log", metadata["snapshot-log"].slice(gap + 1));
}

/**
 * Engines never expire a snapshot that a ref is at, and send no requirement with an expiry. So such a ref was set after
 * the engine looked, by a tag or a rollback, and the engine would go on to delete its files.
 */
export function checkRefs({ refs, snapshots }: TableMetadata, base?: TableMetadata): void {
  const kept = new Set(snapshots.map((snapshot) => snapshot["snapshot-id"]));
  for (const [name, { type, "snapshot-id": id }] of Object.entries(refs)) {
    if (kept.has(id) || (base?.refs[name]?.["snapshot-id"] === id && !snapshotById(base, id))) continue;
    throw stale(`${type} ${quote(name)} is at snapshot ${id}, which it removes`);
  }
}

type StatisticsList = "statistics" | "partition-statistics";

export function setStatistics(
  draft: Draft,
  list: StatisticsList,
  file: NonNullable<TableMetadata[StatisticsList]>[number],
): void {
  const id = file["snapshot-id"];
  if (!snapshotById(draft.metadata, id)) refuse(`the table has no snapshot ${id} for these statistics`);
  removeStatistics(draft, list, id);
  draft.set(list, [...(draft.metadata[list] ?? []), file]);
}

export function removeStatistics(draft: Draft, list: StatisticsList, snapshotId: bigint): void {
  draft.set(
    list,
    without(draft.metadata[list], (file) => file["snapshot-id"] === snapshotId),
  );
}

/** Without a prototype, as in decoded metadata. */
export function refsOf(entries: readonly (readonly [string, SnapshotRef])[]): TableMetadata["refs"] {
  return Object.setPrototypeOf(Object.fromEntries(entries), null);
}
