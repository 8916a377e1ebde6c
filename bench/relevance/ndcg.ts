import type { Operations, QueryRequest } from "../../dist/engine/operations.js";
import type { JudgedQuery } from "../datasets/collection.js";
import { TOP_K } from "../suite.js";

/** The nDCG@10 of each query, with a gain of 1 for a relevant row, as trec_eval has it. */
export async function scoreQueries(
  service: Pick<Operations, "query">,
  request: QueryRequest,
  queries: readonly JudgedQuery[],
): Promise<number[]> {
  const discounted = (gains: readonly boolean[]): number =>
    gains.reduce((sum, isRelevant, rank) => sum + (isRelevant ? 1 / Math.log2(rank + 2) : 0), 0);
  const scores: number[] = [];
  for (const { text, relevant } of queries) {
    const { hits } = await service.query({ ...request, text, topK: TOP_K });
    const ideal = Array.from({ length: Math.min(TOP_K, relevant.size) }, () => true);
    scores.push(discounted(hits.map(({ key }) => relevant.has(key))) / discounted(ideal));
  }
  return scores;
}
