import { newId } from "../../base/ids.js";
import type { Runtime } from "../../base/runtime.js";
import type { Records, Transaction } from "../../storage/ledger/records.js";
import { getBucket } from "./buckets.js";
import { checkSize } from "./check-names.js";
import { CatalogError, describeNamespace } from "./errors.js";
import { namespaceKey, NAMESPACES, TABLE_NAMES, withinNamespace } from "./layout.js";
import type { NamespaceName } from "./names.js";
import { firstOf } from "./pages.js";
import type { NamespaceRecord, Properties } from "./records.js";

export async function getNamespace(records: Records, name: NamespaceName): Promise<NamespaceRecord> {
  const record = await records.get(NAMESPACES, namespaceKey(name));
  if (record) return record;
  await getBucket(records, name.bucket);
  throw new CatalogError("no_namespace", `${describeNamespace(name)} does not exist`);
}

/** An empty namespace stands for the bucket. */
export async function checkExists(records: Records, name: NamespaceName): Promise<void> {
  await (name.namespace.length > 0 ? getNamespace(records, name) : getBucket(records, name.bucket));
}

export function putNamespace(txn: Transaction, record: NamespaceRecord): NamespaceRecord {
  checkSize("a namespace's properties", record.properties);
  txn.put(NAMESPACES, namespaceKey(record), record);
  return record;
}

/** The namespaces above it are made too, so that listing finds it. */
export async function insertNamespace(
  txn: Transaction,
  runtime: Runtime,
  { bucket, namespace }: NamespaceName,
  properties: Properties,
): Promise<NamespaceRecord> {
  const name = { bucket, namespace };
  if (await txn.get(NAMESPACES, namespaceKey(name))) {
    throw new CatalogError("exists", `${describeNamespace(name)} already exists`);
  }
  const parent = { bucket, namespace: namespace.slice(0, -1) };
  if (parent.namespace.length === 0) await getBucket(txn, bucket);
  else if (!(await txn.get(NAMESPACES, namespaceKey(parent)))) await insertNamespace(txn, runtime, parent, {});
  return putNamespace(txn, { ...name, id: newId(runtime), createdAtMs: Math.floor(runtime.clock.now()), properties });
}

export async function deleteNamespace(txn: Transaction, name: NamespaceName): Promise<void> {
  await getNamespace(txn, name);
  const stem = withinNamespace(name);
  if ((await firstOf(txn, TABLE_NAMES, stem)) ?? (await firstOf(txn, NAMESPACES, stem))) {
    throw new CatalogError(
      "not_empty",
      `${describeNamespace(name)} is not empty; drop its tables and namespaces first`,
    );
  }
  txn.delete(NAMESPACES, namespaceKey(name));
}
