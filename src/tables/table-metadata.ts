import { z } from "zod";
import { checkFormatVersion, corrupt, messageOf, quote, SeracError } from "../base/errors.js";
import { isJsonObject, type Json, parseJson, stringifyJson } from "../base/json.js";
import { isTransform, type Transform } from "./partition.js";
import type { PartitionSpec } from "./partition-spec.js";
import { type IcebergType, isPrimitiveType, type Schema } from "./schema.js";
import { parseShape } from "./shape.js";

export const FORMAT_VERSION = 2;

// The objects are loose, so that what a newer writer recorded survives our commits.
const snapshotId = z.union([z.bigint(), z.int().transform((id) => BigInt(id))]);
/** Writers say "no snapshot" by omission, by null or by -1. */
const optionalSnapshotId = snapshotId.nullish().transform((id) => (id === null || id === -1n ? undefined : id));
const stringMap = z.record(z.string(), z.string());

const fieldShape = z.looseObject({
  id: z.int(),
  name: z.string(),
  required: z.boolean(),
  // Checked apart, because a type that we lack is no damage.
  type: z.custom<IcebergType>((type) => type !== undefined),
  doc: z.string().optional(),
});

const schemaShape: z.ZodType<Schema> = z.looseObject({
  type: z.literal("struct"),
  "schema-id": z.int(),
  fields: z.array(fieldShape),
});

const specShape: z.ZodType<PartitionSpec> = z.looseObject({
  "spec-id": z.int(),
  fields: z.array(
    z.looseObject({
      "source-id": z.int(),
      "field-id": z.int(),
      name: z.string(),
      // Checked apart, like a type.
      transform: z.custom<Transform>((transform) => typeof transform === "string"),
    }),
  ),
});

/** Without a prototype, so that looking up a user's name, such as "constructor", finds only a ref. */
const refsShape = z
  .record(z.string(), z.looseObject({ "snapshot-id": snapshotId, type: z.enum(["branch", "tag"]) }))
  .default({})
  .transform((refs): typeof refs => Object.assign(Object.create(null), refs));

const snapshotShape = z.looseObject({
  "snapshot-id": snapshotId,
  "parent-snapshot-id": optionalSnapshotId.optional(),
  "sequence-number": z.int(),
  "timestamp-ms": z.int(),
  "manifest-list": z.string(),
  summary: stringMap,
  "schema-id": z.int().optional(),
});

const metadataShape = z.looseObject({
  "format-version": z.literal(FORMAT_VERSION),
  "table-uuid": z.string(),
  location: z.string(),
  "last-sequence-number": z.int(),
  "last-updated-ms": z.int(),
  "last-column-id": z.int(),
  schemas: z.array(schemaShape),
  "current-schema-id": z.int(),
  "partition-specs": z.array(specShape),
  "default-spec-id": z.int(),
  "last-partition-id": z.int(),
  "sort-orders": z.array(z.looseObject({ "order-id": z.int(), fields: z.array(z.looseObject({})) })),
  "default-sort-order-id": z.int(),
  properties: stringMap.default({}),
  "current-snapshot-id": optionalSnapshotId.optional(),
  refs: refsShape,
  snapshots: z.array(snapshotShape).default([]),
  "snapshot-log": z.array(z.object({ "snapshot-id": snapshotId, "timestamp-ms": z.int() })).default([]),
  "metadata-log": z.array(z.object({ "metadata-file": z.string(), "timestamp-ms": z.int() })).default([]),
});

export type Snapshot = z.output<typeof snapshotShape>;
export type TableMetadata = z.output<typeof metadataShape>;

export function currentSchema(metadata: TableMetadata): Schema {
  // decodeTableMetadata has seen that it is there.
  return metadata.schemas.find((schema) => schema["schema-id"] === metadata["current-schema-id"])!;
}

/** The spec that new files are written under. */
export function defaultSpec(metadata: TableMetadata): PartitionSpec {
  // decodeTableMetadata has seen that it is there.
  return metadata["partition-specs"].find((spec) => spec["spec-id"] === metadata["default-spec-id"])!;
}

export function currentSnapshot(metadata: TableMetadata): Snapshot | undefined {
  return metadata.snapshots.findLast((snapshot) => snapshot["snapshot-id"] === metadata["current-snapshot-id"]);
}

export function encodeTableMetadata(metadata: TableMetadata): Uint8Array {
  return Buffer.from(stringifyJson(metadata));
}

const strictUtf8 = new TextDecoder("utf-8", { fatal: true });

export function decodeTableMetadata(key: string, bytes: Uint8Array): TableMetadata {
  let json: Json;
  try {
    json = parseJson(strictUtf8.decode(bytes));
  } catch (error) {
    throw corrupt(key, `is not valid JSON: ${messageOf(error)}`, error);
  }
  if (isJsonObject(json) && "format-version" in json) checkFormatVersion(key, json["format-version"], FORMAT_VERSION);
  const metadata = parseShape(key, metadataShape, json);
  checkReferences(key, metadata);
  for (const { name, type } of metadata.schemas.flatMap((schema) => schema.fields)) {
    if (isKnownType(type)) continue;
    throw new SeracError(
      "unsupported",
      `column ${quote(name)} in "${key}" has the type ${stringifyJson(type)}, which this release cannot read`,
    );
  }
  for (const { name, transform } of metadata["partition-specs"].flatMap((spec) => spec.fields)) {
    if (isTransform(transform)) continue;
    throw new SeracError(
      "unsupported",
      `partition field ${quote(name)} in "${key}" has the transform ${quote(transform)}, which this release lacks`,
    );
  }
  return metadata;
}

function checkReferences(key: string, metadata: TableMetadata): void {
  const { "current-schema-id": schemaId, "current-snapshot-id": snapshotId } = metadata;
  if (!metadata.schemas.some((schema) => schema["schema-id"] === schemaId)) {
    throw corrupt(key, `lacks its current schema, ${schemaId}`);
  }
  if (!metadata["partition-specs"].some((spec) => spec["spec-id"] === metadata["default-spec-id"])) {
    throw corrupt(key, `lacks its default partition spec, ${metadata["default-spec-id"]}`);
  }
  if (snapshotId !== undefined && !currentSnapshot(metadata)) {
    throw corrupt(key, `lacks its current snapshot, ${snapshotId}`);
  }
}

function isKnownType(type: unknown): boolean {
  if (!isJsonObject(type)) return isPrimitiveType(type);
  return (
    type.type === "list" &&
    Number.isInteger(type["element-id"]) &&
    typeof type["element-required"] === "boolean" &&
    isKnownType(type.element)
  );
}
