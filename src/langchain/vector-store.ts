import type { Callbacks } from "@langchain/core/callbacks/manager";
import { Document, type DocumentInterface } from "@langchain/core/documents";
import type { EmbeddingsInterface } from "@langchain/core/embeddings";
import {
  type MaxMarginalRelevanceSearchOptions,
  VectorStore,
  type VectorStoreRetriever,
  type VectorStoreRetrieverInput,
} from "@langchain/core/vectorstores";
import { quote, refuse } from "../base/errors.js";
import type { QueryHit, QueryRequest } from "../engine/operations.js";
import type { CallOptions } from "../engine/rag-operations.js";
import { addDocuments, type AddOptions } from "./add-documents.js";
import { batchesOf } from "./batches.js";
import { refuseStrayCondition, type SeracFilter, toSelector } from "./filter.js";
import { type IndexFacts, IndexHandle, type IndexLocation, type IndexSettings } from "./index-handle.js";
import { fromRowMetadata } from "./metadata.js";
import { type Ranking, relevanceOf } from "./relevance.js";
import { untilAborted } from "./signals.js";
import { StoreRetriever } from "./store-retriever.js";

/** `mode` is "vector" by default. */
export interface SeracVectorStoreOptions extends IndexLocation, IndexSettings, Ranking, Pick<QueryRequest, "effort"> {}

interface DeleteOptions extends CallOptions {
  readonly ids?: readonly string[];
  readonly filter?: SeracFilter;
}

type Search = Omit<QueryRequest, "bucket" | "index">;
type Scored = [DocumentInterface, number][];

const DEFAULT_K = 4;
const DEFAULT_FETCH_K = 20;

/** LangChain requires that a store has `embeddings`, and Serac's model embeds only what it stores or searches for. */
const SERVER_EMBEDDINGS: EmbeddingsInterface = { embedDocuments: refuseToEmbed, embedQuery: refuseToEmbed };

async function refuseToEmbed(): Promise<never> {
  refuse("this store has no embeddings of its own, since Serac embeds for it; give its constructor some");
}

/** A Serac index as a LangChain vector store. Its scores run from 0 to 1, and higher is better. */
export class SeracVectorStore extends VectorStore {
  private readonly index: IndexHandle;
  private readonly searchOptions: Pick<Search, keyof Ranking | "effort">;

  /** With `undefined` for the embeddings, Serac's model embeds. The first write makes the index if it is missing. */
  constructor(embeddings: EmbeddingsInterface | undefined, options: SeracVectorStoreOptions) {
    super(embeddings ?? SERVER_EMBEDDINGS, {});
    if (!options) refuse("give the embeddings, or undefined for Serac's own, and then { serac, bucket, index }");
    if ("filter" in options || "where" in options) refuse("a store has no filter; give it to a search or a retriever");
    const { model, metric, textField, language, schema, mode = "vector", rerank, fusion, effort } = options;
    this.index = new IndexHandle(options, { model, metric, textField, language, schema });
    this.searchOptions = { mode, rerank, fusion, effort };
  }

  static override async fromDocuments(
    documents: DocumentInterface[],
    embeddings: EmbeddingsInterface | undefined,
    options: SeracVectorStoreOptions & AddOptions,
  ): Promise<SeracVectorStore> {
    const store = new this(embeddings, options);
    await store.addDocuments(documents, options);
    return store;
  }

  /** `metadatas` is one object for each text, or one for all. */
  static override async fromTexts(
    texts: string[],
    metadatas: object[] | object,
    embeddings: EmbeddingsInterface | undefined,
    options: SeracVectorStoreOptions & AddOptions,
  ): Promise<SeracVectorStore> {
    if (Array.isArray(metadatas) && metadatas.length > 0 && metadatas.length !== texts.length)
      refuse(`there are ${metadatas.length} objects of metadata for ${texts.length} texts`);
    const documents = texts.map(
      (pageContent, at) =>
        new Document({ pageContent, metadata: Array.isArray(metadatas) ? metadatas[at] : metadatas }),
    );
    return this.fromDocuments(documents, embeddings, options);
  }

  /** Rejects if the index is missing, where the constructor would give an empty store. */
  static async fromExistingIndex(
    embeddings: EmbeddingsInterface | undefined,
    options: SeracVectorStoreOptions,
  ): Promise<SeracVectorStore> {
    const store = new this(embeddings, options);
    await store.index.facts();
    return store;
  }

  _vectorstoreType(): string {
    return "serac";
  }

  /** A document replaces the one that has its id. Returns the ids. */
  addDocuments(documents: DocumentInterface[], options?: AddOptions): Promise<string[]> {
    return addDocuments(this.index, documents, { embeddings: this.ownEmbeddings }, options);
  }

  addVectors(vectors: number[][], documents: DocumentInterface[], options?: AddOptions): Promise<string[]> {
    return addDocuments(this.index, documents, { vectors }, options);
  }

