import type { IndexView } from "../../vectors/index-view.js";
import { batchesAt, getRows, locateRows } from "../../vectors/read-rows.js";
import type { Row } from "../../vectors/row.js";
import { DOCUMENT_LIMITS } from "../documents/limits.js";
import { chunkKeyPrefix, type ChunkRow, type DocumentName, fieldOf } from "./chunk-rows.js";

/** A document's chunks in order, by their keys: the first says how many there are. */
export async function readChunks(view: IndexView, name: DocumentName): Promise<ChunkRow[]> {
  const prefix = chunkKeyPrefix(name);
  const [first] = await getRows(view, [`${prefix}0`], { metadata: true });
  const count = Math.min(Number(fieldOf(first, "chunk_count")) || 0, DOCUMENT_LIMITS.chunks);
  const keys = Array.from({ length: count }, (_, chunk) => prefix + chunk);
  const rows: Row[] = [];
  for await (const batch of batchesAt(view, await locateRows(view, keys), { vector: true, metadata: true }))
    rows.push(...batch);
  return rows.map(({ key, vector, metadata = {} }) => ({ key, vector: vector!, metadata }));
}
