// Bounds on what some rows hold, by which a query rules them out without reading them.
import { valueOf } from "../columns.js";
import type { Metadata } from "../row.js";
import { type ColumnType, digitsOf, scalarTypeOf } from "./column-types.js";
import { compareTerms, hasElements, type Reading, readTerm, type Term } from "./readings.js";

/** Rounded outwards to what JSON holds; null is no bound. `isFull`: every row has a term, from a value that is no list. */
export type Bounds = readonly [low: string | number | null, high: string | number | null, isFull: boolean];

/** A reading that is left out has no term in any row. */
export type FieldStats = Partial<Record<Reading, Bounds>>;

/** Nothing is known of a field that is left out. */
export type RowStats = readonly (readonly [field: string, stats: FieldStats])[];

const PLAIN_READINGS: readonly Reading[] = ["string", "number", "boolean", "instant", "shape"];
const STRING_BOUND_LENGTH = 32;

/** `fields` gives each field's declared type, if it has one. */
export function measureRows(
  rows: readonly (Metadata | undefined)[],
  fields: ReadonlyMap<string, ColumnType | undefined>,
): RowStats {
  return Array.from(fields, ([field, declared]) => {
    const values = rows.map((metadata) => valueOf(metadata, field));
    const stats: FieldStats = {};
    for (const reading of readingsFor(declared)) {
      let low: Term | undefined;
      let high: Term | undefined;
      let fullRows = 0;
      const widen = (term: Term | undefined): boolean => {
        if (term === undefined) return false;
        if (low === undefined || compareTerms(term, low) < 0) low = term;
        if (high === undefined || compareTerms(term, high) > 0) high = term;
        return true;
      };
      for (const value of values) {
        if (value === undefined) continue;
        if (hasElements(reading, value)) for (const element of value) widen(readTerm(reading, element));
        else if (widen(readTerm(reading, value))) fullRows++;
      }
      if (low !== undefined) stats[reading] = [round(low, -1), round(high!, 1), fullRows === rows.length];
    }
    return [field, stats];
  });
}

function readingsFor(declared: ColumnType | undefined): readonly Reading[] {
  const scalar = declared && scalarTypeOf(declared);
  if (scalar === "double") return [...PLAIN_READINGS, "double"];
  return scalar && digitsOf(scalar) ? [...PLAIN_READINGS, "decimal"] : PLAIN_READINGS;
}

function round(term: Term, direction: 1 | -1): string | number | null {
  if (typeof term === "string") {
    if (term.length <= STRING_BOUND_LENGTH) return term;
    const bound = term.slice(0, STRING_BOUND_LENGTH) + (direction > 0 ? "\u{10ffff}" : "");
    return compareTerms(bound, term) * direction >= 0 ? bound : null;
  }
  const number = Number(term);
  const bound = typeof term === "bigint" ? number + Math.abs(number) * direction * 2 ** -50 : number;
  return Number.isFinite(bound) ? bound : null;
}

/** The statistics of several sets of rows together. Each has measured the same fields. */
export function mergeStats(parts: readonly RowStats[]): RowStats {
  return parts[0]!.map(([field], at) => {
    const merged: FieldStats = {};
    // The keys of FieldStats are readings.
    for (const reading of new Set(parts.flatMap((part) => Object.keys(part[at]![1]) as Reading[]))) {
      const all = parts.flatMap((part) => (part[at]![1][reading] ? [part[at]![1][reading]] : []));
      const outermost = (side: 0 | 1, direction: number): Bounds[0] =>
        all
          .map((bounds) => bounds[side])
          .reduce((a, b) => (a === null || b === null ? null : compareTerms(a, b) * direction > 0 ? a : b));
      merged[reading] = [
        outermost(0, -1),
        outermost(1, 1),
        all.length === parts.length && all.every((each) => each[2]),
      ];
    }
    return [field, merged];
  });
}
