import type { TokenizerSource } from "../../models/token-counter.js";

export type DocumentFormat = "text" | "markdown" | "html" | "pdf" | "docx" | "code" | "csv" | "json" | "jsonl";

/** What is known of a document besides its bytes. */
export interface DocumentHints {
  /** Its key or path, for the suffix. */
  readonly name: string;
  readonly contentType?: string;
  readonly contentEncoding?: string;
}

/** A stretch of a document's text that a chunk should keep whole if it can. Offsets count UTF-16 code units. */
export interface Block {
  /** "prose" splits between sentences, and "lines" (code, a table, a record) between lines. */
  readonly kind: "heading" | "prose" | "lines";
  readonly start: number;
  readonly end: number;
  /** Of a heading, from 1. */
  readonly level?: number;
  /** Of a heading, without its markup. */
  readonly title?: string;
  /** From 1, in formats that have pages. */
  readonly page?: number;
}

export interface DocumentText {
  readonly format: DocumentFormat;
  /** For text, Markdown and code it is the decoded file, less its byte order mark. */
  readonly text: string;
  readonly title?: string;
  /** In order, without overlap. What lies between them is not worth searching. */
  readonly blocks: readonly Block[];
}

export interface Chunk {
  /** `start` to `end` of the document's text. */
  readonly text: string;
  readonly start: number;
  readonly end: number;
  readonly tokens: number;
  readonly page?: number;
  /** The headings that it stands under, outermost first, joined by " > ". */
  readonly heading?: string;
}

/** In the model's tokens, not counting those that the model adds to every text. */
export interface Chunking {
  readonly chunkSize: number;
  readonly chunkOverlap: number;
}

export interface ExtractRequest extends DocumentHints, Chunking {
  readonly size: number;
  /** Called once a process is free, so that waiting documents take no memory. */
  read(): AsyncIterable<Uint8Array>;
  readonly tokenizer: TokenizerSource;
}

/** "skipped": there is nothing to index. "failed": there may be, but it cannot be read. No reason quotes the content. */
export interface Unindexed {
  readonly state: "skipped" | "failed";
  readonly reason: string;
}

export interface Extracted {
  readonly state: "extracted";
  readonly format: DocumentFormat;
  readonly title?: string;
  /** SHA-256 of the bytes, in hex. */
  readonly contentHash: string;
  /** At least one. */
  readonly chunks: readonly Chunk[];
}

export type Extraction = Extracted | Unindexed;
