import type { Dataset, VectorFile } from "../../dist/bench/data/dataset.js";
import { readBatches } from "../../dist/bench/data/vector-file.js";
import type { Engine } from "../../dist/engine/engine.js";
import { listAll } from "../../dist/storage/store.js";
import { NAME } from "../node.js";

const ROWS_PER_WRITE = 1000;

export async function createIndex(engine: Engine, { rows, metric }: Pick<Dataset, "rows" | "metric">): Promise<void> {
  await engine.buckets.create(NAME.bucket);
  await engine.indexes.create(NAME, { dimension: rows.dimension, metric, nonFilterableFields: [] });
}

/** A row's key is its number. */
export async function putRows(engine: Engine, rows: VectorFile): Promise<void> {
  let next = 0;
  for (const batch of readBatches(rows, ROWS_PER_WRITE))
    await engine.put(
      NAME,
      batch.map((vector) => ({ key: String(next++), vector })),
    );
}

export async function storedBytes(engine: Engine, keys = /./): Promise<number> {
  let bytes = 0;
  for await (const { key, size } of listAll(engine.parts.vectors.store, "")) if (keys.test(key)) bytes += size;
  return bytes;
}
