import { quote, refuse } from "../base/errors.js";
import type { Chunking } from "../ingest/documents/document.js";
import type { Embedder } from "../models/embedder.js";

const MIN_CHUNK_SIZE = 16;
const DEFAULT_CHUNK_SIZE = 256;
/** For a model whose tokens are counted as bytes. */
const DEFAULT_CHUNK_BYTES = 1024;
const DEFAULT_OVERLAP_SHARE = 1 / 8;
/** A model's window is usually quoted with the tokens that it adds itself, so a size that is over by this much is lowered. */
const ADDED_TOKENS = 8;

/** Fills in the defaults, and refuses chunks that the model would not read whole. */
export function chooseChunking(embedder: Embedder, asked: Partial<Chunking>): Chunking {
  const { model, maxTextTokens, countsBytes } = embedder;
  const unit = countsBytes ? "bytes" : "tokens";
  const { chunkSize: size = Math.min(countsBytes ? DEFAULT_CHUNK_BYTES : DEFAULT_CHUNK_SIZE, maxTextTokens) } = asked;
  if (!Number.isInteger(size) || size < MIN_CHUNK_SIZE || size > maxTextTokens + ADDED_TOKENS) {
    refuse(
      `"chunkSize" must be a whole number from ${MIN_CHUNK_SIZE} to ${maxTextTokens}, the most ${unit} that model ${quote(model)} reads, not ${size}`,
    );
  }
  const { chunkOverlap = Math.floor(size * DEFAULT_OVERLAP_SHARE) } = asked;
  if (!Number.isInteger(chunkOverlap) || chunkOverlap < 0 || chunkOverlap > size / 2) {
    refuse(`"chunkOverlap" must be a whole number from 0 to half of "chunkSize" (${size}), not ${chunkOverlap}`);
  }
  const chunkSize = Math.min(size, maxTextTokens);
  return { chunkSize, chunkOverlap: Math.min(chunkOverlap, Math.floor(chunkSize / 2)) };
}
