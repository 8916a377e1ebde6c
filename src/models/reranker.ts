export interface Reranking {
  /** One score per passage, in the passages' order, from 0 to 1. Higher is better. */
  readonly scores: number[];
  /** How many passages, together with the query, outran the model's window and were scored by their beginnings. */
  readonly truncated: number;
}

/** Reads a query together with each passage, which judges relevance better than vectors do, and costs far more. */
export interface Reranker {
  readonly model: string;
  rerank(query: string, passages: readonly string[]): Promise<Reranking>;
}
