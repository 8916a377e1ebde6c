// An expired snapshot leaves the table's metadata at once, and stays in the ledger until its files are deleted.
import { checkFormatVersion } from "../../base/errors.js";
import { type Records, section, type Transaction } from "../../storage/ledger/records.js";
import { TABLES } from "../catalog/layout.js";
import { getTable } from "../catalog/table-records.js";
import type { Snapshot, TableMetadata } from "../table-metadata.js";

export interface RetiredSnapshot {
  readonly version: 1;
  /** In decimal digits. */
  readonly id: string;
  readonly atMs: number;
  readonly manifestList: string;
  /** In place of a list, in some snapshots of format version 1. */
  readonly manifests?: string[];
  readonly statistics: readonly string[];
  /** A sweep may be deleting its files, so no commit can bring them back. */
  readonly isCondemned?: true;
}

/** By the table's id, a slash and the snapshot's. */
const RETIRED = section<RetiredSnapshot>("retired");

export function statisticsOf(metadata: TableMetadata): { snapshotId: bigint; path: string }[] {
  return [...(metadata.statistics ?? []), ...(metadata["partition-statistics"] ?? [])].map((entry) => ({
    snapshotId: entry["snapshot-id"],
    path: entry["statistics-path"],
  }));
}

export function toRetired(metadata: TableMetadata, snapshots: readonly Snapshot[], atMs: number): RetiredSnapshot[] {
  const statistics = statisticsOf(metadata);
  return snapshots.map(({ "snapshot-id": id, "manifest-list": manifestList, manifests }) => ({
    version: 1,
    id: String(id),
    atMs,
    manifestList,
    manifests,
    statistics: statistics.filter(({ snapshotId }) => snapshotId === id).map(({ path }) => path),
  }));
}

/** Enough of a snapshot to find its files. */
export function fromRetired({ id, atMs, manifestList, manifests }: RetiredSnapshot): Snapshot {
  return {
    "snapshot-id": BigInt(id),
    "sequence-number": 0,
    "timestamp-ms": atMs,
    "manifest-list": manifestList,
    manifests,
    summary: {},
  };
}

export async function retiredSnapshotsOf(records: Records, tableId: string): Promise<RetiredSnapshot[]> {
  const found: RetiredSnapshot[] = [];
  for await (const [key, retired] of records.scan(RETIRED, { prefix: `${tableId}/` })) {
    checkFormatVersion(RETIRED.prefix + key, retired.version, 1);
    found.push(retired);
  }
  return found;
}

export async function condemnedSnapshotsOf(records: Records, tableId: string): Promise<Snapshot[]> {
  return (await retiredSnapshotsOf(records, tableId)).filter(({ isCondemned }) => isCondemned).map(fromRetired);
}

export async function retire(
  transaction: Transaction,
  tableId: string,
  snapshots: readonly RetiredSnapshot[],
): Promise<void> {
  for (const retired of snapshots) {
    const key = `${tableId}/${retired.id}`;
    transaction.put(RETIRED, key, { ...retired, isCondemned: (await transaction.get(RETIRED, key))?.isCondemned });
  }
}

/** Comes before a sweep reads the table, so that what the table does not lead to then, it never will. */
export async function condemnRetired(
  transaction: Transaction,
  tableId: string,
  snapshots: readonly RetiredSnapshot[],
): Promise<void> {
  const record = await getTable(transaction, { id: tableId });
  transaction.put(TABLES, tableId, { ...record, sweeps: (record.sweeps ?? 0) + 1 });
  for (const retired of snapshots) {
    const key = `${tableId}/${retired.id}`;
    if ((await transaction.get(RETIRED, key))?.atMs === retired.atMs)
      transaction.put(RETIRED, key, { ...retired, isCondemned: true });
  }
}

/** Leaves one that was retired again since it was read: its grace period has begun anew. */
export async function forgetRetired(
  transaction: Transaction,
  tableId: string,
  snapshots: readonly RetiredSnapshot[],
): Promise<void> {
  for (const { id, atMs } of snapshots) {
    const key = `${tableId}/${id}`;
    if ((await transaction.get(RETIRED, key))?.atMs === atMs) transaction.delete(RETIRED, key);
  }
}
