// A vector bucket's indexes, as the read-only tables of one namespace.
import { quote, unless } from "../../base/errors.js";
import { INDEX_NAMESPACE } from "../../engine/lakehouse/index-tables/index-tables.js";
import type { Lakehouse } from "../../engine/lakehouse/lakehouse.js";
import type { NamespaceName, TableName } from "../../tables/catalog/names.js";
import { RestError } from "./errors.js";

export async function isIndexNamespace({ indexTables }: Lakehouse, name: NamespaceName): Promise<boolean> {
  return name.namespace.length === 1 && name.namespace[0] === INDEX_NAMESPACE && indexTables.hasBucket(name.bucket);
}

/** A table that had the name before the vector bucket was made stays within reach. */
export async function isIndexTable(lakehouse: Lakehouse, name: TableName): Promise<boolean> {
  if (!(await isIndexNamespace(lakehouse, name))) return false;
  return !(await lakehouse.catalog.getTable(name).catch(unless("not_found")));
}

/** Refuses to make anything in the indexes' namespace, or below it. */
export async function checkNotReserved(lakehouse: Lakehouse, { bucket, namespace }: NamespaceName): Promise<void> {
  if (!(await isIndexNamespace(lakehouse, { bucket, namespace: namespace.slice(0, 1) }))) return;
  throw readOnly(
    `namespace "${INDEX_NAMESPACE}" shows the indexes of vector bucket ${quote(bucket)}`,
    bucket,
    "<index>",
  );
}

export async function checkNotIndex(lakehouse: Lakehouse, table: TableName): Promise<void> {
  if (!(await isIndexTable(lakehouse, table))) return;
  const { bucket, name } = table;
  throw readOnly(`${quote(`${INDEX_NAMESPACE}.${name}`)} is the table of an index`, bucket, name);
}

function readOnly(subject: string, bucket: string, index: string): RestError {
  return new RestError(
    403,
    "ForbiddenException",
    `${subject}, and is read-only: Iceberg enforces no keys, and cannot order a commit against the writes in an index's log. ` +
      `Write a table in another namespace; then copy it in with \`serac ingest <table> --index ${bucket}/${index}\`, or let an index follow it with \`serac link\``,
  );
}