  /** Deletes the documents that have one of the `ids` and pass the `filter`. One of the two is needed. */
  override async delete(options: DeleteOptions = {}): Promise<void> {
    refuseStrayCondition(options);
    const { ids, filter, signal, ...others } = options;
    // Were it meant to narrow the delete, as "id" or "keys" would be, more would go without it.
    for (const name of Object.keys(others)) refuse(`delete takes "ids" and "filter", and no ${quote(name)}`);
    const { index } = this;
    const selector = toSelector(filter);
    if (!Array.isArray(ids) && (ids !== undefined || Object.keys(selector).length === 0))
      refuse('delete needs an array of "ids", or a "filter"; { filter: "true" } deletes every document');
    await index.ifPresent(async () => {
      for (const keys of ids ? batchesOf(ids) : [undefined])
        index.report(await index.serac.delete({ ...index.name, ...selector, keys }, { signal }));
    }, signal);
  }

  /** In the order of the ids, less those that no document has. */
  async getByIds(ids: readonly string[], { signal }: CallOptions = {}): Promise<DocumentInterface[]> {
    const { serac, name } = this.index;
    const found = new Map<string, DocumentInterface>();
    await this.index.ifPresent(async (facts) => {
      for (const keys of batchesOf(new Set(ids))) {
        const listing = { ...name, where: "_key IN :keys", params: { keys }, topK: keys.length };
        for await (const hit of serac.paginate("query", listing, { signal }))
          found.set(hit.key, toDocument(hit, facts));
      }
    }, signal);
    return ids.flatMap((id) => found.get(id) ?? []);
  }

  override async similaritySearch(
    query: string,
    k = DEFAULT_K,
    filter?: SeracFilter,
    callbacks?: Callbacks,
    options?: CallOptions,
  ): Promise<DocumentInterface[]> {
    const scored = await this.similaritySearchWithScore(query, k, filter, callbacks, options);
    return scored.map(([document]) => document);
  }

  override async similaritySearchWithScore(
    query: string,
    k = DEFAULT_K,
    filter?: SeracFilter,
    _callbacks?: Callbacks,
    { signal }: CallOptions = {},
  ): Promise<Scored> {
    return this.searchText(query, { ...toSelector(filter), topK: k }, signal);
  }

  /** By the vector alone, whatever the store's mode. */
  async similaritySearchVectorWithScore(
    vector: number[],
    k: number,
    filter?: SeracFilter,
    { signal }: CallOptions = {},
  ): Promise<Scored> {
    return this.search({ ...toSelector(filter), vector, topK: k, effort: this.searchOptions.effort }, signal);
  }

  override async maxMarginalRelevanceSearch(
    query: string,
    options: Partial<MaxMarginalRelevanceSearchOptions<SeracFilter>> = {},
    _callbacks?: Callbacks,
    { signal }: CallOptions = {},
  ): Promise<DocumentInterface[]> {
    refuseStrayCondition(options);
    const { k = DEFAULT_K, fetchK = DEFAULT_FETCH_K, lambda, filter } = options;
    const search = { ...toSelector(filter), topK: k, mmr: { lambda, candidates: fetchK } };
    return (await this.searchText(query, search, signal)).map(([document]) => document);
  }

  override asRetriever(
    kOrFields?: number | Partial<VectorStoreRetrieverInput<this>>,
    filter?: SeracFilter,
    callbacks?: Callbacks,
    tags?: string[],
    metadata?: Record<string, unknown>,
    verbose?: boolean,
  ): VectorStoreRetriever<this> {
    const fields = typeof kOrFields === "object" ? kOrFields : { k: kOrFields };
    const given = { filter, callbacks, tags, metadata, verbose, ...fields };
    refuseStrayCondition(given);
    return new StoreRetriever({ ...given, vectorStore: this, tags: [...(given.tags ?? []), this._vectorstoreType()] });
  }

  private get ownEmbeddings(): EmbeddingsInterface | undefined {
    return this.embeddings === SERVER_EMBEDDINGS ? undefined : this.embeddings;
  }

  private async searchText(query: string, search: Search, signal?: AbortSignal): Promise<Scored> {
    const { mode, rerank } = this.searchOptions;
    const embeddings = mode === "keyword" ? undefined : this.ownEmbeddings;
    const vector = embeddings && (await untilAborted(() => embeddings.embedQuery(query), signal));
    const text = vector && mode === "vector" && !rerank ? undefined : query;
    return this.search({ ...search, ...this.searchOptions, text, vector }, signal);
  }

  private async search(search: Search, signal?: AbortSignal): Promise<Scored> {
    const { index } = this;
    const scored = await index.ifPresent(async (facts): Promise<Scored> => {
      const reply = await index.serac.query({ ...index.name, ...search }, { signal });
      index.report(reply);
      return reply.hits.map((hit) => [toDocument(hit, facts), relevanceOf(hit, facts.metric, search)]);
    }, signal);
    return scored ?? [];
  }
}

function toDocument({ key, metadata }: QueryHit, { textField }: IndexFacts): Document {
  const text = metadata[textField];
  const pageContent = typeof text === "string" ? text : "";
  return new Document({ id: key, pageContent, metadata: fromRowMetadata(metadata, textField) });
}
