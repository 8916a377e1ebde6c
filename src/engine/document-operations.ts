// What Serac's own API can do with whole documents, as plain values.
import type { SourceDocument } from "../ingest/chunks/chunk-rows.js";
import type { Chunking, Unindexed } from "../ingest/documents/document.js";
import type { IndexName } from "../vectors/root.js";

export const DEFAULT_ORIGIN = "api:documents";

export interface PrepareDocumentsRequest extends IndexName, Partial<Chunking> {
  /** By default the index's, or the default model for a new index. */
  readonly model?: string;
}

export interface PrepareDocumentsReply extends Chunking {
  readonly model: string;
}

export interface DocumentRequest extends IndexName {
  /** Like `source` it is only a name: nothing is read from there. */
  readonly origin?: string;
  readonly source: string;
}

/** With no chunking, a document keeps its own. With no version, it counts as changed. */
export interface PutDocumentRequest
  extends
    DocumentRequest,
    PrepareDocumentsRequest,
    Pick<SourceDocument, "size" | "read">,
    Partial<
      Pick<SourceDocument, "version" | "modifiedAtMs" | "contentType" | "contentEncoding" | "metadata" | "tags">
    > {
  readonly signal?: AbortSignal;
}

export type PutDocumentReply =
  | {
      readonly state: "indexed";
      readonly chunks: number;
      /** How many of them had a text that was new. */
      readonly embedded: number;
      /** False if the index held just these chunks already. */
      readonly changed: boolean;
    }
  | Unindexed;

export interface DocumentOperations {
  /** Makes the index if it is missing, and says how it would take documents with these settings. */
  prepareDocuments(request: PrepareDocumentsRequest): Promise<PrepareDocumentsReply>;
  /** Replaces the document's chunks at once. One that is skipped or fails is left with none; a rejection removes none. */
  putDocument(request: PutDocumentRequest): Promise<PutDocumentReply>;
  /** Counts chunks. */
  deleteDocument(request: DocumentRequest): Promise<{ readonly deleted: number }>;
}

/** Reads a chunk's `chunking` field. */
export function parseChunking(field: unknown): Chunking | undefined {
  const [, size, overlap] = /^(\d+)\/(\d+)$/.exec(String(field)) ?? [];
  return size === undefined ? undefined : { chunkSize: Number(size), chunkOverlap: Number(overlap) };
}

/** What is asked for, completed by the chunking in use. A new size does not inherit the old overlap. */
export function inheritChunking(asked: Partial<Chunking>, inUse: Chunking | undefined): Partial<Chunking> {
  const { chunkSize, chunkOverlap } = asked;
  if (chunkSize !== undefined || !inUse) return { chunkSize, chunkOverlap };
  return { chunkSize: inUse.chunkSize, chunkOverlap: chunkOverlap ?? inUse.chunkOverlap };
}
