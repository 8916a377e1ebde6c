import { Pacer } from "../base/pacer.js";
import type { ArenaPool } from "../kernels/arena-pool.js";
import { METRIC_CODES } from "../kernels/metric.js";
import type { IndexView } from "../vectors/index-view.js";
import { batchesAt } from "../vectors/read-rows.js";
import type { Candidate } from "./candidate.js";

export interface Diversity {
  /** 1 is relevance alone, and 0 diversity alone. */
  readonly lambda: number;
  readonly candidates: number;
}

/**
 * Maximal marginal relevance (Carbonell and Goldstein, SIGIR 1998): each next hit is the candidate that best combines
 * nearness to the query with distance from the hits before it. Candidates that are ranked by distance are compared in
 * the index's metric; those that have scores, by their share of the best score and by cosine.
 */
export async function diversify(
  view: IndexView,
  arenas: ArenaPool,
  candidates: readonly Candidate[],
  { lambda, count }: { lambda: number; count: number },
): Promise<Candidate[]> {
  const { dimension, metric } = view.root.definition;
  const bestScore = candidates[0]?.score;
  const relevance = candidates.map(({ score, distance }) =>
    score === undefined ? -distance! : score / (bestScore || 1),
  );
  const metricCode = METRIC_CODES[bestScore === undefined ? metric : "cosine"];
  const block = arenas.allocate(candidates.length * dimension * 4);
  const { arena } = block;
  const addressOf = (at: number): number => block.address + at * dimension * 4;
  try {
    let filled = 0;
    for await (const rows of batchesAt(
      view,
      candidates.map(({ location }) => location),
      { vector: true },
    ))
      for (const { vector } of rows) arena.f32.set(vector!, addressOf(filled++) / 4);

    const pacer = new Pacer(view.deadline);
    const gaps = new Map(candidates.map((_, at) => [at, Infinity]));
    const picked: Candidate[] = [];
    for (let next = 0; gaps.delete(next) && picked.push(candidates[next]!) < count;) {
      const last = addressOf(next);
      let bestValue = -Infinity;
      for (const [at, before] of gaps) {
        // A zero vector has no cosine.
        const gap = Math.min(before, arena.kernels.distance(metricCode, last, addressOf(at), dimension) || 0);
        gaps.set(at, gap);
        const value = lambda * relevance[at]! + (1 - lambda) * gap;
        if (value > bestValue) [next, bestValue] = [at, value];
      }
      if (pacer.spend((gaps.size * dimension) / 2048)) await pacer.rest();
    }
    return picked;
  } finally {
    arenas.free(block);
  }
}
