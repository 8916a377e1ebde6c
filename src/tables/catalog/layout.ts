// The catalog is one ledger. Names hold no control characters, which leaves those free to part them in its keys.
//
//     tables/catalog.json   the ledger's root, never deleted
//     tables/ledger/        its log and runs
import type { LedgerKeys } from "../../storage/ledger/ledger-follower.js";
import { section } from "../../storage/ledger/records.js";
import { checkNamespace, checkPart } from "./check-names.js";
import type { NamespaceName, TableName } from "./names.js";
import type { BucketRecord, Lease, LocationClaim, NamespaceRecord, Purge, TableRecord } from "./records.js";

export const TABLES_PREFIX = "tables/";
export const LEDGER_KEYS: LedgerKeys = {
  rootKey: `${TABLES_PREFIX}catalog.json`,
  dataPrefix: `${TABLES_PREFIX}ledger/`,
};

export const SEPARATOR = "\x01";
const LEVEL_SEPARATOR = "\x02";

/** By name. */
export const BUCKETS = section<BucketRecord>("bucket");
/** By `namespaceKey`. */
export const NAMESPACES = section<NamespaceRecord>("namespace");
/** A table's id, by `tableKey`. */
export const TABLE_NAMES = section<string>("name");
/** By id. */
export const TABLES = section<TableRecord>("table");
/** By `<canonical location>/ 01 <table id>`. */
export const LOCATIONS = section<LocationClaim>("location");
/** By `purgeKey`. */
export const PURGES = section<Purge>("purge");
/** By `<table id> 01 <lease id>`. */
export const LEASES = section<Lease>("lease");

/** How the keys of all that lies in a bucket begin. */
export function withinBucket(bucket: string): string {
  checkPart("table bucket", bucket);
  return bucket + SEPARATOR;
}

/** How the keys of a namespace's own tables and namespaces begin. */
export function withinNamespace({ bucket, namespace }: NamespaceName): string {
  if (namespace.length > 0) checkNamespace(namespace);
  return withinBucket(bucket) + namespace.join(LEVEL_SEPARATOR) + SEPARATOR;
}

export function namespaceKey({ bucket, namespace }: NamespaceName): string {
  checkNamespace(namespace);
  return withinNamespace({ bucket, namespace: namespace.slice(0, -1) }) + namespace.at(-1);
}

export function tableKey(table: TableName): string {
  checkNamespace(table.namespace);
  checkPart("table", table.name);
  return withinNamespace(table) + table.name;
}

/** The levels of the namespace, and then the name. */
export function partsOfTableKey(key: string): string[] {
  const [, namespace = "", name = ""] = key.split(SEPARATOR);
  return [...namespace.split(LEVEL_SEPARATOR), name];
}

const TIME_DIGITS = 16;

/** The soonest comes first. */
export function purgeKey({ dueAtMs, tableId }: Purge): string {
  return String(Math.ceil(dueAtMs)).padStart(TIME_DIGITS, "0") + tableId;
}
