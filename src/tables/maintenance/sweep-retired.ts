import type { Transaction } from "../../storage/ledger/records.js";
import type { Catalog, CatalogTable } from "../catalog/catalog.js";
import { mayBeOwn } from "../catalog/own-files.js";
import { FileReaper, obstacleToDeletion } from "./file-reaper.js";
import { ReachableFiles } from "./reachable-files.js";
import { condemnRetired, forgetRetired, type RetiredSnapshot, retiredSnapshotsOf } from "./retired-snapshots.js";

const RECORDS_PER_TRANSACTION = 2000;
const DEFAULT_LOG_LENGTH = 100;
const METADATA_FILE = /^metadata\/[^/]*\.metadata\.json(?:\.gz)?$/;

export interface Sweep {
  readonly deletedFiles: number;
  /** When the next grace period ends. */
  readonly nextAtMs: number;
}

/** Deletes the files that only expired snapshots had, and old metadata files, once their readers' grace period is over. */
export async function sweepRetired(
  catalog: Catalog,
  tableId: string,
  { keepsMetadataFiles = false, signal }: { keepsMetadataFiles?: boolean; signal?: AbortSignal } = {},
): Promise<Sweep> {
  const { runtime, settings } = catalog.context;
  const releasedAtMs = runtime.clock.now() - settings.readerGraceMs;
  const isReleased = ({ atMs }: RetiredSnapshot): boolean => atMs <= releasedAtMs;
  const readRetired = (): Promise<RetiredSnapshot[]> =>
    catalog.ledger.read((records) => retiredSnapshotsOf(records, tableId));
  const table = await catalog.loadTable({ id: tableId });
  const retired = await readRetired();
  if (await obstacleToDeletion(catalog, table)) {
    await forget(catalog, tableId, retired.filter(isReleased));
    return { deletedFiles: 0, nextAtMs: earliest(retired.filter((one) => !isReleased(one))) + settings.readerGraceMs };
  }

  const reaper = new FileReaper(catalog, table, (one) => isReleased(one) && !!one.isCondemned, signal);
  let deletedFiles = 0;
  if (retired.some(isReleased)) {
    const fresh = retired.filter((one) => isReleased(one) && !one.isCondemned);
    await inTransactions(catalog, fresh, (transaction, batch) => condemnRetired(transaction, tableId, batch));
    const free = await reaper.refresh();
    const doomed = new ReachableFiles(table.files, reaper.needed);
    await doomed.addRetired(free);
    // From the bottom up, so that a sweep which is cut short can find the rest again.
    for (const paths of [doomed.leaves, doomed.manifests, doomed.roots]) {
      deletedFiles += (await reaper.delete(paths)).length;
    }
    // One that a reader claimed meanwhile still has its list.
    const stillFree = new Set((await reaper.refresh()).map(({ id }) => id));
    const swept = free.filter(({ id }) => stillFree.has(id));
    await forget(catalog, tableId, swept);
  }
  const replaced = keepsMetadataFiles ? [] : await replacedMetadataFiles(table, reaper);
  const old = replaced.filter(({ atMs }) => atMs <= releasedAtMs).map(({ path }) => path);
  deletedFiles += (await reaper.delete(old)).length;

  const left = await readRetired();
  const graceEndsAtMs = earliest([...left, ...replaced].filter(({ atMs }) => atMs > releasedAtMs));
  const claimEndsAtMs = left.some(isReleased) ? runtime.clock.now() + settings.leaseMs : Infinity;
  return { deletedFiles, nextAtMs: Math.min(graceEndsAtMs + settings.readerGraceMs, claimEndsAtMs) };
}

/** Those that have dropped out of the metadata log, each with the time at which a newer one appeared. */
async function replacedMetadataFiles(
  { files, metadata, metadataLocation, record }: CatalogTable,
  reaper: FileReaper,
): Promise<{ path: string; atMs: number }[]> {
  const log = metadata["metadata-log"].map((entry) => entry["metadata-file"]);
  const capacity = Number(metadata.properties["write.metadata.previous-versions-max"] ?? DEFAULT_LOG_LENGTH);
  if (log.length < Math.min(DEFAULT_LOG_LENGTH, capacity)) return [];
  const listed: { path: string; modifiedAtMs: number }[] = [];
  for await (const file of files.list(`${record.location}/metadata`)) {
    const { path, modifiedAtMs } = file;
    const name = reaper.within(path) ?? "";
    const isOwn = METADATA_FILE.test(name) && mayBeOwn(record, file, name);
    if (isOwn && modifiedAtMs !== undefined) listed.push({ path, modifiedAtMs });
  }
  listed.sort((a, b) => a.modifiedAtMs - b.modifiedAtMs);
  const logged = new Set([metadataLocation, ...log].map((path) => files.canonical(path)));
  // A file that is newer than a logged one may be a commit under way.
  const count = listed.findIndex(({ path }) => logged.has(files.canonical(path)));
  return listed.slice(0, Math.max(0, count)).map(({ path }, i) => ({ path, atMs: listed[i + 1]!.modifiedAtMs }));
}

export function forget(catalog: Catalog, tableId: string, retired: readonly RetiredSnapshot[]): Promise<void> {
  return inTransactions(catalog, retired, (transaction, batch) => forgetRetired(transaction, tableId, batch));
}

async function inTransactions(
  { ledger }: Catalog,
  retired: readonly RetiredSnapshot[],
  change: (transaction: Transaction, batch: readonly RetiredSnapshot[]) => Promise<void>,
): Promise<void> {
  for (let start = 0; start < retired.length; start += RECORDS_PER_TRANSACTION) {
    const batch = retired.slice(start, start + RECORDS_PER_TRANSACTION);
    await ledger.transact((transaction) => change(transaction, batch));
  }
}

function earliest(events: readonly { atMs: number }[]): number {
  return events.reduce((least, { atMs }) => Math.min(least, atMs), Infinity);
}
