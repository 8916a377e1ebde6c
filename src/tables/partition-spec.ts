import { quote, SeracError } from "../base/errors.js";
import { FIRST_PARTITION_FIELD_ID } from "./avro/schema.js";
import { acceptsType, isTransform, type PartitionField, resultTypeOf, type Transform } from "./partition.js";
import { describeType, type NestedField, pathToField, type PrimitiveType } from "./schema.js";

export interface PartitionSpec {
  readonly "spec-id": number;
  readonly fields: readonly PartitionField[];
}

/** A spec that has been matched with a schema. */
export interface BoundSpec extends PartitionSpec {
  /** Of each field's source column. */
  readonly sourceTypes: readonly PrimitiveType[];
  /** Of each field's partition values. */
  readonly types: readonly PrimitiveType[];
}

export interface PartitionTerm {
  readonly sourceId: number;
  readonly transform: Transform;
}

const TIME_TRANSFORMS: readonly Transform[] = ["year", "month", "day", "hour"];

/** Names and numbers the fields of a new table's spec. */
export function newPartitionFields(terms: readonly PartitionTerm[], columns: readonly NestedField[]): PartitionField[] {
  const seen = new Map<string, Transform>();
  const fields = terms.map(({ sourceId, transform }, i): PartitionField => {
    const { name } = sourceOf(sourceId, transform, columns);
    // Iceberg's Java library refuses a spec with two units of time on one column.
    const role = `${sourceId} ${TIME_TRANSFORMS.includes(transform) ? "time" : transform}`;
    if (seen.has(role)) {
      throw new SeracError(
        "invalid",
        `column ${quote(name)} is partitioned by both ${seen.get(role)} and ${transform}; keep one of them`,
      );
    }
    seen.set(role, transform);
    const suffix =
      transform === "identity" ? "" : `_${transform.replace("truncate", "trunc").replace(/\[(\d+)\]/, "_$1")}`;
    return { "source-id": sourceId, "field-id": FIRST_PARTITION_FIELD_ID + i, name: name + suffix, transform };
  });
  return withFreeNames(fields, columns);
}

/**
 * Engines refuse a table in which a partition field has the name of another, or of a column that it is not the
 * identity of. A field is known by its id, so its name can give way, also to a column that is added later.
 */
export function withFreeNames(fields: readonly PartitionField[], columns: readonly NestedField[]): PartitionField[] {
  const taken = new Set(columns.map(({ name }) => name.toLowerCase()));
  return fields.map((field) => {
    let { name } = field;
    const source = columns.find(({ id }) => id === field["source-id"]);
    if (field.transform === "identity" && source?.name === name) return field;
    while (taken.has(name.toLowerCase())) name += "_";
    taken.add(name.toLowerCase());
    return { ...field, name };
  });
}

/** Refuses a schema that lacks a source column of the spec. */
export function bindSpec(spec: PartitionSpec, columns: readonly NestedField[]): BoundSpec {
  const sourceTypes = spec.fields.map((field) => sourceOf(field["source-id"], field.transform, columns).type);
  return {
    ...spec,
    sourceTypes,
    types: spec.fields.map(({ transform }, i) => resultTypeOf(transform, sourceTypes[i]!)),
  };
}

/** A spec of any table. `schemas` are the newest first; a source that none of them has, has the type "unknown". */
export function bindToSchemas(spec: PartitionSpec, schemas: readonly (readonly NestedField[])[]): BoundSpec {
  const sourceTypes = spec.fields.map((field): PrimitiveType => {
    for (const columns of schemas) {
      const type = pathToField(columns, field["source-id"])?.at(-1)?.type;
      if (typeof type === "string") return type;
    }
    return "unknown";
  });
  return {
    ...spec,
    sourceTypes,
    types: spec.fields.map(({ transform }, i) => resultTypeOf(transform, sourceTypes[i]!)),
  };
}

function sourceOf(
  sourceId: number,
  transform: Transform,
  columns: readonly NestedField[],
): { name: string; type: PrimitiveType } {
  if (!isTransform(transform)) {
    throw new SeracError(
      "invalid",
      `${quote(transform)} is no partition transform; use identity, year, month, day, hour, bucket[N] or truncate[N], with N from 1 to 2147483647`,
    );
  }
  const column = columns.find(({ id }) => id === sourceId);
  if (!column) {
    throw new SeracError(
      "invalid",
      `the table is partitioned by field id ${sourceId}, so its schema must have that column`,
    );
  }
  const { name, type } = column;
  if (typeof type !== "string" || !acceptsType(transform, type)) {
    throw new SeracError(
      "invalid",
      `column ${quote(name)} holds ${describeType(type)}, which cannot be partitioned by ${transform}`,
    );
  }
  return { name, type };
}
