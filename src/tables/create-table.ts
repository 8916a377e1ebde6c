import { newId } from "../base/ids.js";
import type { TableContext } from "./location.js";
import { checkFields, fieldIdsOf, type NestedField } from "./schema.js";
import { writeFiles } from "./table-files.js";
import { FORMAT_VERSION } from "./table-metadata.js";
import { firstMetadataFile } from "./table-version.js";

/** Partition field ids start at 1000. */
const NO_PARTITION_FIELD_ID = 999;

/** Writes the metadata of an empty, unpartitioned table, and returns its key. */
export async function createTable(
  context: TableContext,
  fields: readonly NestedField[],
  properties: Readonly<Record<string, string>>,
): Promise<string> {
  checkFields(fields);
  const file = firstMetadataFile(context, {
    "format-version": FORMAT_VERSION,
    "table-uuid": newId(context.runtime),
    location: `${context.store.url}/${context.prefix}`,
    "last-sequence-number": 0,
    "last-updated-ms": Math.floor(context.runtime.clock.now()),
    "last-column-id": Math.max(0, ...fieldIdsOf(fields)),
    schemas: [{ type: "struct", "schema-id": 0, fields }],
    "current-schema-id": 0,
    "partition-specs": [{ "spec-id": 0, fields: [] }],
    "default-spec-id": 0,
    "last-partition-id": NO_PARTITION_FIELD_ID,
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
