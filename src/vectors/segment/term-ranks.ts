import { bisect } from "../../base/bisect.js";
import { pacedSort } from "../../base/paced-sort.js";
import type { Pacer } from "../../base/pacer.js";
import { compareTerms, type Term } from "../fields/readings.js";

export interface RankedTerms {
  /** Distinct, and in order. */
  readonly terms: Float64Array | Term[];
  /** For each of the given terms, its place in `terms`. */
  readonly ranks: Uint32Array;
}

export function rankTerms(given: readonly Term[], pacer: Pacer): Promise<RankedTerms> {
  return given.every((term) => typeof term === "number") ? rankNumbers(given, pacer) : rankByMap(given, pacer);
}

/** Numbers are often all distinct, and a Map of them costs several times what sorting them does. */
async function rankNumbers(given: readonly number[], pacer: Pacer): Promise<RankedTerms> {
  const sorted = new Float64Array(given).sort();
  let size = 0;
  // Adding 0 makes -0 into 0.
  for (const term of sorted) if (size === 0 || compareTerms(sorted[size - 1]!, term) !== 0) sorted[size++] = term + 0;
  const terms = sorted.slice(0, size);
  const ranks = new Uint32Array(given.length);
  await pacer.inRuns(given.length, 1 / 8, (from, to) => {
    for (let i = from; i < to; i++) {
      const term = given[i]!;
      ranks[i] = Number.isNaN(term) ? size - 1 : bisect(size, (rank) => terms[rank]! < term);
    }
  });
  return { terms, ranks };
}

async function rankByMap(given: readonly Term[], pacer: Pacer): Promise<RankedTerms> {
  const codeOf = new Map<Term, number>();
  const codes = new Uint32Array(given.length);
  await pacer.inRuns(given.length, 1 / 8, (from, to) => {
    for (let i = from; i < to; i++) {
      let code = codeOf.get(given[i]!);
      if (code === undefined) codeOf.set(given[i]!, (code = codeOf.size));
      codes[i] = code;
    }
  });
  const distinct = [...codeOf.keys()];
  const order = await pacedSort([...codeOf.values()], (a, b) => compareTerms(distinct[a]!, distinct[b]!), pacer);
  const rankOf = new Uint32Array(order.length);
  order.forEach((code, rank) => (rankOf[code] = rank));
  for (let i = 0; i < codes.length; i++) codes[i] = rankOf[codes[i]!]!;
  return { terms: order.map((code) => distinct[code]!), ranks: codes };
}
