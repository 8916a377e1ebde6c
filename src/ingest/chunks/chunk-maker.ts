import pLimit from "p-limit";
import { KIB, MIB } from "../../base/bytes.js";
import type { Clock } from "../../base/clock.js";
import { stringifyJson } from "../../base/json.js";
import type { Embedder } from "../../models/embedder.js";
import { valueOf } from "../../vectors/columns.js";
import type { Chunking, Extraction, ExtractRequest, Unindexed } from "../documents/document.js";
import {
  chunkingOf,
  chunkKeyPrefix,
  type ChunkRow,
  describeChunks,
  fieldOf,
  relabel,
  type SourceDocument,
} from "./chunk-rows.js";
import { EmbedQueue } from "./embed-queue.js";

export interface DocumentExtractor {
  extract(request: ExtractRequest): Promise<Extraction>;
  close(): Promise<void>;
}

export interface MakeRequest extends Chunking {
  readonly document: SourceDocument;
  readonly textField: string;
  /** Not called if nothing has to be embedded anew, so that a retag needs no model. */
  embedder(): Embedder;
  /** The document's chunks in the index. */
  readonly stored: readonly ChunkRow[];
  /** More chunks whose vectors the same model made. */
  readonly donors?: readonly ChunkRow[];
  readonly signal?: AbortSignal;
}

export type Made = { readonly state: "indexed"; readonly rows: ChunkRow[]; readonly embedded: number } | Unindexed;

/** The chunks of documents wait in RAM for the model, so only so many documents may be under way. */
const SMALL_BYTES = 256 * KIB;
const SMALL_AT_ONCE = 96;
const LARGE_AT_ONCE = 4;
/** A document's rows go into one log entry. */
const MAX_ROWS_BYTES = 256 * MIB;

/** Turns documents into rows, and embeds only the chunks whose text is new. */
export class ChunkMaker {
  private readonly queues = new WeakMap<Embedder, EmbedQueue>();
  private readonly small = pLimit(SMALL_AT_ONCE);
  private readonly large = pLimit(LARGE_AT_ONCE);

  constructor(
    private readonly extractor: DocumentExtractor,
    private readonly clock: Clock,
  ) {}

  async make(request: MakeRequest): Promise<Made> {
    const { document, stored, textField } = request;
    const rows = fieldOf(stored[0], "chunking") === chunkingOf(request) && relabel(stored, document, textField);
    if (rows) return { state: "indexed", rows, embedded: 0 };
    return (document.size <= SMALL_BYTES ? this.small : this.large)(() => this.makeAnew(request));
  }

  private async makeAnew(request: MakeRequest): Promise<Made> {
    const { document, textField, chunkSize, chunkOverlap, stored, donors = [], signal } = request;
    signal?.throwIfAborted();
    const embedder = request.embedder();
    const { source: name, size, contentType, contentEncoding } = document;
    const tokenizer = await embedder.tokenizer();
    const read = (): AsyncIterable<Uint8Array> => document.read();
    const wanted = { name, size, contentType, contentEncoding, read, tokenizer, chunkSize, chunkOverlap };
    const extracted = await this.extractor.extract(wanted);
    if (extracted.state !== "extracted") return extracted;

    const provenance = { chunkSize, chunkOverlap, textField, model: embedder.model, indexedAtMs: this.clock.now() };
    const described = describeChunks(document, extracted, provenance);
    const texts = extracted.chunks.map(({ text }) => text);
    const bytesPerRow = embedder.dimension * 4 + stringifyJson({ ...described[0], [textField]: "" }).length;
    if (texts.reduce((sum, text) => sum + bytesPerRow + Buffer.byteLength(text), 0) > MAX_ROWS_BYTES) {
      const reason = `too large: its ${texts.length} chunks and their vectors would take more than ${MAX_ROWS_BYTES / MIB} MiB`;
      return { state: "skipped", reason };
    }

    const vectors = new Map([...donors, ...stored].map((row) => [valueOf(row.metadata, textField), row.vector]));
    const fresh = [...new Set(texts)].filter((text) => !vectors.has(text));
    (await this.queueOf(embedder).embed(fresh, signal)).forEach((vector, i) => vectors.set(fresh[i], vector));
    const prefix = chunkKeyPrefix(document);
    const rows = described.map((metadata, i) => ({ key: prefix + i, vector: vectors.get(texts[i])!, metadata }));
    return { state: "indexed", rows, embedded: fresh.length };
  }

  private queueOf(embedder: Embedder): EmbedQueue {
    if (!this.queues.has(embedder)) this.queues.set(embedder, new EmbedQueue(embedder));
    return this.queues.get(embedder)!;
  }
}
