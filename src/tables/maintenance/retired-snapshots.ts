// An expired snapshot leaves the table's metadata at once, and stays in the ledger until its files are deleted.
import { checkFormatVersion } from "../../base/errors.js";
import { type Records, section, type Transaction } from "../../storage/ledger/records.js";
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

export function retire(transaction: Transaction, tableId: string, snapshots: readonly RetiredSnapshot[]): void {
  for (const retired of snapshots) transaction.put(RETIRED, `${tableId}/${retired.id}`, retired);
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
