import type { CallbackManagerForRetrieverRun } from "@langchain/core/callbacks/manager";
import type { DocumentInterface } from "@langchain/core/documents";
import type { RunnableConfig } from "@langchain/core/runnables";
import { VectorStoreRetriever } from "@langchain/core/vectorstores";
import { withSignal } from "./signals.js";
import type { SeracVectorStore } from "./vector-store.js";

/** What `asRetriever` gives: LangChain's own retriever, but one that hands a call's signal to the store. */
export class StoreRetriever<Store extends SeracVectorStore> extends VectorStoreRetriever<Store> {
  declare private readonly signal?: AbortSignal;

  override invoke(query: string, config?: RunnableConfig): Promise<DocumentInterface[]> {
    return super.invoke.call(withSignal(this, config), query, config);
  }

  override _getRelevantDocuments(query: string, run?: CallbackManagerForRetrieverRun): Promise<DocumentInterface[]> {
    const { vectorStore, k, filter, signal } = this;
    const callbacks = run?.getChild("vectorstore");
    return this.searchType === "mmr"
      ? vectorStore.maxMarginalRelevanceSearch(query, { k, filter, ...this.searchKwargs }, callbacks, { signal })
      : vectorStore.similaritySearch(query, k, filter, callbacks, { signal });
  }
}
