import type { TokenizerSource } from "./token-counter.js";

/** Some models are trained to embed a question differently from the text that answers it. */
export type Purpose = "query" | "passage";

/** What a model reads before a text of each purpose. */
export type Prefixes = Readonly<Record<Purpose, string>>;

/** How the states of a text's tokens become one vector: their mean, or the opening token's alone. */
export type Pooling = "mean" | "cls";

/** What is known of an embedding model before it runs, wherever it runs. */
export interface EmbedderTraits extends Pick<Embedder, "dimension" | "fingerprint" | "maxTextTokens"> {
  readonly name: string;
  readonly prefixes: Prefixes;
}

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
  /** Its tokenizer is unknown, so each byte counts as a token. */
  readonly countsBytes?: boolean;
  /** How many passages one call of a bulk load should have. */
  readonly batchTexts: number;
  /** How many such calls to keep in flight, so that the model never idles. */
  readonly parallelCalls: number;
  /** Downloads the tokenizer if need be. */
  tokenizer(): Promise<TokenizerSource>;
  /** Fails as "invalid" only if the model will never accept one of these texts. */
  embed(texts: readonly string[], purpose: Purpose): Promise<Embeddings>;
}
