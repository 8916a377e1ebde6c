import { precedes, type PrimitiveValue, serializeBound } from "./primitive-value.js";
import type { PrimitiveType } from "./schema.js";

export type { PrimitiveValue };

/** What a manifest records about a file. Plain data, so that it can leave a worker thread. */
export interface FileMetrics {
  readonly recordCount: number;
  readonly fileSizeBytes: number;
  /** Primitive columns only: engines do not prune by the contents of lists. */
  readonly columns: readonly ColumnMetrics[];
}

export interface ColumnMetrics {
  readonly fieldId: number;
  /** Includes nulls and NaNs. */
  readonly valueCount: number;
  readonly nullCount: number;
  /** Only for float and double columns. */
  readonly nanCount?: number;
  /** In the spec's single-value serialization. Absent if no value but null and NaN occurs, or no short bound exists. */
  readonly lowerBound?: Uint8Array;
  readonly upperBound?: Uint8Array;
}

/** In code points. Twice Iceberg's default, so that an ISO timestamp stays whole. */
export const STRING_BOUND_LENGTH = 32;

/** `values` have been checked against `type`. */
export function measureColumn(
  fieldId: number,
  type: PrimitiveType,
  values: readonly (PrimitiveValue | null)[],
): ColumnMetrics {
  let nullCount = 0;
  let nanCount = 0;
  let lowest: PrimitiveValue | undefined;
  let highest: PrimitiveValue | undefined;
  for (const value of values) {
    if (value === null) nullCount++;
    else if (Number.isNaN(value)) nanCount++;
    else {
      if (lowest === undefined || precedes(value, lowest)) lowest = value;
      if (highest === undefined || precedes(highest, value)) highest = value;
    }
  }
  if (typeof lowest === "string") lowest = leadingCodePoints(lowest).join("");
  if (typeof highest === "string") highest = shortenUpwards(highest);
  return {
    fieldId,
    valueCount: values.length,
    nullCount,
    ...((type === "float" || type === "double") && { nanCount }),
    ...(lowest !== undefined && { lowerBound: serializeBound(type, lowest) }),
    ...(highest !== undefined && { upperBound: serializeBound(type, highest) }),
  };
}

function leadingCodePoints(text: string): string[] {
  return [...text.slice(0, 2 * STRING_BOUND_LENGTH)].slice(0, STRING_BOUND_LENGTH);
}

const LAST_CODE_POINT = 0x10ffff;
const FIRST_SURROGATE = 0xd800;
const AFTER_SURROGATES = 0xe000;

/** A short string that is not below `text`, if there is one. */
function shortenUpwards(text: string): string | undefined {
  const kept = leadingCodePoints(text);
  if (kept.join("").length === text.length) return text;
  for (let last; (last = kept.pop());) {
    const next = last.codePointAt(0)! + 1;
    if (next > LAST_CODE_POINT) continue;
    return kept.join("") + String.fromCodePoint(next === FIRST_SURROGATE ? AFTER_SURROGATES : next);
  }
  return undefined;
}
