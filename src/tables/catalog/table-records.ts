import { quote, SeracError } from "../../base/errors.js";
import { suggestName } from "../../base/nearest-name.js";
import type { Records, Transaction } from "../../storage/ledger/records.js";
import type { FileSystem } from "../files/file-system.js";
import { checkSize } from "./check-names.js";
import { claimedBy, claimKey, claimLocation } from "./claims.js";
import { CatalogError, describeTable, noSuchTable } from "./errors.js";
import {
  BUCKETS,
  LOCATIONS,
  partsOfTableKey,
  SEPARATOR,
  TABLE_NAMES,
  tableKey,
  TABLES,
  withinBucket,
  withinNamespace,
} from "./layout.js";
import { joinDotted, type TableName } from "./names.js";
import { checkExists, getNamespace } from "./namespaces.js";
import { encodePageToken, readPage } from "./pages.js";
import type { TableRecord } from "./records.js";
import type { Page, PageRequest, TableRef } from "./requests.js";

/** Engines often ask whether a table exists, so a miss must stay cheap. */
const MAX_COMPARED_NAMES = 200;

export async function findTable(records: Records, table: TableRef): Promise<TableRecord | undefined> {
  const id = "id" in table ? table.id : await records.get(TABLE_NAMES, tableKey(table));
  return id === undefined ? undefined : records.get(TABLES, id);
}

/** A token, if one is given, must be the table's. */
export async function getTable(records: Records, table: TableRef, versionToken?: string): Promise<TableRecord> {
  const record = await findTable(records, table);
  if (!record) throw noSuchTable(table, "id" in table ? "" : await adviceFor(records, table));
  if (versionToken !== undefined && versionToken !== record.versionToken) {
    throw new SeracError("conflict", `${describeTable(table)} has another version token; read it and try again`);
  }
  return record;
}

async function adviceFor(records: Records, { bucket, namespace, name }: TableName): Promise<string> {
  if (!(await records.get(BUCKETS, bucket))) return `, nor does table bucket ${quote(bucket)}`;
  const known: string[] = [];
  for await (const [key] of records.scan(TABLE_NAMES, { prefix: withinBucket(bucket) })) {
    if (known.push(joinDotted(partsOfTableKey(key))) === MAX_COMPARED_NAMES) break;
  }
  return suggestName(joinDotted([...namespace, name]), known);
}

export async function listTables(
  records: Records,
  { bucket, namespace }: { bucket: string; namespace?: readonly string[] },
  page: PageRequest,
): Promise<Page<TableRecord>> {
  await checkExists(records, { bucket, namespace: namespace ?? [] });
  const hasPrefix = (key: string): boolean => key.startsWith(page.prefix ?? "", key.lastIndexOf(SEPARATOR) + 1);
  const ids = await (namespace
    ? readPage(records, TABLE_NAMES, withinNamespace({ bucket, namespace }), page)
    : readPage(records, TABLE_NAMES, withinBucket(bucket), { ...page, prefix: "" }, hasPrefix));
  const items: TableRecord[] = [];
  for (const id of ids.items) items.push(await getTable(records, { id }));
  return { ...ids, items };
}

/** The `after` with which `listTables` goes on behind a table. */
export function positionOfTable({ namespace }: { namespace?: readonly string[] }, table: TableName): string {
  return encodePageToken(namespace ? table.name : tableKey(table).slice(withinBucket(table.bucket).length));
}

export async function checkNameFree(records: Records, name: TableName): Promise<void> {
  const key = tableKey(name);
  await getNamespace(records, name);
  if (await records.get(TABLE_NAMES, key)) throw new CatalogError("exists", `${describeTable(name)} already exists`);
}

/** Keeps the names and the claims on locations in step. `before` is undefined for a new table. */
export async function putTable(
  txn: Transaction,
  files: FileSystem,
  before: TableRecord | undefined,
  record: TableRecord,
): Promise<TableRecord> {
  if (!before || tableKey(before.name) !== tableKey(record.name)) {
    await checkNameFree(txn, record.name);
    if (before) txn.delete(TABLE_NAMES, tableKey(before.name));
    txn.put(TABLE_NAMES, tableKey(record.name), record.id);
  }
  const claimed = new Set(before && claimedBy(before));
  for (const location of claimedBy(record)) {
    if (!claimed.has(location)) await claimLocation(txn, files, location, record.id);
  }
  txn.put(TABLES, record.id, checkSize("a table's policy, tags and locations", record));
  return record;
}

export function deleteTable(txn: Transaction, files: FileSystem, record: TableRecord): void {
  txn.delete(TABLE_NAMES, tableKey(record.name));
  txn.delete(TABLES, record.id);
  for (const location of claimedBy(record)) txn.delete(LOCATIONS, claimKey(files, location, record.id));
}
