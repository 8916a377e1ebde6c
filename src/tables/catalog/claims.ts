// Which table has files where. The ledger keeps it, so that a purge and a table that moves in cannot pass each other.
import { quote, SeracError } from "../../base/errors.js";
import type { Records, Transaction } from "../../storage/ledger/records.js";
import type { FileSystem } from "../files/file-system.js";
import { withoutEndSlash } from "../updates/apply-updates.js";
import { LOCATIONS, SEPARATOR } from "./layout.js";
import type { LocationClaim, TableRecord } from "./records.js";

export interface Claimant {
  readonly tableId: string;
  readonly claim: LocationClaim;
}

function folderOf(files: FileSystem, location: string): string {
  return `${withoutEndSlash(files.canonical(location))}/`;
}

export function isBelow(files: FileSystem, location: string, path: string): boolean {
  return files.canonical(path).startsWith(folderOf(files, location));
}

export function claimKey(files: FileSystem, location: string, tableId: string): string {
  return folderOf(files, location) + SEPARATOR + tableId;
}

export function locationsOf({ location, otherLocations = [] }: TableRecord): string[] {
  return [location, ...otherLocations];
}

async function* claimsFrom(records: Records, prefix: string): AsyncGenerator<Claimant> {
  for await (const [key, claim] of records.scan(LOCATIONS, { prefix })) {
    yield { tableId: key.slice(key.lastIndexOf(SEPARATOR) + 1), claim };
  }
}

export function claimsAt(records: Records, files: FileSystem, location: string): AsyncGenerator<Claimant> {
  return claimsFrom(records, claimKey(files, location, ""));
}

/** Whether any claim on the location, within it or around it passes the test. */
async function anyClaimNear(
  records: Records,
  files: FileSystem,
  location: string,
  test: (claimant: Claimant) => boolean,
): Promise<boolean> {
  const folder = folderOf(files, location);
  const around = [...folder.slice(0, -1).matchAll(/\//g)].map(({ index }) => folder.slice(0, index + 1) + SEPARATOR);
  for (const prefix of [folder, ...around]) {
    for await (const claimant of claimsFrom(records, prefix)) if (test(claimant)) return true;
  }
  return false;
}

export function isShared(records: Records, files: FileSystem, location: string, id: string): Promise<boolean> {
  return anyClaimNear(records, files, location, ({ tableId, claim }) => tableId !== id && claim.state !== "deleting");
}

export async function claimLocation(txn: Transaction, files: FileSystem, location: string, id: string): Promise<void> {
  if (await anyClaimNear(txn, files, location, ({ claim }) => claim.state === "deleting")) {
    throw new SeracError(
      "conflict",
      `the files of a dropped table are being deleted at ${quote(location)}; choose another location, or try again later`,
    );
  }
  txn.put(LOCATIONS, claimKey(files, location, id), { state: "live" });
}
