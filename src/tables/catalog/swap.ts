// The one step at which a table comes to be, or gets new metadata.
import { newId } from "../../base/ids.js";
import type { Transaction } from "../../storage/ledger/records.js";
import { withoutEndSlash } from "../updates/apply-updates.js";
import { isBelow, locationsOf } from "./claims.js";
import type { TableName } from "./names.js";
import type { Attributes, TableRecord } from "./records.js";
import type { CatalogContext } from "./requests.js";
import { adoptStaged } from "./staging.js";
import { putTable } from "./table-records.js";

export interface Pointer {
  readonly metadataLocation?: string;
  /** The table's location, and then any others that its writers use. */
  readonly locations: readonly string[];
}

export async function insertTable(
  txn: Transaction,
  context: CatalogContext,
  { bucket, namespace, name }: TableName,
  pointer: Pointer,
  { attributes = {}, isRegistered = false }: { attributes?: Attributes; isRegistered?: boolean } = {},
): Promise<TableRecord> {
  const { places, runtime } = context;
  const fields = fieldsAt(context, pointer, []);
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

export function movePointer(
  txn: Transaction,
  context: CatalogContext,
  record: TableRecord,
  pointer: Pointer,
): Promise<TableRecord> {
  return putTable(txn, context.places.files, record, { ...record, ...fieldsAt(context, pointer, locationsOf(record)) });
}

export function newVersion({ runtime }: CatalogContext): Pick<TableRecord, "versionToken" | "modifiedAtMs"> {
  return { versionToken: newId(runtime).replaceAll("-", ""), modifiedAtMs: Math.floor(runtime.clock.now()) };
}

function fieldsAt(
  context: CatalogContext,
  { metadataLocation, locations }: Pointer,
  earlier: readonly string[],
): Pick<TableRecord, "location" | "otherLocations" | "metadataLocation" | "versionToken" | "modifiedAtMs"> {
  const location = withoutEndSlash(locations[0]!);
  const outside = locations.filter((other) => !isBelow(context.places.files, location, `${other}/`));
  const others = [...new Set([...earlier, ...outside])].filter((other) => other !== location);
  return { location, otherLocations: others.length > 0 ? others : undefined, metadataLocation, ...newVersion(context) };
}
