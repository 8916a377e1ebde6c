import type { Dataset } from "../../dist/bench/data/dataset.js";
import { readAll } from "../../dist/bench/data/vector-file.js";
import { type Lance, LANCE_TABLE, type LanceTable } from "../../dist/bench/peers/lance.js";
import { TOP_K } from "../suite.js";
import { FILTER, metadataOf, type Question, type Search } from "./workload.js";

export type LanceIndexType = "ivfFlat" | "ivfRq";

export interface LanceSetting {
  readonly nprobes: number;
  readonly refineFactor?: number;
}

/** It loads as many partitions at once as it has threads to compute on, which by default are fewer than the cores. */
export const LANCE_ENVIRONMENT = { LANCE_CPU_THREADS: "64" };

/** The two that need the least time cold. IVF_PQ and HNSW_SQ need more round trips, as does IVF_RQ in many partitions. */
export const LANCE_INDEXES: Record<LanceIndexType, { title: string; numPartitions: number; settings: LanceSetting[] }> =
  {
    ivfFlat: {
      title: "IVF_FLAT",
      numPartitions: 64,
      settings: [2, 4, 6, 8, 10, 12, 14, 16, 20, 24, 28, 32, 40, 48, 64].map((nprobes) => ({ nprobes })),
    },
    ivfRq: {
      title: "IVF_RQ",
      numPartitions: 1,
      settings: [2, 3, 4, 5, 6, 8, 12].map((refineFactor) => ({ nprobes: 1, refineFactor })),
    },
  };

/** One fragment, wholly indexed, with a bitmap index for the filter: the best state that the table can be in. */
export async function buildLance(
  lance: Lance,
  folder: string,
  dataset: Dataset,
  type: LanceIndexType,
): Promise<LanceTable> {
  const rows = readAll(dataset.rows).map((vector, row) => ({ key: String(row), vector, ...metadataOf(row) }));
  const table = await (await lance.connect(folder)).createTable(LANCE_TABLE, rows);
  const distanceType = dataset.metric === "euclidean" ? "l2" : dataset.metric;
  const config = lance.Index[type]!({ distanceType, numPartitions: LANCE_INDEXES[type].numPartitions });
  await table.createIndex("vector", { config });
  await table.createIndex("shelf", { config: lance.Index.bitmap!() });
  return table;
}

export function lanceSearch(table: LanceTable, question: Question, { nprobes, refineFactor }: LanceSetting): Search {
  const columns = ["key", "_distance", ...(question.returnsMetadata ? Object.keys(metadataOf(0)) : [])];
  return async (vector) => {
    let query = table.vectorSearch(vector).nprobes(nprobes).select(columns).limit(TOP_K);
    if (refineFactor) query = query.refineFactor(refineFactor);
    if (question.isFiltered) query = query.where(FILTER);
    return (await query.toArray()).map(({ key }) => Number(key));
  };
}
