import { bisect } from "../base/bisect.js";
import type { Pacer } from "../base/pacer.js";
import { addRow, type Bitmap, emptyBitmap, fullBitmap, intersect, subtract, unite } from "../vectors/bitmap.js";
import { compareTerms, type Term } from "../vectors/fields/readings.js";
import type { Segment } from "../vectors/segment/segment.js";
import type { FieldPostings } from "../vectors/segment/stored-fields.js";
import { termTestOf } from "./match-row.js";
import { type Condition, isAbove, isBelow, type Predicate, ROW_KEY, type Test } from "./predicate.js";

/** Terms in order, and the way to the rows that have them. */
interface Dictionary {
  readonly size: number;
  termAt(rank: number): Term;
  mark(fromRank: number, toRank: number, out: Bitmap): void;
}

/** Evaluates a predicate on all the rows of a segment. It is right for those that the postings cover. */
export async function matchRows(
  predicate: Predicate,
  segment: Segment,
  postingsOf: (test: Test) => FieldPostings,
  pacer: Pacer,
): Promise<Bitmap> {
  const { rowCount } = segment;
  if (pacer.spend(1 + rowCount / 8192)) await pacer.rest();
  if (predicate.kind === "not")
    return subtract(fullBitmap(rowCount), await matchRows(predicate.operand, segment, postingsOf, pacer));
  if (predicate.kind === "test") {
    const rows = emptyBitmap(rowCount);
    const dictionaries =
      predicate.field === ROW_KEY ? [keysOf(segment)] : dictionariesOf(postingsOf(predicate), predicate.scope);
    for (const dictionary of dictionaries) await markMatches(dictionary, predicate.condition, rows, pacer);
    return rows;
  }
  const combine = predicate.kind === "and" ? intersect : unite;
  let rows: Bitmap | undefined;
  for (const operand of predicate.operands) {
    const passing = await matchRows(operand, segment, postingsOf, pacer);
    rows = rows ? combine(rows, passing) : passing;
  }
  return rows ?? (predicate.kind === "and" ? fullBitmap(rowCount) : emptyBitmap(rowCount));
}

function dictionariesOf({ parts }: FieldPostings, scope: Test["scope"]): Dictionary[] {
  const dictionaries: Dictionary[] = [];
  for (const { values, elements } of parts) {
    if (scope !== "element" && values.size > 0) dictionaries.push(values);
    if (scope !== "value" && elements.size > 0) dictionaries.push(elements);
  }
  return dictionaries;
}

function keysOf({ keys }: Segment): Dictionary {
  return {
    size: keys.order.length,
    termAt: (rank) => keys.keyOf(keys.order[rank]!),
    mark: (from, to, out) => keys.order.subarray(from, to).forEach((row) => addRow(out, row)),
  };
}

async function markMatches(dictionary: Dictionary, condition: Condition, out: Bitmap, pacer: Pacer): Promise<void> {
  const { size } = dictionary;
  if (condition.kind === "in" && condition.terms.length > size) {
    // A subquery may give far more terms than the segment has.
    const meets = termTestOf(condition);
    for (let rank = 0; rank < size; rank++) {
      if (meets(dictionary.termAt(rank))) dictionary.mark(rank, rank + 1, out);
      if (pacer.spend()) await pacer.rest();
    }
    return;
  }
  if (condition.kind === "in") {
    for (const term of condition.terms) {
      const from = bisect(size, (rank) => compareTerms(dictionary.termAt(rank), term) < 0);
      // A number and a bigint can be equal, and are then neighbours.
      let to = from;
      while (to < size && compareTerms(dictionary.termAt(to), term) === 0) to++;
      if (to > from) dictionary.mark(from, to, out);
      if (pacer.spend()) await pacer.rest();
    }
    return;
  }
  const from = bisect(size, (rank) => isBelow(dictionary.termAt(rank), condition));
  const to = bisect(size, (rank) => !isAbove(dictionary.termAt(rank), condition));
  const matches = condition.kind === "pattern" ? condition.matches : undefined;
  if (!matches) return from < to ? dictionary.mark(from, to, out) : undefined;
  for (let rank = from; rank < to; rank++) {
    const text = String(dictionary.termAt(rank));
    if (matches(text)) dictionary.mark(rank, rank + 1, out);
    if (pacer.spend(1 / 4 + text.length / 128)) await pacer.rest();
  }
}
