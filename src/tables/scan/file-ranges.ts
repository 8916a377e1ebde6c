// What manifests and manifest lists say of the values in their files.
import { partitionSlotOf } from "../avro/schema.js";
import type { DataFile } from "../manifest.js";
import type { FieldSummary } from "../manifest-list.js";
import type { BoundSpec } from "../partition-spec.js";
import { type PartitionTuple, valuesOf } from "../partition-tuple.js";
import { deserializeBound, type PrimitiveValue } from "../primitive-value.js";
import type { NestedField, PrimitiveType } from "../schema.js";
import type { ValueRange } from "./value-range.js";

/** Undefined for a field that the tuple lacks: it is unknown, which null is not. */
export function knownValuesOf(spec: BoundSpec, tuple: PartitionTuple): (PrimitiveValue | null | undefined)[] {
  return valuesOf(spec, tuple).map((value, i) =>
    partitionSlotOf(spec.fields[i]!["field-id"]) in tuple ? value : undefined,
  );
}

export function rangeOfSummary(type: PrimitiveType, summary: FieldSummary): ValueRange {
  const { contains_null, contains_nan, lower_bound, upper_bound } = summary;
  return {
    lower: boundOf(type, lower_bound),
    upper: boundOf(type, upper_bound),
    mayHaveNull: contains_null,
    // DuckDB records that there is no NaN, also where there is.
    mayHaveNan: isFloating(type),
    // The bounds are null if every value is null or NaN. If none is either, the writer has left them out.
    mayHaveValue: lower_bound !== null || upper_bound !== null || !(contains_null || contains_nan),
  };
}

/** `path` leads through structs to the column. */
export function rangeOfColumn(file: DataFile, path: readonly NestedField[] | undefined): ValueRange | undefined {
  const { id, type } = path?.at(-1) ?? {};
  if (!path || typeof type !== "string") return undefined;
  const find = <T>(pairs: readonly { key: number; value: T }[] | null): T | undefined =>
    pairs?.find(({ key }) => key === id)?.value;
  const [values, nulls, nans] = [find(file.value_counts), find(file.null_value_counts), find(file.nan_value_counts)];
  const [lower, upper] = [find(file.lower_bounds), find(file.upper_bounds)];
  // Some writers put 0 for a count that they did not take.
  const isAll = (count: number): boolean => !!values && count === values;
  return {
    lower: boundOf(type, lower),
    upper: boundOf(type, upper),
    // Writers differ on whether a null struct counts as a null of its fields.
    mayHaveNull: nulls !== 0 || path.length > 1,
    mayHaveNan: isFloating(type) && nans !== 0 && !isAll(nulls ?? 0),
    mayHaveValue: !isAll((nulls ?? 0) + (nans ?? 0)),
  };
}

function isFloating(type: PrimitiveType): boolean {
  return type === "float" || type === "double";
}

/** Java has ordered uuids as signed numbers, against the spec, and a manifest does not say which order it has. */
function boundOf(type: PrimitiveType, bytes: Uint8Array | null | undefined): PrimitiveValue | undefined {
  return bytes && type !== "uuid" ? deserializeBound(type, bytes) : undefined;
}
