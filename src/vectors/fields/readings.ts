// The ways in which a predicate can look at a metadata value. Postings, statistics and rows are all tested through them.
import { parseInstant } from "../../base/instants.js";
import { toInteger } from "../../base/integers.js";
import type { Json } from "../../base/json.js";
import { compareUtf8 } from "../../base/utf8-order.js";
import { SPECIAL_DOUBLES } from "./column-types.js";

/** What a reading makes of a value. The terms of one reading are all strings, or all numeric. */
export type Term = string | number | bigint;

/** The terms of the reading "shape". A missing field has none. */
export const SHAPE = { null: 0, scalar: 1, object: 2, list: 3, listWithNull: 4 } as const;

const READERS = {
  string: (value) => (typeof value === "string" ? value : undefined),
  number: (value) => (typeof value === "number" || typeof value === "bigint" ? value : undefined),
  /** 0 or 1. */
  boolean: (value) => (typeof value === "boolean" ? Number(value) : undefined),
  /** Microseconds, of a string in ISO form. Declared dates and timestamps are such strings. */
  instant: (value) => (typeof value === "string" ? parseInstant(value) : undefined),
  /** For columns declared double, where NaN and the infinities occur. */
  double: (value) =>
    typeof value === "number" || typeof value === "bigint" || SPECIAL_DOUBLES.includes(value)
      ? Number(value)
      : undefined,
  /** For columns declared decimal: units of the column's scale. */
  decimal: (value) => (typeof value === "string" ? toInteger(BigInt(value.replace(".", ""))) : undefined),
  /** Looks at a list as a whole, where the others look at its elements. */
  shape(value) {
    if (Array.isArray(value)) return value.includes(null) ? SHAPE.listWithNull : SHAPE.list;
    if (value === null) return SHAPE.null;
    return typeof value === "object" ? SHAPE.object : SHAPE.scalar;
  },
} satisfies Record<string, (value: Json) => Term | undefined>;

export type Reading = keyof typeof READERS;

export function readTerm(reading: Reading, value: Json): Term | undefined {
  return READERS[reading](value);
}

/** Whether a reading takes its terms from the value's elements. */
export function hasElements(reading: Reading, value: Json): value is Json[] {
  return reading !== "shape" && Array.isArray(value);
}

/** Strings are in the order of their UTF-8 bytes. As in SQL engines, NaN equals itself and is above every number. */
export function compareTerms(a: Term, b: Term): number {
  if (typeof a === "string" && typeof b === "string") return compareUtf8(a, b);
  if (a < b) return -1;
  return a > b ? 1 : Number(Number.isNaN(a)) - Number(Number.isNaN(b));
}
