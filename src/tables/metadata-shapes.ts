// The parts of a metadata file, as the spec gives them. The objects are loose, so that what a newer writer recorded
// survives our commits.
import { z } from "zod";
import { isJsonObject } from "../base/json.js";
import type { Transform } from "./partition.js";
import type { PartitionSpec } from "./partition-spec.js";
import { type IcebergType, isPrimitiveType, type Schema } from "./schema.js";

/** Of types within types. */
export const MAX_TYPE_DEPTH = 64;

export const longShape = z.union([z.bigint(), z.int().transform((id) => BigInt(id))]);
/** Writers say "no snapshot" by omission, by null or by -1. */
export const optionalSnapshotId = longShape.nullish().transform((id) => (id === null || id === -1n ? undefined : id));

/** Not `z.record`, which drops a key named `__proto__`. */
export const stringMap = z.custom<Record<string, string>>(
  (map) => isJsonObject(map) && Object.values(map).every((value) => typeof value === "string"),
  "expected an object of strings",
);

const fieldShape = z.looseObject({
  id: z.int(),
  name: z.string(),
  required: z.boolean(),
  // Checked apart, by `isKnownType`, because a type that we lack is no damage.
  type: z.custom<IcebergType>((type) => type !== undefined),
  doc: z
    .string()
    .nullish()
    .transform((doc) => doc ?? undefined)
    .optional(),
});

export const schemaShape: z.ZodType<Schema> = z.looseObject({
  type: z.literal("struct"),
  "schema-id": z.int().default(0),
  "identifier-field-ids": z.array(z.int()).optional(),
  fields: z.array(fieldShape),
});

// One that we lack does not hinder reading.
const transformShape = z.custom<Transform>((transform) => typeof transform === "string");

export const partitionFieldShape = z.looseObject({
  "source-id": z.int(),
  "field-id": z.int(),
  name: z.string(),
  transform: transformShape,
});

/** The source, in memory, of a transform with several arguments. No column has this id, so nothing is pruned by it. */
export const NO_SOURCE_ID = -1;

function withSourceId(field: unknown): unknown {
  const ids = isJsonObject(field) && field["source-ids"];
  return Array.isArray(ids) ? { ...Object(field), "source-id": ids.length === 1 ? ids[0] : NO_SOURCE_ID } : field;
}

export const specShape: z.ZodType<PartitionSpec> = z.looseObject({
  "spec-id": z.int(),
  fields: z.array(z.preprocess(withSourceId, partitionFieldShape)),
});

export const sortOrderShape = z.looseObject({
  "order-id": z.int().default(0),
  fields: z.array(
    z.looseObject({
      "source-id": z.int().optional(),
      transform: transformShape,
      direction: z.enum(["asc", "desc"]),
      "null-order": z.enum(["nulls-first", "nulls-last"]),
    }),
  ),
});

/** Clients say "for ever" with the largest long. */
const age = z
  .union([z.int().positive(), z.bigint().positive()])
  .nullish()
  .transform((ms) => ms ?? undefined)
  .optional();

export const refShape = z.looseObject({
  "snapshot-id": longShape,
  type: z.enum(["branch", "tag"]),
  "max-ref-age-ms": age,
  "max-snapshot-age-ms": age,
  "min-snapshots-to-keep": z
    .int()
    .positive()
    .nullish()
    .transform((count) => count ?? undefined)
    .optional(),
});

export const snapshotShape = z.looseObject({
  "snapshot-id": longShape,
  "parent-snapshot-id": optionalSnapshotId.optional(),
  "sequence-number": z.int().default(0),
  "timestamp-ms": z.int(),
  /** Empty in a snapshot of version 1 that names its `manifests` itself. */
  "manifest-list": z.string(),
  manifests: z.array(z.string()).optional(),
  summary: stringMap.default({}),
  "schema-id": z
    .int()
    .nullish()
    .transform((id) => id ?? undefined)
    .optional(),
  "first-row-id": z.int().nullish(),
  "added-rows": z.int().nullish(),
});

export const statisticsShape = z.looseObject({ "snapshot-id": longShape, "statistics-path": z.string() });
export const encryptionKeyShape = z.looseObject({ "key-id": z.string() });

export type SortOrder = z.output<typeof sortOrderShape>;
export type SnapshotRef = z.output<typeof refShape>;

export function isKnownType(type: unknown, depth = 0): boolean {
  if (!isJsonObject(type)) return isPrimitiveType(type);
  if (depth === MAX_TYPE_DEPTH) return false;
  const isPart = (id: unknown, required: unknown, part: unknown): boolean =>
    Number.isInteger(id) && typeof required === "boolean" && isKnownType(part, depth + 1);
  switch (type.type) {
    case "list":
      return isPart(type["element-id"], type["element-required"], type.element);
    case "map":
      return isPart(type["key-id"], true, type.key) && isPart(type["value-id"], type["value-required"], type.value);
    case "struct":
      return (
        Array.isArray(type.fields) &&
        type.fields.every(
          (field) =>
            isJsonObject(field) && typeof field.name === "string" && isPart(field.id, field.required, field.type),
        )
      );
    default:
      return false;
  }
}
