// Whether some values can meet a filter, by what is known of them: the one test behind all pruning.
import { bisect } from "../../base/bisect.js";
import { compareUtf8 } from "../../base/utf8-order.js";
import type { FileFilter } from "../pinned-table.js";
import type { PrimitiveValue } from "../primitive-value.js";

/** Of one field, over a manifest, a file or a row group. */
export interface ValueRange {
  /** Of the values other than null and NaN. A bound need not be one of them, and is absent if none is known. */
  readonly lower?: PrimitiveValue;
  readonly upper?: PrimitiveValue;
  readonly mayHaveNull: boolean;
  readonly mayHaveNan: boolean;
  /** Other than null and NaN. */
  readonly mayHaveValue: boolean;
}

export function rangeOfValue(value: PrimitiveValue | null): ValueRange {
  const mayHaveNan = Number.isNaN(value);
  if (value === null || mayHaveNan) return { mayHaveNull: !mayHaveNan, mayHaveNan, mayHaveValue: false };
  return { lower: value, upper: value, mayHaveNull: false, mayHaveNan, mayHaveValue: true };
}

/** `rangeOf` gives undefined for a field of which nothing is known. */
export function mightMatch(filter: FileFilter, rangeOf: (fieldId: number) => ValueRange | undefined): boolean {
  if ("operands" in filter) {
    const test = (operand: FileFilter): boolean => mightMatch(operand, rangeOf);
    return filter.kind === "and" ? filter.operands.every(test) : filter.operands.some(test);
  }
  const range = rangeOf(filter.fieldId);
  if (!range) return true;
  if (filter.kind === "null") return range.mayHaveNull;
  if (filter.kind === "nan") return range.mayHaveNan;
  if (filter.kind === "notNull") return range.mayHaveValue || range.mayHaveNan;
  if (!range.mayHaveValue) return false;

  const { lower, upper } = trustedBounds(range);
  if (filter.kind === "in") {
    const values = sorted(filter.values);
    const first = values[lower === undefined ? 0 : bisect(values.length, (i) => isBelow(values[i]!, lower))];
    return first !== undefined && (upper === undefined || !isBelow(upper, first));
  }
  if (filter.kind === "prefix") {
    const { prefix } = filter;
    if (!prefix.isWellFormed()) return true;
    if (upper !== undefined && isBelow(upper, prefix)) return false;
    return typeof lower !== "string" || lower.startsWith(prefix) || isBelow(lower, prefix);
  }
  if (filter.kind !== "range") return true;
  const { low, high } = filter;
  const canPrecede = (a: PrimitiveValue, b: PrimitiveValue, orEqual: boolean): boolean =>
    orEqual ? !isBelow(b, a) : isBelow(a, b);
  if (low && upper !== undefined && !canPrecede(low.value, upper, low.inclusive)) return false;
  return !high || lower === undefined || canPrecede(lower, high.value, high.inclusive);
}

/** Whether two sets of values can have one in common. Here null equals null, and NaN equals NaN. */
export function mightOverlap(a: TrustedRange, b: TrustedRange): boolean {
  if ((a.mayHaveNull && b.mayHaveNull) || (a.mayHaveNan && b.mayHaveNan)) return true;
  return a.mayHaveValue && b.mayHaveValue && !endsBefore(a, b) && !endsBefore(b, a);
}

/** Its bounds have been checked, once for all the ranges that it is compared with. */
export type TrustedRange = ValueRange & { readonly isTrusted: true };

export function trusted(range: ValueRange): TrustedRange {
  const { lower, upper } = trustedBounds(range);
  const { mayHaveNull, mayHaveNan, mayHaveValue } = range;
  return { lower, upper, mayHaveNull, mayHaveNan, mayHaveValue, isTrusted: true };
}

function endsBefore({ upper }: Bounds, { lower }: Bounds): boolean {
  return upper !== undefined && lower !== undefined && isBelow(upper, lower);
}

type Bounds = Pick<ValueRange, "lower" | "upper">;

/** A writer that let NaN into one bound may have spoilt the other, and one that crossed them used another order. */
function trustedBounds(range: ValueRange): Bounds {
  const { lower, upper } = range;
  const areCrossed = lower !== undefined && upper !== undefined && isBelow(upper, lower);
  return areCrossed || Number.isNaN(lower) || Number.isNaN(upper) ? {} : range;
}

/** Unlike the spec's order for bounds, -0 equals 0. */
function isBelow(a: PrimitiveValue, b: PrimitiveValue): boolean {
  return typeof a === "string" && typeof b === "string" ? compareUtf8(a, b) < 0 : a < b;
}

// A list from another table may be long, and is tried on every file.
const sortedLists = new WeakMap<readonly PrimitiveValue[], PrimitiveValue[]>();

function sorted(values: readonly PrimitiveValue[]): PrimitiveValue[] {
  let list = sortedLists.get(values);
  if (!list) {
    list = values.filter((value) => !Number.isNaN(value)).sort((a, b) => (isBelow(a, b) ? -1 : Number(isBelow(b, a))));
    sortedLists.set(values, list);
  }
  return list;
}
