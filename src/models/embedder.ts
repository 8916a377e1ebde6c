import type { TokenizerSource } from "./token-counter.js";

/** Some models are trained to embed a question differently from the text that answers it. */
export type Purpose = "query" | "passage";

export interface Embeddings {
  /** One vector of unit length per text, in the texts' order. */
  readonly vectors: Float32Array[];
  /** How many texts outran the model's window, and were embedded by their beginning alone. */
  readonly truncated: number;
}

/** Turns texts into vectors that lie close when the texts mean the same. */
export interface Embedder {
  readonly model: string;
  readonly dimension: number;
  /** Two embedders' vectors can be compared only if this is the same. */
  readonly fingerprint: string;
  /** The most tokens, as `tokenizer` counts them, of a passage that is embedded whole. */
  readonly maxTextTokens: number;
  /** How many passages one call of a bulk load should have. */
  readonly batchTexts: number;
  /** How many such calls to keep in flight, so that the model never idles. */
  readonly parallelCalls: number;
  /** Downloads the tokenizer if need be. */
  tokenizer(): Promise<TokenizerSource>;
  embed(texts: readonly string[], purpose: Purpose): Promise<Embeddings>;
}
