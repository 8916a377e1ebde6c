import type { Dataset } from "../../dist/bench/data/dataset.js";
import { readAll } from "../../dist/bench/data/vector-file.js";
import type { Engine } from "../../dist/engine/engine.js";
import type { RowInput } from "../../dist/vectors/row.js";
import { NAME } from "../node.js";
import { TOP_K } from "../suite.js";
import { FILTER, metadataOf, type Question, type Search } from "./workload.js";

export const EFFORTS = [0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.6, 0.7, 0.85, 1, 1.25, 1.5, 2, 3, 4];
/** Where each segment ends, as a share of the flushed rows. */
export const SEGMENT_ENDS = [0.8, 0.95, 1];
export const TAIL_ENTRIES = 20;
const ROWS_PER_ENTRY = 10;
const ROWS_PER_LOAD = 5000;

export function rowAt(row: number, vector: Float32Array): RowInput {
  return { key: String(row), vector, metadata: metadataOf(row) };
}

/** Leaves the index as it is between merges: several segments, and entries in the log. */
export async function loadLivedIn(engine: Engine, { rows: file, metric }: Dataset): Promise<void> {
  await engine.buckets.create(NAME.bucket);
  await engine.indexes.create(NAME, { dimension: file.dimension, metric, nonFilterableFields: [] });
  const rows = readAll(file).map((vector, row) => rowAt(row, vector));
  const flushedCount = rows.length - TAIL_ENTRIES * ROWS_PER_ENTRY;
  let done = 0;
  const putUpTo = async (end: number, rowsPerPut: number): Promise<void> => {
    while (done < end) await engine.put(NAME, rows.slice(done, (done = Math.min(end, done + rowsPerPut))));
  };
  for (const share of SEGMENT_ENDS) {
    await putUpTo(Math.round(share * flushedCount), ROWS_PER_LOAD);
    await engine.flush(NAME);
  }
  await putUpTo(rows.length, ROWS_PER_ENTRY);
}

export function seracSearch(engine: Engine, question: Question, effort: number, maxStalenessMs = 0): Search {
  const { returnsMetadata: returnMetadata, isFiltered } = question;
  const where = isFiltered ? FILTER : undefined;
  return async (vector) => {
    const { hits } = await engine.search(NAME, { vector, topK: TOP_K, effort, returnMetadata, where, maxStalenessMs });
    return hits.map(({ key }) => Number(key));
  };
}
