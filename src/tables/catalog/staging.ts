// A location that Serac makes is on record from the start, with a purge that the table's first commit calls off.
import { newId } from "../../base/ids.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import type { Transaction } from "../../storage/ledger/records.js";
import type { FileSystem } from "../files/file-system.js";
import { claimKey, claimsAt } from "./claims.js";
import { HOMES } from "./homes.js";
import { LOCATIONS, purgeKey, PURGES } from "./layout.js";
import type { TableName } from "./names.js";
import type { CatalogContext } from "./requests.js";
import { checkNameFree } from "./table-records.js";

/** Longer than any job that fills a staged table. */
const STAGED_LIFE_MS = 7 * 24 * 3_600_000;

export async function stageLocation(
  { places, runtime }: CatalogContext,
  ledger: Ledger,
  name: TableName,
): Promise<{ id: string; location: string }> {
  await ledger.read((records) => checkNameFree(records, name));
  const id = newId(runtime);
  const location = await places.newLocation(id);
  const purge = { tableId: id, dueAtMs: runtime.clock.now() + STAGED_LIFE_MS, ownLocation: location, locations: [] };
  await ledger.transact((txn) => {
    txn.put(PURGES, purgeKey(purge), purge);
    txn.put(HOMES, id, name.bucket);
    txn.put(LOCATIONS, claimKey(places.files, location, id), { state: "staged", purgeKey: purgeKey(purge) });
  });
  return { id, location };
}

/** The id that the location was made for, if it was staged. The caller claims it in the same transaction. */
export async function adoptStaged(txn: Transaction, files: FileSystem, location: string): Promise<string | undefined> {
  for await (const { tableId, claim } of claimsAt(txn, files, location)) {
    if (claim.state !== "staged") continue;
    txn.delete(PURGES, claim.purgeKey);
    return tableId;
  }
  return undefined;
}
