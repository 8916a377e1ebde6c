import type { Clause, TextQuery } from "./query-terms.js";
import type { Term } from "./term.js";

/** A row that holds a clause gains `flat + scaled * s`, where s, between 0 and 1, is BM25's saturated frequency. */
export interface Weight {
  flat: number;
  scaled: number;
}

// How the most that an identifier can score is shared out. A row that holds it whole gets more than FLAT_SHARE however
// long it is, and one that does not gets less than PARTS_SHARE however often it repeats the parts.
const FLAT_SHARE = 1 / 2;
const PARTS_SHARE = 1 / 3;
const SCALED_SHARE = 1 - FLAT_SHARE - PARTS_SHARE;

const MIN_FEW_ROWS = 3;
const FEW_ROWS_SHARE = 1 / 1000;
/** About four rare words. In a long text a code is one detail of many. */
const MAX_NAMING_BONUS = 30;

/**
 * The weights by clause id, in an order that depends on the query alone. A plain word weighs its inverse document
 * frequency. `frequencies` counts the documents that hold each clause.
 */
export function weighClauses(
  { clauses, codes }: TextQuery,
  frequencies: ReadonlyMap<Term, number>,
  documentCount: number,
): Map<Term, Weight> {
  const weights = new Map<Term, Weight>();

  function rarity({ id }: Clause): number {
    const frequency = frequencies.get(id) ?? 0;
    return frequency === 0 ? 0 : Math.log(1 + (documentCount - frequency + 0.5) / (frequency + 0.5));
  }

  /** The most that these can score. An identifier is worth its parts together, or its own rarity if that is more. */
  function worth(some: readonly Clause[]): number {
    return some.reduce((sum, clause) => sum + clause.boost * Math.max(rarity(clause), worth(clause.parts)), 0);
  }

  function share(clause: Clause, scale: number): void {
    const most = scale * worth([clause]);
    const partsWorth = worth(clause.parts);
    const isHeld = rarity(clause) > 0;
    if (isHeld) {
      const weight = weights.get(clause.id) ?? { flat: 0, scaled: 0 };
      weights.set(clause.id, weight);
      weight.flat += partsWorth > 0 ? most * FLAT_SHARE : 0;
      weight.scaled += partsWorth > 0 ? most * SCALED_SHARE : most;
    }
    if (partsWorth === 0) return;
    // If no row holds the whole, its parts are ordinary words.
    for (const part of clause.parts) share(part, (most * (isHeld ? PARTS_SHARE : 1)) / partsWorth);
  }

  for (const clause of clauses) share(clause, 1);

  // A code that few rows hold names those rows, so it outweighs the words around it.
  const fewRows = Math.max(MIN_FEW_ROWS, documentCount * FEW_ROWS_SHARE);
  const naming = new Set(
    clauses.map(({ id }) => id).filter((id) => codes.has(id) && weights.has(id) && frequencies.get(id)! <= fewRows),
  );
  const bonus = Math.min(worth(clauses.filter(({ id }) => !naming.has(id))), MAX_NAMING_BONUS);
  for (const id of naming) weights.get(id)!.flat += bonus;
  return weights;
}
