import { Document, type DocumentInterface } from "@langchain/core/documents";
import type { EmbeddingsInterface } from "@langchain/core/embeddings";
import { BaseRetriever, type BaseRetrieverInput } from "@langchain/core/retrievers";
import type { RunnableConfig } from "@langchain/core/runnables";
import { refuse } from "../base/errors.js";
import type { QueryMode } from "../engine/operations.js";
import type { RetrieveRequest } from "../engine/rag-operations.js";
import type { Passage } from "../rag/passage.js";
import { refuseStrayCondition, type SeracFilter, toSelector } from "./filter.js";
import { type IndexFacts, IndexHandle, type IndexLocation } from "./index-handle.js";
import { fromRowMetadata } from "./metadata.js";
import { type Ranking, relevanceOf } from "./relevance.js";
import { untilAborted, withSignal } from "./signals.js";

type Retrieval = Pick<RetrieveRequest, keyof Ranking | "maxTokens" | "minRelevance" | "mmr" | "effort" | "asOf">;

export interface SeracRetrieverOptions extends BaseRetrieverInput, IndexLocation, Retrieval {
  /** Those that made the index's vectors. Without them, Serac's model embeds the question. */
  readonly embeddings?: EmbeddingsInterface;
  /** How many rows are searched for, before they are merged and packed; 10 by default. */
  readonly k?: number;
  readonly filter?: SeracFilter;
}

/** Passages for a prompt: neighbouring chunks merged, within a budget of tokens, and none if nothing is relevant. */
export class SeracRetriever extends BaseRetriever {
  lc_namespace = ["serac", "retrievers"];
  declare private readonly signal?: AbortSignal;
  private readonly index: IndexHandle;
  private readonly embeddings: EmbeddingsInterface | undefined;
  private readonly request: Omit<RetrieveRequest, "text">;

  constructor(options: SeracRetrieverOptions) {
    const { callbacks, tags, metadata, verbose } = options;
    super({ callbacks, tags, metadata, verbose });
    refuseStrayCondition(options);
    if ("topK" in options) refuse('"topK" is named "k" here, as everywhere in LangChain');
    const { k: topK, filter, mode, rerank, fusion, maxTokens, minRelevance, mmr, effort, asOf } = options;
    const retrieval = { topK, mode, rerank, fusion, maxTokens, minRelevance, mmr, effort, asOf };
    this.index = new IndexHandle(options);
    this.embeddings = options.embeddings;
    this.request = { ...this.index.name, ...toSelector(filter), ...retrieval };
  }

  static override lc_name(): string {
    return "SeracRetriever";
  }

  override invoke(question: string, config?: RunnableConfig): Promise<DocumentInterface[]> {
    return super.invoke.call(withSignal(this, config), question, config);
  }

  override async _getRelevantDocuments(text: string): Promise<DocumentInterface[]> {
    const { index, signal } = this;
    const facts = await index.facts(signal);
    const { mode = this.defaultMode(facts) } = this.request;
    const embeddings = mode === "keyword" ? undefined : this.embeddings;
    const vector = embeddings && (await untilAborted(() => embeddings.embedQuery(text), signal));
    const request = { ...this.request, mode, text, vector };
    const reply = await index.serac.retrieve(request, { signal });
    index.report(reply);
    return reply.relevant ? reply.passages.map((passage) => toDocument(passage, facts, request)) : [];
  }

  /** Chosen here, because a reply does not say which mode its scores are of. */
  private defaultMode({ status }: IndexFacts): QueryMode {
    if (status.textField === undefined) return "vector";
    return this.embeddings || status.model !== undefined ? "hybrid" : "keyword";
  }
}

/** The row's own fields come last: the `source` that a loader gave a document says more than the row's key. */
function toDocument(passage: Passage, { textField }: IndexFacts, ranking: Ranking): Document {
  const { text, metadata, number: _number, score, ...place } = passage;
  const distance = place.similarity === undefined ? undefined : 1 - place.similarity;
  const relevance = (score ?? distance) !== undefined && {
    relevanceScore: relevanceOf({ score, distance }, "cosine", ranking),
  };
  return new Document({
    id: place.keys[0],
    pageContent: text,
    metadata: { ...place, ...relevance, ...fromRowMetadata(metadata, textField) },
  });
}
