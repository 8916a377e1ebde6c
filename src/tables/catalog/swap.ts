// The one step at which a table comes to be, or gets new metadata.
import { createHash } from "node:crypto";
import { newId } from "../../base/ids.js";
import type { Transaction } from "../../storage/ledger/records.js";
import { withoutEndSlash } from "../updates/apply-updates.js";
import { isBelow, locationsOf } from "./claims.js";
import type { TableName } from "./names.js";
import type { Pointer } from "./pointer.js";
import type { Attributes, TableRecord } from "./records.js";
import type { CatalogContext } from "./requests.js";
import { adoptStaged } from "./staging.js";
import { putTable } from "./table-records.js";

const RECENT_TOKENS = 16;

export async function insertTable(
  txn: Transaction,
  context: CatalogContext,
  { bucket, namespace, name }: TableName,
  pointer: Pointer,
  { attributes = {}, isRegistered = false }: { attributes?: Attributes; isRegistered?: boolean } = {},
): Promise<TableRecord> {
  const { places, runtime } = context;
  const fields = fieldsAt(context, pointer);
  const stagedId = await adoptStaged(txn, places.files, fields.location);
  return putTable(txn, places.files, undefined, {
    id: stagedId ?? newId(runtime),
    name: { bucket, namespace, name },
    ...fields,
    ...(stagedId !== undefined && { ownLocation: fields.location }),
    createdAtMs: fields.modifiedAtMs,
    isRegistered,
    attributes,
  });
}

/** `isClients`: the client wrote the metadata file, and may send its request again. */
export function movePointer(
  txn: Transaction,
  context: CatalogContext,
  record: TableRecord,
  pointer: Required<Pick<Pointer, "metadataLocation">> & Pointer,
  isClients: boolean,
): Promise<TableRecord> {
  const fields = fieldsAt(context, pointer, record);
  const versionToken = tokenAfter(record.versionToken, pointer.metadataLocation);
  return putTable(txn, context.places.files, record, {
    ...record,
    ...fields,
    ...(fields.location !== record.location && { movedAtMs: fields.modifiedAtMs }),
    versionToken,
    ...(isClients && { recentTokens: [...(record.recentTokens ?? []), versionToken].slice(-RECENT_TOKENS) }),
  });
}

/** It follows from the request alone, so that a request which has applied can be told from one that is stale. */
export function tokenAfter(versionToken: string, metadataLocation: string): string {
  return createHash("sha256")
    .update(JSON.stringify([versionToken, metadataLocation]))
    .digest("hex")
    .slice(0, 32);
}

export function newVersion({ runtime }: CatalogContext): Pick<TableRecord, "versionToken" | "modifiedAtMs"> {
  return { versionToken: newId(runtime).replaceAll("-", ""), modifiedAtMs: Math.floor(runtime.clock.now()) };
}

type Fields =
  "location" | "foreignFolders" | "otherLocations" | "realLocation" | "borrowedLocations" | "metadataLocation";

/** Earlier snapshots may have files wherever the table had any, so it gives up no place. */
function fieldsAt(
  context: CatalogContext,
  { metadataLocation, locations, realLocation, borrowedLocations = [], foreignFolders = [] }: Pointer,
  before?: TableRecord,
): Pick<TableRecord, Fields | "versionToken" | "modifiedAtMs"> {
  const location = withoutEndSlash(locations[0]!);
  const outside = locations.filter((other) => !isBelow(context.places.files, location, `${other}/`));
  const distinct = (places: readonly string[], but?: string): string[] | undefined => {
    const list = [...new Set(places)].filter((place) => place !== but);
    return list.length > 0 ? list : undefined;
  };
  const borrowed = borrowedLocations.concat(before?.borrowedLocations ?? [], before?.realLocation ?? []);
  return {
    location,
    otherLocations: distinct([...(before ? locationsOf(before) : []), ...outside], location),
    realLocation,
    borrowedLocations: distinct(borrowed, realLocation),
    foreignFolders: distinct(foreignFolders),
    metadataLocation,
    ...newVersion(context),
  };
}
