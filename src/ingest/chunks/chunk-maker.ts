import pLimit, { type LimitFunction } from "p-limit";
import { KIB, MIB } from "../../base/bytes.js";
import type { Clock } from "../../base/clock.js";
import { stringifyJson } from "../../base/json.js";
import type { Embedder } from "../../models/embedder.js";
import { valueOf } from "../../vectors/columns.js";
import type { Chunking, Extraction, ExtractRequest, Unindexed } from "../documents/document.js";
import { chunkKeyPrefix, type ChunkRow, describeChunks, type Layout, type SourceDocument } from "./chunk-rows.js";
import { EmbedQueue } from "./embed-queue.js";

export interface DocumentExtractor {
  extract(request: ExtractRequest): Promise<Extraction>;
  close(): Promise<void>;
}

export interface MakeRequest extends Chunking {
  readonly document: SourceDocument;
  readonly layout: Layout;
  readonly embedder: Embedder;
  /** Chunks whose vectors the same model made. It is called once the document has its turn. */
  donors(): Promise<readonly ChunkRow[]>;
  /** Such work has turns of its own, so that a new document never waits behind it. */
  readonly isBackground?: boolean;
  readonly signal?: AbortSignal;
}

export type Made = { readonly state: "indexed"; readonly rows: ChunkRow[]; readonly embedded: number } | Unindexed;

/** The chunks of documents wait in RAM for their model, so it has only so many under way. */
interface Pipeline {
  readonly queue: EmbedQueue;
  readonly foreground: Turns;
  readonly background: Turns;
}

type Turns = Readonly<Record<"small" | "large", LimitFunction>>;

const SMALL_BYTES = 256 * KIB;
const SMALL_AT_ONCE = 64;
const LARGE_AT_ONCE = 3;
/** A document's rows go into one log entry. */
const MAX_ROWS_BYTES = 256 * MIB;

/** Turns documents into rows, and embeds only the chunks whose text is new. */
export class ChunkMaker {
  private readonly pipelines = new WeakMap<Embedder, Pipeline>();

  constructor(
    private readonly extractor: DocumentExtractor,
    private readonly clock: Clock,
  ) {}

  make(request: MakeRequest): Promise<Made> {
    const { queue, foreground, background } = this.pipelineOf(request.embedder);
    const { small, large } = request.isBackground ? background : foreground;
    return (request.document.size <= SMALL_BYTES ? small : large)(() => this.makeWith(queue, request));
  }

  private async makeWith(queue: EmbedQueue, request: MakeRequest): Promise<Made> {
    const { document, layout, chunkSize, chunkOverlap, embedder, signal } = request;
    const { textField } = layout;
    signal?.throwIfAborted();
    const { source: name, size, contentType, contentEncoding } = document;
    const tokenizer = await embedder.tokenizer();
    const read = (): AsyncIterable<Uint8Array> => document.read();
    const wanted = { name, size, contentType, contentEncoding, read, tokenizer, chunkSize, chunkOverlap };
    const extracted = await this.extractor.extract(wanted);
    if (extracted.state !== "extracted") return extracted;

    const provenance = { chunkSize, chunkOverlap, layout, model: embedder.model, indexedAtMs: this.clock.now() };
    const described = describeChunks(document, extracted, provenance);
    const texts = extracted.chunks.map(({ text }) => text);
    const bytesPerRow = embedder.dimension * 4 + stringifyJson({ ...described[0], [textField]: "" }).length;
    if (texts.reduce((sum, text) => sum + bytesPerRow + Buffer.byteLength(text), 0) > MAX_ROWS_BYTES) {
      const reason = `too large: its ${texts.length} chunks and their vectors would take more than ${MAX_ROWS_BYTES / MIB} MiB`;
      return { state: "skipped", reason };
    }

    const vectors = new Map((await request.donors()).map((row) => [valueOf(row.metadata, textField), row.vector]));
    const distinct = new Map(extracted.chunks.map((chunk) => [chunk.text, chunk]));
    const fresh = [...distinct.values()].filter(({ text }) => !vectors.has(text));
    (await queue.embed(fresh, signal)).forEach((vector, i) => vectors.set(fresh[i]!.text, vector));
    const prefix = chunkKeyPrefix(document);
    const rows = described.map((metadata, i) => ({ key: prefix + i, vector: vectors.get(texts[i])!, metadata }));
    return { state: "indexed", rows, embedded: fresh.length };
  }

  private pipelineOf(embedder: Embedder): Pipeline {
    const turns = (): Turns => ({ small: pLimit(SMALL_AT_ONCE), large: pLimit(LARGE_AT_ONCE) });
    if (!this.pipelines.has(embedder))
      this.pipelines.set(embedder, { queue: new EmbedQueue(embedder), foreground: turns(), background: turns() });
    return this.pipelines.get(embedder)!;
  }
}
