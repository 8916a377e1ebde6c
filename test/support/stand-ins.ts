// A model and an extractor that run on the test's own thread, for tests of what lies between them.
import { createHash } from "node:crypto";
import { refuse } from "../../src/base/errors.js";
import type { ModelSource } from "../../src/engine/embedding.js";
import type { DocumentExtractor } from "../../src/ingest/chunks/chunk-maker.js";
import type { Embedder } from "../../src/models/embedder.js";

export function standInVector(model: string, dimension: number, text: string) {
  const digest = createHash("sha256").update(`${model} ${text}`).digest();
  return Float32Array.from({ length: dimension }, (_, i) => digest[i] - 127.5);
}

export class StandInEmbedder implements Embedder {
  fingerprint: string;
  readonly maxTextTokens = 254;
  batchTexts = 4;
  parallelCalls = 2;
  /** The passages of each call that succeeded. */
  readonly calls: string[][] = [];
  /** The call waits for it, and fails if it throws. */
  before: (texts: readonly string[]) => unknown = () => {};

  constructor(
    readonly model: string,
    readonly dimension: number,
  ) {
    this.fingerprint = model;
  }

  async tokenizer() {
    return { kind: "bytes" } as const;
  }

  async embed(texts: readonly string[], purpose: string) {
    await this.before(texts);
    if (purpose === "passage") this.calls.push([...texts]);
    return { vectors: texts.map((text) => standInVector(this.model, this.dimension, text)), truncated: 0 };
  }
}

export function standInModels(...embedders: Embedder[]): ModelSource {
  return {
    embedder: (name) => embedders.find(({ model }) => model === name) ?? refuse(`there is no model named "${name}"`),
    reranker: () => refuse("there is no reranker"),
    chat: undefined,
    minRelevance: () => 0,
    async close() {},
  };
}

/** Each line is a chunk, cut at `chunkSize` characters. */
export function lineChunks(text: string, chunkSize: number) {
  return Array.from(text.matchAll(new RegExp(`.{1,${chunkSize}}`, "g")), ({ 0: text, index: start }) => ({
    text,
    start,
    end: start + text.length,
    tokens: text.length,
  }));
}

/** A text that begins with "damaged" fails. */
export const lineExtractor: DocumentExtractor = {
  async extract({ read, chunkSize }) {
    const parts = [];
    for await (const part of read()) parts.push(part);
    const text = Buffer.concat(parts).toString();
    if (text.trim() === "") return { state: "skipped", reason: "empty" };
    if (text.startsWith("damaged")) return { state: "failed", reason: "damaged" };
    const contentHash = createHash("sha256").update(text).digest("hex");
    return { state: "extracted", format: "text", contentHash, chunks: lineChunks(text, chunkSize) };
  },
  async close() {},
};
