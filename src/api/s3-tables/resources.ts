// A table bucket or a table, as something that has attributes.
import { quote, SeracError, unless } from "../../base/errors.js";
import type { Catalog, TableRef } from "../../tables/catalog/catalog.js";
import { formatTableName, type TableName } from "../../tables/catalog/names.js";
import type { Attributes, TableRecord } from "../../tables/catalog/records.js";
import type { Call } from "../aws-json/operation.js";
import type { Resource } from "./arns.js";
import { type inBucket, tableNameOf } from "./members.js";

/** The members that a bucket's path has, or a table's. A body must not turn the one into the other. */
export type BucketOrTable = typeof inBucket;

export interface Holder {
  /** For messages. */
  readonly label: string;
  /** Known once it is pinned. */
  readonly tableId?: string;
  /** The same, but bound to the table that has the name now. */
  pinned(): Promise<Holder>;
  read(): Promise<Attributes>;
  /** `change` may be called more than once. */
  update(change: (attributes: Attributes) => Attributes): Promise<void>;
}

function bucketHolder(catalog: Catalog, bucket: string): Holder {
  return {
    label: `table bucket ${quote(bucket)}`,
    pinned: async () => bucketHolder(catalog, bucket),
    read: async () => (await catalog.getBucket(bucket)).attributes,
    update: async (change) => void (await catalog.updateBucket(bucket, change)),
  };
}

function tableHolder(catalog: Catalog, name: TableName, table: TableRef = name): Holder {
  return {
    label: `table ${quote(formatTableName(name))}`,
    tableId: "id" in table ? table.id : undefined,
    pinned: async () => tableHolder(catalog, name, { id: (await catalog.getTable(table)).id }),
    read: async () => (await catalog.getTable(table)).attributes,
    update: async (change) => void (await catalog.updateTable(table, change)),
  };
}

export function holderOf(
  { engine }: Call,
  input: { tableBucketARN: string; namespace?: string; name?: string },
): Holder {
  const { catalog } = engine.lakehouse;
  const { tableBucketARN, namespace, name } = input;
  if (namespace === undefined || name === undefined) return bucketHolder(catalog, tableBucketARN);
  return tableHolder(catalog, tableNameOf({ tableBucketARN, namespace, name }));
}

export async function holderOfArn(catalog: Catalog, { bucket, tableId }: Resource): Promise<Holder> {
  if (tableId === undefined) return bucketHolder(catalog, bucket);
  const { id, name } = await tableOfArn(catalog, { bucket, tableId });
  return tableHolder(catalog, name, { id });
}

export async function tableOfArn(catalog: Catalog, { bucket, tableId }: Required<Resource>): Promise<TableRecord> {
  const record = await catalog.getTable({ id: tableId }).catch(unless("not_found"));
  if (record?.name.bucket === bucket) return record;
  throw new SeracError("not_found", `table bucket ${quote(bucket)} has no table with the id ${quote(tableId)}`);
}
