import { newId } from "../base/ids.js";
import { FIRST_PARTITION_FIELD_ID } from "./avro/schema.js";
import type { TableContext } from "./location.js";
import { newPartitionFields, type PartitionSpec, type PartitionTerm } from "./partition-spec.js";
import { checkFields, fieldIdsOf, type NestedField } from "./schema.js";
import { writeFiles } from "./table-files.js";
import { FORMAT_VERSION } from "./table-metadata.js";
import { firstMetadataFile } from "./table-version.js";

/**
 * Writes the metadata of an empty table, and returns its key. Spec 0 is always unpartitioned, for files that span
 * partitions; a partitioned table also has spec 1, its default.
 */
export async function createTable(
  context: TableContext,
  fields: readonly NestedField[],
  properties: Readonly<Record<string, string>>,
  partitionBy: readonly PartitionTerm[] = [],
): Promise<string> {
  checkFields(fields);
  const specs: PartitionSpec[] = [{ "spec-id": 0, fields: [] }];
  if (partitionBy.length > 0) specs.push({ "spec-id": 1, fields: newPartitionFields(partitionBy, fields) });
  const file = firstMetadataFile(context, {
    "format-version": FORMAT_VERSION,
    "table-uuid": newId(context.runtime),
    location: `${context.store.url}/${context.prefix}`,
    "last-sequence-number": 0,
    "last-updated-ms": Math.floor(context.runtime.clock.now()),
    "last-column-id": Math.max(0, ...fieldIdsOf(fields)),
    schemas: [{ type: "struct", "schema-id": 0, fields }],
    "current-schema-id": 0,
    "partition-specs": specs,
    "default-spec-id": specs.length - 1,
    "last-partition-id": FIRST_PARTITION_FIELD_ID + partitionBy.length - 1,
    "sort-orders": [{ "order-id": 0, fields: [] }],
    "default-sort-order-id": 0,
    properties,
    refs: {},
    snapshots: [],
    "snapshot-log": [],
    "metadata-log": [],
  });
  await writeFiles(context, [file]);
  return file.key;
}
