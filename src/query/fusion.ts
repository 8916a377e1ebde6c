import { byScore, type Candidate } from "./candidate.js";

/** How a hybrid query makes one ranking of two. */
export interface Fusion {
  /** "scores", the default, adds standardized scores; "ranks" is reciprocal rank fusion. */
  readonly method?: "scores" | "ranks";
  /** From 0 to 1; the keywords get the rest. By default they count the same. */
  readonly vectorWeight?: number;
}

/** The constant of Cormack, Clarke and Büttcher (SIGIR 2009). */
const RANK_OFFSET = 60;

/** Both lists are best first, and `union` holds each of their rows once, with its distance and its keyword scores. */
export function fuse(
  union: readonly Candidate[],
  lists: { readonly vector: readonly Candidate[]; readonly keyword: readonly Candidate[] },
  { method = "scores", vectorWeight = 0.5 }: Fusion = {},
): Candidate[] {
  const weights = [vectorWeight, 1 - vectorWeight];
  const scores =
    method === "ranks"
      ? sumRanks(union, [lists.vector, lists.keyword], weights)
      : sumScores(
          [union.map(({ distance }) => -distance!), union.map((each) => each.keywordScores!.reduce((a, b) => a + b))],
          weights,
        );
  return union.map((candidate, i) => ({ ...candidate, score: scores[i]! })).sort(byScore);
}

function sumRanks(union: readonly Candidate[], lists: readonly (readonly Candidate[])[], weights: number[]): number[] {
  const sums = new Map<string, number>();
  lists.forEach((list, side) => {
    // Equal weights give the plain sum of reciprocal ranks.
    const weight = 2 * weights[side]!;
    list.forEach(({ location: { key } }, i) => sums.set(key, (sums.get(key) ?? 0) + weight / (RANK_OFFSET + i + 1)));
  });
  return union.map(({ location }) => sums.get(location.key)!);
}

/**
 * Each side counts in its own standard deviations, so the one that sets a few rows far apart from the rest prevails:
 * the keywords for an error code, the vectors for a paraphrase. A row that is best on both sides gets 1.
 */
function sumScores(sides: readonly number[][], weights: number[]): number[] {
  const sums = sides[0]!.map(() => 0);
  let best = 0;
  sides.forEach((values, side) => {
    const mean = values.reduce((sum, value) => sum + value, 0) / values.length;
    const deviation = Math.sqrt(values.reduce((sum, value) => sum + (value - mean) ** 2, 0) / values.length);
    const least = values.reduce((a, b) => Math.min(a, b), Infinity);
    const most = values.reduce((a, b) => Math.max(a, b), -Infinity);
    if (!(most > least && deviation > 0)) return;
    const factor = weights[side]! / deviation;
    values.forEach((value, i) => (sums[i]! += (value - least) * factor));
    best += (most - least) * factor;
  });
  return sums.map((sum) => (best > 0 ? sum / best : 1));
}
