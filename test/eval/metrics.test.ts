import { describe, expect, it } from "vitest";
import { estimateOf } from "../../src/eval/estimate.js";
import { scoreRanking } from "../../src/eval/metrics.js";

/** A ranking, the grades, k, and the ndcg_cut, recall and recip_rank that pytrec_eval 0.5.11 gives its first k. */
const TREC_EVAL: [string, Record<string, number>, number, number[]][] = [
  ["a b c", { a: 1 }, 3, [1.0, 1.0, 1.0]],
  ["x y a", { a: 1 }, 3, [0.5, 1.0, 0.333333333]],
  ["x y z a", { a: 1 }, 3, [0.0, 0.0, 0.0]],
  ["b a c", { a: 3, b: 1, c: 2 }, 3, [0.817493514, 1.0, 1.0]],
  ["a x b", { a: 1, b: 2, c: 3, d: 2, e: 1 }, 3, [0.380093767, 0.4, 1.0]],
  ["n z a b", { n: -1, z: 0, a: 2, b: 1, c: 1 }, 10, [0.456949427, 0.666666667, 0.333333333]],
  ["a b", { a: 0, b: 0 }, 10, [0.0, 0.0, 0.0]],
  ["a", { a: 1, b: 4 }, 1, [0.25, 0.5, 1.0]],
  ["c", { a: 1, b: 1, c: 1 }, 5, [0.469278726, 0.333333333, 1.0]],
];

describe("the scores of a ranking", () => {
  it.each(TREC_EVAL)("are trec_eval's for %s under %j at %d", (ranking, grades, topK, expected) => {
    const { ndcg, recall, mrr } = scoreRanking(ranking.split(" "), new Map(Object.entries(grades)), topK);
    expect([ndcg, recall, mrr]).toEqual(expected.map((value) => expect.closeTo(value, 8)));
  });

  it("are 0 if nothing is found", () => {
    expect(scoreRanking([], new Map([["a", 1]]), 10)).toEqual({ ndcg: 0, recall: 0, mrr: 0 });
  });
});

describe("the margin of a mean", () => {
  it.each([
    [2, 4.44717],
    [3, 0.8724],
    [6, 0.33461],
    [7, 0.27965],
    [20, 0.13792],
    [300, 0.03269],
  ])("of %d values is that of SciPy's Student's t", (length, margin) => {
    expect(estimateOf(Array.from({ length }, (_, i) => ((i * 7) % 10) / 10)).margin).toBeCloseTo(margin, 3);
  });

  it("is unknown for one value", () => {
    expect(estimateOf([0.5])).toEqual({ mean: 0.5 });
  });
});
