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
import {
  bytesToValue,
  isBytesType,
  isLongType,
  isTimestampType,
  precedes,
  type PrimitiveValue,
  serializeBound,
  valueTestOf,
  valueToBytes,
  widenInt,
} from "./primitive-value.js";
import { fixedLengthOf, isFixedType, type PrimitiveType } from "./schema.js";

/** A file's partition as Avro reads and writes it, keyed by `partitionSlotOf`. A decimal, a uuid or a binary is its bytes. */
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
  if (isTimestampType(type)) {
    const logicalType = type.endsWith("_ns") ? "timestamp-nanos" : "timestamp-micros";
    return { type: "long", logicalType, "adjust-to-utc": type.startsWith("timestamptz") };
  }
  if (type === "time") return { type: "long", logicalType: "time-micros" };
  if (type === "binary") return "bytes";
  if (type === "uuid") return { type: "fixed", name: `uuid_${fieldId}`, size: 16, logicalType: "uuid" };
  if (isFixedType(type)) return { type: "fixed", name: `fixed_${fieldId}`, size: fixedLengthOf(type) };
  // Only a void field of a dropped column has no type, and its values are all null.
  if (type === "unknown") return "int";
  if (!isDecimalType(type)) return type;
  const size = fixedSizeOf(type);
  return { type: "fixed", name: `decimal_${fieldId}`, size, logicalType: "decimal", ...parseDecimalType(type) };
}

function fixedSizeOf(type: DecimalType): number {
  return bytesNeededFor(decimalLimitOf(type) - 1n);
}

/** Undefined for a partition in which some engine would miss rows. Its files are safe under the unpartitioned spec. */
export function toTuple(spec: BoundSpec, given: readonly PartitionValue[]): PartitionTuple | undefined {
  const { fields, types } = spec;
  if (given.length !== fields.length) {
    throw new SeracError("invalid", `a file has ${given.length} partition values; its table needs ${fields.length}`);
  }
  const values = fields.map(({ name }, i) => parseValue(name, types[i]!, given[i]!));
  if (values.some((value, i) => value !== null && misleadsEngines(spec, i, value))) return undefined;
  return tupleOf(spec, values);
}

/** The inverse of `valuesOf`. */
export function tupleOf({ fields, types }: BoundSpec, values: readonly (PrimitiveValue | null)[]): PartitionTuple {
  return Object.fromEntries(
    fields.map((field, i) => [partitionSlotOf(field["field-id"]), toAvroValue(types[i]!, values[i] ?? null)]),
  );
}

function toAvroValue(type: PrimitiveType, value: PrimitiveValue | null): PartitionTuple[string] {
  if (value === null) return null;
  if (isDecimalType(type)) return asBuffer(toBigEndian(BigInt(value), fixedSizeOf(type)));
  if (isLongType(type)) return BigInt(value);
  return isBytesType(type) ? valueToBytes(String(value)) : value;
}

/** An integer need not be in its type's range. */
function parseValue(name: string, type: PrimitiveType, value: PartitionValue): PrimitiveValue | null {
  if (value === null) return null;
  if (isWideType(type)) {
    if (typeof value === "string" && /^-?\d+$/.test(value)) return BigInt(value);
  } else if (type === "int" ? Number.isInteger(value) : valueTestOf(type)(value)) {
    return value;
  }
  throw new SeracError("invalid", `partition field ${quote(name)} holds ${type}, but is given ${stringifyJson(value)}`);
}

function misleadsEngines({ fields, sourceTypes, types }: BoundSpec, i: number, value: PrimitiveValue): boolean {
  // Truncating a type's lowest values leaves its range, where engines variously wrap, fail or match nothing.
  if (!valueTestOf(types[i]!)(value)) return true;
  // DuckDB 1.5 rounds a time before 1970 up to a month or day, and so looks in the wrong partition.
  const { transform } = fields[i]!;
  return isTimestampType(sourceTypes[i]!) && (transform === "month" || transform === "day") && Number(value) < 0;
}

/** In the spec's present types, also if the tuple was written before a column was widened. */
export function valuesOf({ fields, types }: BoundSpec, tuple: PartitionTuple): (PrimitiveValue | null)[] {
  return fields.map((field, i) => {
    const [type, value] = [types[i]!, tuple[partitionSlotOf(field["field-id"])] ?? null];
    if (value instanceof Uint8Array) return isDecimalType(type) ? fromBigEndian(value) : bytesToValue(type, value);
    return typeof value === "number" && isLongType(type) ? widenInt(type, value) : value;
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
    const present = partitions.flatMap((partition) => partition[i] ?? []);
    const values = present.filter((value) => !Number.isNaN(value));
    const boundBy = (pick: (a: PrimitiveValue, b: PrimitiveValue) => PrimitiveValue): Buffer | null =>
      values.length === 0 ? null : asBuffer(serializeBound(type, values.reduce(pick)));
    return {
      contains_null: present.length < tuples.length,
      contains_nan: values.length < present.length,
      lower_bound: boundBy((a, b) => (precedes(b, a) ? b : a)),
      upper_bound: boundBy((a, b) => (precedes(a, b) ? b : a)),
    };
  });
}
