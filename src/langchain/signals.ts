// LangChain passes a call's abort signal neither to a retriever's search nor to embeddings.
import { parseCallbackConfigArg } from "@langchain/core/callbacks/manager";
import type { BaseRetriever } from "@langchain/core/retrievers";
import { ensureConfig, type RunnableConfig } from "@langchain/core/runnables";
import { unlessAborted } from "../client/signals.js";

/** The retriever as one call sees it: the same, with that call's `signal`, which also stands for its `timeout`. */
export function withSignal<Retriever extends BaseRetriever>(retriever: Retriever, config?: RunnableConfig): Retriever {
  const { signal } = ensureConfig<RunnableConfig>(parseCallbackConfigArg(config));
  return Object.create(retriever, { signal: { value: signal } });
}

/** Stops waiting for work that cannot be stopped. */
export function untilAborted<T>(work: () => Promise<T>, signal: AbortSignal | undefined): Promise<T> {
  return signal ? unlessAborted(signal, work) : work();
}
