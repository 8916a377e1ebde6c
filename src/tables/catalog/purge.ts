// Deleting the files of dropped tables.
import { unless } from "../../base/errors.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import type { Records, Transaction } from "../../storage/ledger/records.js";
import type { FileSystem } from "../files/file-system.js";
import { openTable } from "../open-table.js";
import { forEachAtOnce } from "./at-once.js";
import { claimKey, isBelow, isShared, locationsOf } from "./claims.js";
import { LOCATIONS, purgeKey, PURGES } from "./layout.js";
import type { Leases } from "./leases.js";
import { filesOfSnapshots } from "./reachable.js";
import type { Purge, TableRecord } from "./records.js";
import type { CatalogContext } from "./requests.js";
import { isEncrypted, statisticsPathsOf } from "./verifier.js";

/** A purge that has begun is due again after this time, in case it fails or its node ends. */
const RETRY_MS = 10 * 60_000;
const PARALLEL_DELETES = 16;
const DELETE_BATCH = 1000;

/** In the transaction that drops the table. */
export async function schedulePurge(
  txn: Transaction,
  { places, runtime, settings }: CatalogContext,
  record: TableRecord,
  keepsFiles: boolean,
): Promise<void> {
  const { id: tableId, ownLocation, metadataLocation } = record;
  const purge = await withoutShared(txn, places.files, {
    tableId,
    dueAtMs: runtime.clock.now() + settings.readerGraceMs,
    ownLocation,
    locations: keepsFiles ? [] : locationsOf(record).filter((location) => location !== ownLocation),
    metadataLocation,
    keepsFiles,
  });
  if (placesOf(purge).length > 0) txn.put(PURGES, purgeKey(purge), purge);
}

/** Carries out a purge that is due, or puts it off while the table has readers. Either way it is no longer due. */
export async function runPurge(
  context: CatalogContext,
  ledger: Ledger,
  leases: Leases,
  due: Purge,
  isStopping: () => boolean,
): Promise<void> {
  const { places, runtime, settings } = context;
  const { files } = places;
  const isRead = (await leases.claimedSnapshots(due.tableId)).size > 0;
  const purge = await ledger.transact(async (txn) => {
    if (!(await txn.get(PURGES, purgeKey(due)))) return undefined;
    txn.delete(PURGES, purgeKey(due));
    const dueAtMs = runtime.clock.now() + (isRead ? Math.min(settings.leaseMs, RETRY_MS) : RETRY_MS);
    const next = { ...(isRead ? due : await withoutShared(txn, files, due)), dueAtMs };
    txn.put(PURGES, purgeKey(next), next);
    if (isRead) return undefined;
    unclaim(txn, files, due);
    if (next.keepsFiles) return next;
    for (const place of placesOf(next)) txn.put(LOCATIONS, claimKey(files, place, due.tableId), { state: "deleting" });
    return next;
  });
  if (!purge) return;
  for await (const paths of purge.keepsFiles ? [] : doomedFiles(files, purge)) {
    if (isStopping()) return;
    await forEachAtOnce(paths, PARALLEL_DELETES, (path) => files.delete(path));
  }
  for (const place of placesOf(purge)) if (await isEmpty(files, place)) await places.release(place);
  await ledger.transact(async (txn) => {
    txn.delete(PURGES, purgeKey(purge));
    unclaim(txn, files, purge);
    await leases.deleteExpired(txn, purge.tableId);
  });
}

function placesOf({ ownLocation, locations }: Purge): readonly string[] {
  return ownLocation === undefined ? locations : [ownLocation, ...locations];
}

function unclaim(txn: Transaction, files: FileSystem, purge: Purge): void {
  for (const place of placesOf(purge)) txn.delete(LOCATIONS, claimKey(files, place, purge.tableId));
}

async function withoutShared(records: Records, files: FileSystem, purge: Purge): Promise<Purge> {
  const alone = new Set<string | undefined>();
  for (const place of placesOf(purge)) if (!(await isShared(records, files, place, purge.tableId))) alone.add(place);
  return {
    ...purge,
    ownLocation: alone.has(purge.ownLocation) ? purge.ownLocation : undefined,
    locations: purge.locations.filter((location) => alone.has(location)),
  };
}

/** In an order in which a purge that was cut short still finds the rest. */
async function* doomedFiles(files: FileSystem, purge: Purge): AsyncGenerator<string[]> {
  const { ownLocation, locations, metadataLocation } = purge;
  if (metadataLocation !== undefined && locations.length > 0) {
    for await (const paths of referencedFiles(files, metadataLocation)) {
      yield paths.filter((path) => !path.includes("/../") && locations.some((place) => isBelow(files, place, path)));
    }
  }
  if (ownLocation === undefined) return;
  const batch: string[] = [];
  for await (const { path } of files.list(ownLocation)) if (batch.push(path) === DELETE_BATCH) yield batch.splice(0);
  yield batch;
}

async function* referencedFiles(files: FileSystem, metadataLocation: string): AsyncGenerator<string[]> {
  const metadata = (await openTable(files, metadataLocation).catch(unless("corrupt")))?.metadata;
  // Iceberg's mark on a table whose files are also another's.
  if (!metadata || metadata.properties["gc.enabled"]?.toLowerCase() === "false") return;
  const readable = metadata.snapshots.filter((snapshot) => !isEncrypted(snapshot));
  yield* filesOfSnapshots(files, readable);
  yield [...statisticsPathsOf(metadata), ...metadata["metadata-log"].map((entry) => entry["metadata-file"])];
  yield [metadataLocation];
}

async function isEmpty(files: FileSystem, location: string): Promise<boolean> {
  const listing = files.list(location)[Symbol.asyncIterator]();
  const { done = false } = await listing.next();
  await listing.return?.();
  return done;
}
