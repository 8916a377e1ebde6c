// Version 1 leaves out much that later versions require. In memory every table has it all.
import { isJsonObject, type Json, type JsonObject } from "../base/json.js";
import { FIRST_PARTITION_FIELD_ID } from "./avro/schema.js";

/** What is missing or malformed beyond that is left for the shape's check to name. */
export function fromVersion1({ schema, "partition-spec": specFields, ...json }: JsonObject): JsonObject {
  const specs = objectsOf(json["partition-specs"] ?? [{ "spec-id": 0, fields: specFields ?? null }]).map((spec) => ({
    ...spec,
    fields: objectsOf(spec.fields).map((field, i) => ({ "field-id": FIRST_PARTITION_FIELD_ID + i, ...field })),
  }));
  const partitionIds = specs.flatMap(({ fields }) => fields.map((field) => Number(field["field-id"])));
  return {
    "table-uuid": "",
    "last-sequence-number": 0,
    schemas: [schema ?? null],
    "current-schema-id": (isJsonObject(schema) ? schema["schema-id"] : undefined) ?? 0,
    "default-spec-id": 0,
    "last-partition-id": Math.max(FIRST_PARTITION_FIELD_ID - 1, ...partitionIds),
    "sort-orders": [{ "order-id": 0, fields: [] }],
    "default-sort-order-id": 0,
    ...json,
    "partition-specs": specs,
    snapshots: objectsOf(json.snapshots).map((snapshot) =>
      snapshot.manifests ? { "manifest-list": "", ...snapshot } : snapshot,
    ),
  };
}

function objectsOf(list: Json | undefined): JsonObject[] {
  return Array.isArray(list) ? list.map((item) => (isJsonObject(item) ? item : {})) : [];
}
