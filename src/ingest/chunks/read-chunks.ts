import { Pacer } from "../../base/pacer.js";
import type { IndexView } from "../../vectors/index-view.js";
import { batchesAt, getRows, locateRows } from "../../vectors/read-rows.js";
import type { Row } from "../../vectors/row.js";
import { DOCUMENT_LIMITS } from "../documents/limits.js";
import { chunkKeyPrefix, type ChunkRow, type DocumentName, fieldOf } from "./chunk-rows.js";

/** Without its vector. */
export async function readFirstChunk(view: IndexView, name: DocumentName): Promise<Row | undefined> {
  return (await getRows(view, [`${chunkKeyPrefix(name)}0`], { metadata: true }))[0];
}

export function chunkCountOf(first: Row | undefined): number {
  return Math.min(Number(fieldOf(first, "chunk_count")) || 0, DOCUMENT_LIMITS.chunks);
}

/** A document's chunks in order, by their keys: the first says how many there are. */
export async function readChunks(view: IndexView, name: DocumentName): Promise<ChunkRow[]> {
  const prefix = chunkKeyPrefix(name);
  const keys = Array.from({ length: chunkCountOf(await readFirstChunk(view, name)) }, (_, chunk) => prefix + chunk);
  const rows: Row[] = [];
  for await (const batch of batchesAt(view, await locateRows(view, keys), { vector: true, metadata: true })) {
    if (rows.length > 0) await new Pacer().rest();
    rows.push(...batch);
  }
  return rows.map(({ key, vector, metadata = {} }) => ({ key, vector: vector!, metadata }));
}
