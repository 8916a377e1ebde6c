import type { RerankerSpec } from "./catalog.js";
import type { LocalModel } from "./local-model.js";
import type { RerankRequest } from "./protocol.js";
import type { Reranker } from "./reranker.js";

export function localReranker({ name }: RerankerSpec, model: LocalModel): Reranker {
  return {
    model: name,
    async rerank(query, passages) {
      const { values, truncated } = await model.run<RerankRequest, number>({
        // Someone is waiting for every reranking, so none counts as bulk work.
        purpose: "query",
        texts: passages,
        lead: query,
        request: (texts, lead) => ({ kind: "rerank", query: lead, texts }),
        valueAt: (result, row) => result.scores[row]!,
      });
      return { scores: values, truncated };
    },
  };
}
