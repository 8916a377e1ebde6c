import { asBuffer } from "../base/bytes.js";
import { quote, SeracError } from "../base/errors.js";
import { stringifyJson } from "../base/json.js";
import { type AvroSchema, optionalField, partitionSlotOf, recordOf, toAvroName } from "./avro/schema.js";
import {
  bytesNeededFor,
  decimalLimitOf,
  type DecimalType,
  fromBigEndian,
  isDecimalType,
  parseDecimalType,
  toBigEndian,
} from "./decimal.js";
import type { FieldSummary } from "./manifest-list.js";
import { isWideType, type PartitionValue } from "./partition.js";
import type { BoundSpec } from "./partition-spec.js";
import { precedes, type PrimitiveValue, serializeBound, valueTestOf } from "./primitive-value.js";
import type { PrimitiveType } from "./schema.js";

/** A file's partition as Avro reads and writes it, keyed by `partitionSlotOf`. A decimal is its bytes. */
export type PartitionTuple = Readonly<Record<string, PrimitiveValue | Buffer | null>>;

export function tupleSchemaOf({ fields, types }: BoundSpec): AvroSchema {
  const taken = new Set<string>();
  const avroFields = fields.map(({ "field-id": id, name }, i) => {
    let avroName = toAvroName(name);
    while (taken.has(avroName.toLowerCase())) avroName += "_";
    taken.add(avroName.toLowerCase());
    const field = optionalField(id, avroName, avroTypeOf(types[i]!, id));
    return avroName === name ? field : { ...field, "iceberg-field-name": name };
  });
  return recordOf("r102", avroFields);
}

function avroTypeOf(type: PrimitiveType, fieldId: number): AvroSchema {
  if (type === "date") return { type: "int", logicalType: "date" };
  if (type === "timestamptz") return { type: "long", logicalType: "timestamp-micros", "adjust-to-utc": true };
  if (!isDecimalType(type)) return type;
  const size = fixedSizeOf(type);
  return { type: "fixed", name: `decimal_${fieldId}`, size, logicalType: "decimal", ...parseDecimalType(type) };
}

function fixedSizeOf(type: DecimalType): number {
  return bytesNeededFor(decimalLimitOf(type) - 1n);
}

/**
 * Undefined if a value is an integer outside its type's range, as truncating the lowest ones gives. Engines variously
 * wrap, fail or match nothing there, so no stand-in would lead all of them to the rows.
 */
export function toTuple({ fields, types }: BoundSpec, values: readonly PartitionValue[]): PartitionTuple | undefined {
  if (values.length !== fields.length) {
    throw new SeracError("invalid", `a file has ${values.length} partition values; its table needs ${fields.length}`);
  }
  const tuple: Record<string, PartitionTuple[string]> = {};
  for (const [i, { "field-id": id, name }] of fields.entries()) {
    const [type, given] = [types[i]!, values[i]!];
    const value = isWideType(type) && typeof given === "string" && /^-?\d+$/.test(given) ? BigInt(given) : given;
    const isRightKind = value === null || !isWideType(type) || typeof value === "bigint";
    if (!isRightKind || (value !== null && !valueTestOf(type)(value))) {
      if (typeof value === "bigint" || (type === "int" && Number.isInteger(value))) return undefined;
      throw new SeracError(
        "invalid",
        `partition field ${quote(name)} holds ${type}, but is given ${stringifyJson(given)}`,
      );
    }
    tuple[partitionSlotOf(id)] =
      isDecimalType(type) && typeof value === "bigint" ? asBuffer(toBigEndian(value, fixedSizeOf(type))) : value;
  }
  return tuple;
}

export function valuesOf({ fields }: BoundSpec, tuple: PartitionTuple): (PrimitiveValue | null)[] {
  return fields.map((field) => {
    const value = tuple[partitionSlotOf(field["field-id"])] ?? null;
    return value instanceof Uint8Array ? fromBigEndian(value) : value;
  });
}

/** Field by field, nulls first. */
export function comparePartitions(
  a: readonly (PrimitiveValue | null)[],
  b: readonly (PrimitiveValue | null)[],
): number {
  for (const [i, left] of a.entries()) {
    const right = b[i] ?? null;
    if (left !== right) return left === null || (right !== null && precedes(left, right)) ? -1 : 1;
  }
  return 0;
}

/** What a manifest list records of a manifest's partitions, so that a reader can pass over the manifest. */
export function summarizePartitions(spec: BoundSpec, tuples: readonly PartitionTuple[]): FieldSummary[] {
  const partitions = tuples.map((tuple) => valuesOf(spec, tuple));
  return spec.types.map((type, i) => {
    const values = partitions.flatMap((partition) => partition[i] ?? []);
    const boundBy = (pick: (a: PrimitiveValue, b: PrimitiveValue) => PrimitiveValue): Buffer | null =>
      values.length === 0 ? null : asBuffer(serializeBound(type, values.reduce(pick)));
    return {
      contains_null: values.length < tuples.length,
      contains_nan: false,
      lower_bound: boundBy((a, b) => (precedes(b, a) ? b : a)),
      upper_bound: boundBy((a, b) => (precedes(a, b) ? b : a)),
    };
  });
}
