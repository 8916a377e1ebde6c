import { bisect } from "../base/bisect.js";
import type { Pacer } from "../base/pacer.js";
import { addRowWithin, type Bitmap, complementWithin, countRows, type SpareBitmaps, unite } from "../vectors/bitmap.js";
import { compareTerms, type Term } from "../vectors/fields/readings.js";
import type { FieldPart } from "../vectors/segment/field-part.js";
import type { RowSet } from "../vectors/segment/live-rows.js";
import type { Segment } from "../vectors/segment/segment.js";
import { termTestOf } from "./match-row.js";
import { type Condition, isAbove, isBelow, type Predicate, type Test } from "./predicate.js";

/** Terms in order, and the way to the rows that have them. */
interface Dictionary {
  readonly size: number;
  termAt(rank: number): Term;
  /** Marks only rows of `within`, and returns how many of them `out` lacked. */
  mark(fromRank: number, toRank: number, within: Bitmap, out: Bitmap): number;
}

/** A segment, or a page of the memtable. */
export interface Matching {
  readonly spares: SpareBitmaps;
  readonly pacer: Pacer;
  dictionariesOf(test: Test): readonly Dictionary[];
}

/** Those of some rows that pass a predicate, in one of the spare bitmaps. It is right for rows that the postings cover. */
export async function matchRows(predicate: Predicate, within: RowSet, matching: Matching): Promise<RowSet> {
  const { spares, pacer } = matching;
  if (pacer.spend(1 + within.bitmap.length / 256)) await pacer.rest();
  switch (predicate.kind) {
    case "test": {
      const bitmap = spares.take();
      let count = 0;
      for (const dictionary of matching.dictionariesOf(predicate))
        count += await markMatches(dictionary, predicate.condition, within.bitmap, bitmap, pacer);
      return { bitmap, count };
    }
    case "not": {
      const { bitmap, count } = await matchRows(predicate.operand, within, matching);
      return { bitmap: complementWithin(bitmap, within.bitmap), count: within.count - count };
    }
    case "and": {
      let rows: RowSet | undefined;
      for (const operand of predicate.operands) {
        const passing = await matchRows(operand, rows ?? within, matching);
        if (rows) spares.giveBack(rows.bitmap);
        rows = passing;
        if (rows.count === 0) break;
      }
      return rows ?? { bitmap: unite(spares.take(), within.bitmap), count: within.count };
    }
    case "or": {
      let bitmap: Bitmap | undefined;
      for (const operand of predicate.operands) {
        const passing = (await matchRows(operand, within, matching)).bitmap;
        bitmap = bitmap ? unite(bitmap, passing) : passing;
        if (bitmap !== passing) spares.giveBack(passing);
      }
      return bitmap ? { bitmap, count: countRows(bitmap) } : { bitmap: spares.take(), count: 0 };
    }
  }
}

export function dictionariesIn(parts: readonly FieldPart[], scope: Test["scope"]): Dictionary[] {
  const dictionaries: Dictionary[] = [];
  for (const { values, elements } of parts) {
    if (scope !== "element" && values.size > 0) dictionaries.push(values);
    if (scope !== "value" && elements.size > 0) dictionaries.push(elements);
  }
  return dictionaries;
}

export function keysOf({ keys }: Segment): Dictionary {
  const { order } = keys;
  return {
    size: order.length,
    termAt: (rank) => keys.keyOf(order[rank]!),
    mark: (from, to, within, out) => order.subarray(from, to).reduce((n, row) => n + addRowWithin(out, row, within), 0),
  };
}

async function markMatches(
  dictionary: Dictionary,
  condition: Condition,
  within: Bitmap,
  out: Bitmap,
  pacer: Pacer,
): Promise<number> {
  const { size } = dictionary;
  let count = 0;
  if (condition.kind === "in" && condition.terms.length > size) {
    // A subquery may give far more terms than the segment has.
    const meets = termTestOf(condition);
    for (let rank = 0; rank < size; rank++) {
      if (meets(dictionary.termAt(rank))) count += dictionary.mark(rank, rank + 1, within, out);
      if (pacer.spend()) await pacer.rest();
    }
    return count;
  }
  if (condition.kind === "in") {
    for (const term of condition.terms) {
      const from = bisect(size, (rank) => compareTerms(dictionary.termAt(rank), term) < 0);
      // A number and a bigint can be equal, and are then neighbours.
      let to = from;
      while (to < size && compareTerms(dictionary.termAt(to), term) === 0) to++;
      if (to > from) count += dictionary.mark(from, to, within, out);
      if (pacer.spend()) await pacer.rest();
    }
    return count;
  }
  const from = bisect(size, (rank) => isBelow(dictionary.termAt(rank), condition));
  const to = bisect(size, (rank) => !isAbove(dictionary.termAt(rank), condition));
  const matches = condition.kind === "pattern" ? condition.matches : undefined;
  if (!matches) return from < to ? dictionary.mark(from, to, within, out) : 0;
  for (let rank = from; rank < to; rank++) {
    const text = String(dictionary.termAt(rank));
    if (matches(text)) count += dictionary.mark(rank, rank + 1, within, out);
    if (pacer.spend(1 / 4 + text.length / 128)) await pacer.rest();
  }
  return count;
}
