// What Serac's own API can do for retrieval-augmented generation, as plain values.
import type { ErrorCode } from "../base/errors.js";
import type { Citation, Passage } from "../rag/passage.js";
import type { IndexName } from "../vectors/root.js";
import type { Metadata } from "../vectors/row.js";
import type { QueryRequest, ReadReply, ReadRequest } from "./operations.js";

export const DEFAULT_MAX_TOKENS = 2000;

type SearchOptions = Pick<QueryRequest, "vector" | "mode" | "select" | "effort" | "fusion" | "rerank" | "mmr">;

export interface RetrieveRequest extends ReadRequest, SearchOptions {
  /** The question. */
  readonly text: string;
  /** How many rows are searched for, before they are merged and packed; 10 by default. */
  readonly topK?: number;
  /** The budget for the passages' texts; 2,000 by default. */
  readonly maxTokens?: number;
  /**
   * Unless some row reaches it, nothing is relevant. It is a score of the reranker with `rerank`, and a cosine without.
   * The default depends on the model, and 0 takes all for relevant.
   */
  readonly minRelevance?: number;
}

export interface Relevance {
  readonly judgedBy: "reranker" | "similarity";
  /** That of the best row. */
  readonly best: number;
  readonly needed: number;
}

export interface RetrieveReply extends ReadReply {
  readonly passages: readonly Passage[];
  /** Of all the passages. */
  readonly tokens: number;
  /** False if no row is near enough, and no passage has all the question's words. The nearest are still returned. */
  readonly relevant: boolean;
  /** Absent if there was nothing to judge by, as in a keyword search. */
  readonly relevance?: Relevance;
}

export interface Turn {
  readonly role: "user" | "assistant";
  readonly content: string;
}

export interface AnswerRequest extends RetrieveRequest {
  /** The conversation before the question, oldest first. */
  readonly history?: readonly Turn[];
  /** Added to what the chat model is told: a tone, a language, a length. */
  readonly instructions?: string;
  readonly maxAnswerTokens?: number;
  readonly temperature?: number;
}

/** How an answer ended. */
export interface Conclusion {
  readonly outcome: "answered" | "nothing_relevant" | "no_model" | "failed";
  /** What the chat model wrote; after a failure, as far as it got. Empty if it was not asked. */
  readonly answer: string;
  readonly citations: readonly Citation[];
  /** For every outcome but "answered": why, in words for a person. */
  readonly message?: string;
  /** Present if the outcome is "failed". */
  readonly error?: { readonly code: ErrorCode; readonly message: string };
  /** The chat model, as its endpoint names it. */
  readonly model?: string;
  /** As the chat endpoint counted, if it did. */
  readonly usage?: { readonly promptTokens: number; readonly answerTokens: number };
  readonly warnings?: readonly string[];
}

/** Its `warnings` are those of the retrieval and of the answer. */
export interface AnswerReply extends RetrieveReply, Conclusion {}

/** First the passages, then any number of pieces of text, then the end. The pieces make up its `answer`. */
export type AnswerEvent =
  | ({ readonly type: "passages" } & RetrieveReply)
  | { readonly type: "text"; readonly text: string }
  | ({ readonly type: "done" } & Conclusion);

export interface SourceRequest extends IndexName, Pick<ReadRequest, "asOf" | "where" | "params" | "filter"> {
  /** A passage's `source`: a document's name, or a row's key. */
  readonly source: string;
  /** Needed only if documents of two origins have that name. */
  readonly origin?: string;
  /** Where to begin, in the units of a passage's offsets; 0 by default. */
  readonly startOffset?: number;
  /** 20,000 by default. */
  readonly maxCharacters?: number;
}

/** A document's extracted text, put together from its chunks. What lay between two chunks is blank, at its own length. */
export interface SourceReply {
  readonly source: string;
  readonly origin?: string;
  readonly version?: string;
  readonly title?: string;
  readonly text: string;
  readonly startOffset: number;
  readonly endOffset: number;
  /** If so, ask again from `endOffset`. */
  readonly hasMore: boolean;
  /** The other fields of its first row here. */
  readonly metadata: Metadata;
}

export interface CallOptions {
  /** Gives up the call. A write may have been applied all the same. */
  readonly signal?: AbortSignal;
}

export interface RagOperations {
  /** Finds the passages that answer a question, ready for a prompt. */
  retrieve(request: RetrieveRequest): Promise<RetrieveReply>;
  /** Retrieves, and has the chat model answer. A failure of the chat model is an outcome, and not a rejection. */
  answer(request: AnswerRequest, options?: CallOptions): Promise<AnswerReply>;
  /** As `answer`, while it is written. A bad request fails before the first event. Leaving the loop stops the model. */
  streamAnswer(request: AnswerRequest, options?: CallOptions): AsyncIterable<AnswerEvent>;
  /** The text around a passage, or all of it. */
  readSource(request: SourceRequest): Promise<SourceReply>;
}
