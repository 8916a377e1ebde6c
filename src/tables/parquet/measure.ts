import type { Cell } from "../cell.js";
import { type ColumnMetrics, measureColumn } from "../metrics.js";
import { deserializeBound, isBytesType, precedes, type PrimitiveValue, valueToBytes } from "../primitive-value.js";
import type { NestedField, PrimitiveType } from "../schema.js";

const BOUND_BYTES = 32;

/** Of a checked column that is a primitive, or of the primitives that lie within it through structs alone. */
export function measureField({ id, type }: NestedField, cells: readonly Cell[]): ColumnMetrics[] {
  if (typeof type === "string") {
    // The cells have been checked against the type, here and below.
    const values = cells as readonly (PrimitiveValue | null)[];
    return [
      isBytesType(type) ? measureBytes(id, values as readonly (string | null)[]) : measureColumn(id, type, values),
    ];
  }
  if (type.type !== "struct") return [];
  const rows = cells as readonly (readonly Cell[] | null)[];
  return type.fields.flatMap((field, i) =>
    measureField(
      field,
      rows.map((row) => row?.[i] ?? null),
    ),
  );
}

function measureBytes(fieldId: number, values: readonly (string | null)[]): ColumnMetrics {
  const present = values.filter((value) => value !== null);
  const counts = { fieldId, valueCount: values.length, nullCount: values.length - present.length };
  if (present.length === 0) return counts;
  const lowest = valueToBytes(present.reduce((a, b) => (b < a ? b : a)));
  const highest = valueToBytes(present.reduce((a, b) => (b > a ? b : a)));
  const upperBound = shortenUpwards(highest);
  return { ...counts, lowerBound: Uint8Array.from(lowest.subarray(0, BOUND_BYTES)), ...(upperBound && { upperBound }) };
}

function shortenUpwards(bytes: Uint8Array): Uint8Array | undefined {
  const kept = Uint8Array.from(bytes.subarray(0, BOUND_BYTES));
  if (kept.length === bytes.length) return kept;
  const last = kept.findLastIndex((byte) => byte < 0xff);
  return last < 0 ? undefined : Uint8Array.of(...kept.subarray(0, last), kept[last]! + 1);
}

/** The metrics of one column over several row groups. */
export function mergeMetrics(type: PrimitiveType, groups: readonly ColumnMetrics[]): ColumnMetrics {
  const sum = (of: (group: ColumnMetrics) => number): number => groups.reduce((total, group) => total + of(group), 0);
  const bounded = groups.filter(({ valueCount, nullCount, nanCount = 0 }) => valueCount > nullCount + nanCount);
  const isBelow = (a: Uint8Array, b: Uint8Array): boolean =>
    precedes(deserializeBound(type, a)!, deserializeBound(type, b)!);
  const extreme = (side: "lowerBound" | "upperBound"): Uint8Array | undefined => {
    const bounds = bounded.flatMap((group) => group[side] ?? []);
    if (bounds.length === 0 || bounds.length < bounded.length) return undefined;
    return bounds.reduce((a, b) => (isBelow(a, b) === (side === "lowerBound") ? a : b));
  };
  const { fieldId, nanCount } = groups[0]!;
  return {
    fieldId,
    valueCount: sum((group) => group.valueCount),
    nullCount: sum((group) => group.nullCount),
    nanCount: nanCount === undefined ? undefined : sum((group) => group.nanCount!),
    lowerBound: extreme("lowerBound"),
    upperBound: extreme("upperBound"),
  };
}
