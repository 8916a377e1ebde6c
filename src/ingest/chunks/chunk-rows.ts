// How a chunk of a document becomes a row: its key, and the fields that say where it came from.
import { isDeepStrictEqual } from "node:util";
import type { Json } from "../../base/json.js";
import type { Pairs } from "../../objects/records.js";
import { valueOf } from "../../vectors/columns.js";
import { OUTDATED_FIELDS, SECURITY_LABEL } from "../../vectors/fields/label-fields.js";
import type { IndexSchema, SchemaInput } from "../../vectors/fields/schema.js";
import type { Metadata, Row } from "../../vectors/row.js";
import type { Chunk, Chunking, Extracted } from "../documents/document.js";
import { labelsOf } from "./labels.js";

export interface DocumentName {
  /** Where the document lies: a bucket's name, or the URL of a folder. */
  readonly origin: string;
  /** Its key, or its path in the folder. */
  readonly source: string;
}

/** One version of a document. */
export interface SourceDocument extends DocumentName {
  /** Changes whenever the bytes or their type do. */
  readonly version: string;
  readonly modifiedAtMs: number;
  readonly size: number;
  readonly contentType?: string;
  readonly contentEncoding?: string;
  readonly metadata: Pairs;
  readonly tags: Pairs;
  read(): AsyncIterable<Uint8Array>;
}

export interface ChunkRow {
  readonly key: string;
  readonly vector: Float32Array;
  readonly metadata: Metadata;
}

/** The fields that follow from a document's version. A retag leaves them as they are. */
const CONTENT_COLUMNS = {
  source: "string",
  origin: "string",
  version: "string",
  content_hash: "string",
  size: "long",
  modified: "timestamp",
  indexed_at: "timestamp",
  model: "string",
  chunking: "string",
  format: "string",
  title: "string",
  chunk: "long",
  chunk_count: "long",
  page: "long",
  heading: "string",
  start_offset: "long",
  end_offset: "long",
} as const;

const RESERVED = ["key", "_key", OUTDATED_FIELDS, ...Object.keys(CONTENT_COLUMNS)];

export const CHUNK_SCHEMA: SchemaInput = {
  columns: Object.entries({ ...CONTENT_COLUMNS, [SECURITY_LABEL]: "string" }).map(([name, type]) => ({ name, type })),
};

/** Every key of a document's chunks is this and a number. No row has it as its whole key. */
export const chunkKeyPrefix = ({ origin, source }: DocumentName): string => `${origin}/${source}#`;
export const chunkingOf = ({ chunkSize, chunkOverlap }: Chunking): string => `${chunkSize}/${chunkOverlap}`;

/** Undefined for a row that is no chunk, whatever its fields are called. */
export function chunkNumberOf({ key, metadata }: Pick<ChunkRow, "key" | "metadata">): number | undefined {
  const { origin, source, chunk } = metadata;
  const isPlaced = typeof origin === "string" && typeof source === "string" && typeof chunk === "number";
  return isPlaced && key === chunkKeyPrefix({ origin, source }) + chunk ? chunk : undefined;
}

export function fieldOf(row: Row | undefined, field: keyof typeof CONTENT_COLUMNS): Json | undefined {
  return valueOf(row?.metadata, field);
}

/** How an index holds chunks. */
export interface Layout {
  readonly textField: string;
  readonly schema: IndexSchema | undefined;
}

export interface Provenance extends Chunking {
  readonly model: string;
  readonly layout: Layout;
  readonly indexedAtMs: number;
}

/** The metadata of each chunk. */
export function describeChunks(document: SourceDocument, extracted: Extracted, provenance: Provenance): Metadata[] {
  const { source, origin, version } = document;
  const { layout, model } = provenance;
  const shared = {
    source,
    origin,
    version,
    content_hash: extracted.contentHash,
    size: document.size,
    modified: new Date(document.modifiedAtMs).toISOString(),
    indexed_at: new Date(provenance.indexedAtMs).toISOString(),
    model,
    chunking: chunkingOf(provenance),
    format: extracted.format,
    ...(extracted.title !== undefined && { title: extracted.title }),
    chunk_count: extracted.chunks.length,
    ...labelsIn(layout, document),
  };
  return extracted.chunks.map(({ text, start, end, page, heading }: Chunk, chunk) => ({
    ...shared,
    chunk,
    ...(page !== undefined && { page }),
    ...(heading !== undefined && { heading }),
    start_offset: start,
    end_offset: end,
    [layout.textField]: text,
  }));
}

/** Whether a stored chunk is of this version of its document and, if one is given, of this chunking. */
export function isChunkOf(row: Row | undefined, { version }: SourceDocument, chunking?: Chunking): boolean {
  return fieldOf(row, "version") === version && (!chunking || fieldOf(row, "chunking") === chunkingOf(chunking));
}

/** Stored chunks with the document's present tags and metadata. Undefined unless they are all the chunks of its version. */
export function relabel(rows: readonly ChunkRow[], document: SourceDocument, layout: Layout): ChunkRow[] | undefined {
  const isWhole = rows.length === fieldOf(rows[0], "chunk_count");
  if (!isWhole || rows.some((row) => !isChunkOf(row, document))) return undefined;
  const labels = labelsIn(layout, document);
  const isContent = ([field]: [string, Json]): boolean => field === layout.textField || isContentField(field);
  return rows.map((row) => ({
    ...row,
    metadata: { ...Object.fromEntries(Object.entries(row.metadata).filter(isContent)), ...labels },
  }));
}

/** The fields in which the document's tags and metadata differ from those that a chunk has. */
export function outdatedFieldsOf(chunk: Metadata, document: SourceDocument, layout: Layout): string[] {
  const labels = labelsIn(layout, document);
  const isLabel = (field: string): boolean => field !== layout.textField && !RESERVED.includes(field);
  return [...new Set([...Object.keys(chunk).filter(isLabel), ...Object.keys(labels)])].filter(
    (field) => !isDeepStrictEqual(valueOf(chunk, field), valueOf(labels, field)),
  );
}

/** An earlier version's chunks keep their own tags and metadata, since the new ones may show them to more callers. */
export function withOutdatedFields(rows: readonly ChunkRow[], outdated: string[]): ChunkRow[] {
  return rows.map((row) => ({ ...row, metadata: { ...row.metadata, [OUTDATED_FIELDS]: outdated } }));
}

export function isContentField(field: string): boolean {
  return Object.hasOwn(CONTENT_COLUMNS, field);
}

/** The fields that a document's tags and user metadata give its chunks. */
export function labelsIn({ textField, schema }: Layout, document: Pick<SourceDocument, "tags" | "metadata">): Metadata {
  return labelsOf(document, [textField, ...RESERVED], schema);
}
