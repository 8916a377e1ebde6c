import type { Operations, QueryRequest } from "../../dist/engine/operations.js";
import { scoreRanking } from "../../dist/eval/metrics.js";
import type { JudgedQuery } from "../datasets/collection.js";
import { TOP_K } from "../suite.js";

/** The nDCG@10 of each query, with a grade of 1 for a relevant row. */
export async function scoreQueries(
  service: Pick<Operations, "query">,
  request: QueryRequest,
  queries: readonly JudgedQuery[],
): Promise<number[]> {
  const scores: number[] = [];
  for (const { text, relevant } of queries) {
    const { hits } = await service.query({ ...request, text, topK: TOP_K });
    const grades = new Map(Array.from(relevant, (key) => [key, 1]));
    const ranking = hits.map(({ key }) => key);
    scores.push(scoreRanking(ranking, grades, TOP_K).ndcg);
  }
  return scores;
}
