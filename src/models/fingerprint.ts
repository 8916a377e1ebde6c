import { createHash } from "node:crypto";
import type { Prefixes } from "./embedder.js";

/** All that decides which vector a text gets, as long as the model reads it whole. */
export interface VectorSpace {
  /** The digests of the tokenizer and the weights, or a remote model's name. */
  readonly identity: readonly string[];
  readonly pooling: string;
  readonly prefixes: Prefixes;
  readonly dimension: number;
}

/** Indexes store this, so the recipe must never change. */
export function fingerprintOf({ identity, pooling, prefixes, dimension }: VectorSpace): string {
  const recipe = JSON.stringify([identity, pooling, prefixes.query, prefixes.passage, dimension]);
  return createHash("sha256").update(recipe).digest("hex").slice(0, 32);
}
