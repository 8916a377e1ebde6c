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
  embed(texts: readonly string[], purpose: Purpose): Promise<Embeddings>;
}
