// The spec's inclusive projection: from a filter on columns to one that the partition of every matching row meets.
import { isValidSource, isWideType, type PartitionField, partitionValueOf, resultTypeOf } from "../partition.js";
import type { BoundSpec } from "../partition-spec.js";
import { ANY_FILE, type Bound, type FileFilter } from "../pinned-table.js";
import { type PrimitiveValue, valueTestOf } from "../primitive-value.js";
import type { PrimitiveType } from "../schema.js";

type FieldFilter = Extract<FileFilter, { fieldId: number }>;

/** The result names partition fields by their ids. */
export function projectFilter(filter: FileFilter, spec: BoundSpec): FileFilter {
  if ("operands" in filter) {
    return { kind: filter.kind, operands: filter.operands.map((operand) => projectFilter(operand, spec)) };
  }
  const operands = spec.fields.flatMap((field, i) =>
    field["source-id"] === filter.fieldId ? projectOnto(filter, field, spec.sourceTypes[i]!) : [],
  );
  return { kind: "and", operands };
}

function projectOnto(filter: FieldFilter, field: PartitionField, type: PrimitiveType): FileFilter {
  const { transform, "field-id": fieldId } = field;
  if (transform === "void" || type === "unknown" || !isValidSource(transform, type)) return ANY_FILE;
  if (transform === "identity" || filter.kind === "null" || filter.kind === "notNull") return { ...filter, fieldId };

  const isValue = valueTestOf(type);
  const isWide = isWideType(resultTypeOf(transform, type));
  const apply = (value: PrimitiveValue): PrimitiveValue => {
    const result = partitionValueOf(transform, type, value)!;
    return isWide ? BigInt(result) : result;
  };
  const truncates = transform.startsWith("truncate");
  const isBucket = transform.startsWith("bucket");
  // Iceberg before 0.11, and DuckDB, put some times before 1970 into the next partition.
  const latest = (result: PrimitiveValue): PrimitiveValue =>
    !truncates && typeof result === "number" && result < 0 ? result + 1 : result;

  if (filter.kind === "in") {
    if (!filter.values.every(isValue)) return ANY_FILE;
    const results = [...new Set(filter.values.map(apply))];
    return { kind: "in", fieldId, values: [...results, ...results.map(truncates ? wrapping(type) : latest)] };
  }
  if (filter.kind === "prefix") {
    if (!truncates || !isValue(filter.prefix)) return ANY_FILE;
    return { kind: "prefix", fieldId, prefix: String(apply(filter.prefix)) };
  }
  if (filter.kind !== "range" || isBucket) return ANY_FILE;

  const [low, high] = [closed(filter.low, 1), closed(filter.high, -1)].map((value) =>
    value !== undefined && isValue(value) ? apply(value) : undefined,
  );
  const range: FileFilter = {
    kind: "range",
    fieldId,
    low: low === undefined ? undefined : { value: low, inclusive: true },
    high: high === undefined ? undefined : { value: latest(high), inclusive: true },
  };
  if (!truncates || (type !== "int" && type !== "long")) return range;
  const lowest = [apply(-(2 ** 31)), ...(type === "long" ? [apply(-(2n ** 63n))] : [])];
  const wrapped = lowest.filter((value) => low === undefined || low <= value).flatMap((value) => wrapsOf(type, value));
  return { kind: "or", operands: [range, { kind: "in", fieldId, values: wrapped }] };
}

/** Among integers, `< midnight` is `<= the tick before`, which spares a partition. */
function closed(bound: Bound | undefined, step: 1 | -1): PrimitiveValue | undefined {
  if (!bound || bound.inclusive) return bound?.value;
  const { value } = bound;
  return typeof value === "bigint" ? value + BigInt(step) : typeof value === "number" ? value + step : value;
}

function wrapping(type: PrimitiveType): (result: PrimitiveValue) => PrimitiveValue {
  return (result) => wrapsOf(type, result)[0] ?? result;
}

/** Java's truncation of the lowest ints and longs overflows. A long may have been an int when it did. */
function wrapsOf(type: PrimitiveType, result: PrimitiveValue): PrimitiveValue[] {
  if (type !== "int" && type !== "long") return [];
  const value = BigInt(result);
  if (value < -(2n ** 63n)) return [BigInt.asIntN(64, value)];
  return value < -(2n ** 31n) && value >= -(2n ** 32n) ? [BigInt.asIntN(32, value)] : [];
}
