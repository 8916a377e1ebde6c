// Serac's distances and scores as LangChain's relevance: from 0 to 1, and the higher the better. Each mapping keeps the
// order, and looks at no other hit, so that a threshold means the same for every query where the measure itself does.
import type { QueryHit, QueryRequest } from "../engine/operations.js";
import type { Metric } from "../kernels/metric.js";

export type Ranking = Pick<QueryRequest, "mode" | "rerank" | "fusion">;

/** Reciprocal rank fusion gives this to a row that is first on both sides. */
const BEST_SUM_OF_RANKS = 2 / 61;

const OF_DISTANCE: Record<Metric, (distance: number) => number> = {
  cosine: (distance) => 1 - distance / 2,
  euclidean: (square) => 1 / (1 + square),
  // A logistic curve would round all products past 37 to 1.
  dot: (negated) => (1 - negated / (1 + Math.abs(negated))) / 2,
};

function ofScore(score: number, { mode, rerank, fusion }: Ranking): number {
  if (rerank) return score;
  if (mode === "keyword") return score / (1 + score);
  return fusion?.method === "ranks" ? score / BEST_SUM_OF_RANKS : score;
}

/** A hit that has no score was ordered by its distance. */
export function relevanceOf(hit: Pick<QueryHit, "distance" | "score">, metric: Metric, ranking: Ranking): number {
  const { score, distance = NaN } = hit;
  // Rounding can carry a value just past an end.
  return Math.min(1, Math.max(0, score === undefined ? OF_DISTANCE[metric](distance) : ofScore(score, ranking)));
}
