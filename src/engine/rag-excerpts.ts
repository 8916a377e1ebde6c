// From the hits of a query to what passages are made of.
import { chunkNumberOf } from "../ingest/chunks/chunk-rows.js";
import type { Excerpt } from "../rag/excerpt.js";
import { valueOf } from "../vectors/columns.js";
import type { LiveRoot } from "../vectors/root.js";
import type { Metadata } from "../vectors/row.js";
import type { QueryHit } from "./operations.js";
import { searchedTextOf } from "./to-search.js";

export type IndexTraits = Pick<LiveRoot, "definition" | "attributes">;

/** The fields of a chunk that a passage has as properties, or that tell only how it was indexed. */
const PROVENANCE: ReadonlySet<string> = new Set([
  ...["source", "origin", "version", "title", "heading", "page", "start_offset", "end_offset"],
  ...["chunk", "chunk_count", "chunking", "content_hash", "indexed_at", "model", "size"],
]);

/** Leaves out the rows that have no text. */
export function excerptsOf(hits: readonly QueryHit[], index: IndexTraits, select?: readonly string[]): Excerpt[] {
  const textField = searchedTextOf(index).field;
  const excerpts: Excerpt[] = [];
  for (const hit of hits) {
    const { key, score, metadata: fields } = hit;
    const text = stringIn(fields, textField);
    if (text === undefined || text.trim() === "") continue;
    const chunk = chunkNumberOf(hit);
    const isChunk = chunk !== undefined;
    const title = stringIn(fields, "title");
    const isOther = (name: string): boolean =>
      name !== textField && !(isChunk ? PROVENANCE.has(name) : name === "title" && title !== undefined);
    const names = select?.filter((name) => Object.hasOwn(fields, name)) ?? Object.keys(fields).filter(isOther);
    const metadata = Object.fromEntries(names.map((name) => [name, fields[name]!]));
    const row = {
      key,
      text,
      title,
      score,
      similarity: similarityOf(hit, index),
      metadata,
      source: key,
      startOffset: 0,
    };
    excerpts.push(isChunk ? Object.assign(row, placeOf(fields, chunk, text)) : row);
  }
  return excerpts;
}

function placeOf(fields: Metadata, chunk: number, text: string): Partial<Excerpt> {
  const startOffset = numberIn(fields, "start_offset") ?? 0;
  return {
    source: stringIn(fields, "source"),
    origin: stringIn(fields, "origin"),
    version: stringIn(fields, "version"),
    heading: stringIn(fields, "heading"),
    page: numberIn(fields, "page"),
    startOffset,
    chunk: numberIn(fields, "end_offset") === startOffset + text.length ? chunk : undefined,
  };
}

/** A model's vectors have unit length, so every metric tells their cosine. Other vectors may have any. */
function similarityOf({ distance }: QueryHit, { definition: { metric, model } }: IndexTraits): number | undefined {
  if (distance === undefined || (metric !== "cosine" && model === undefined)) return undefined;
  const cosine = metric === "cosine" ? 1 - distance : metric === "euclidean" ? 1 - distance / 2 : -distance;
  return Math.max(-1, Math.min(1, cosine));
}

function stringIn(fields: Metadata, name: string): string | undefined {
  const value = valueOf(fields, name);
  return typeof value === "string" ? value : undefined;
}

function numberIn(fields: Metadata, name: string): number | undefined {
  const value = valueOf(fields, name);
  return Number.isSafeInteger(value) && Number(value) >= 0 ? Number(value) : undefined;
}
