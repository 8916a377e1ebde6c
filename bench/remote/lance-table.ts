import { createRequire } from "node:module";
import { join } from "node:path";
import type { Dataset } from "../../dist/bench/data/dataset.js";
import { readAll } from "../../dist/bench/data/vector-file.js";
import { TOP_K } from "../suite.js";
import { FILTER, metadataOf, type Question, type Search } from "./workload.js";

const TABLE = "bench";

// As much of LanceDB's interface as is used here. It is installed on demand, so its own types are not at hand.
interface Query {
  nprobes(count: number): Query;
  refineFactor(factor: number): Query;
  where(condition: string): Query;
  select(columns: string[]): Query;
  limit(count: number): Query;
  toArray(): Promise<{ key: string }[]>;
}

export interface LanceTable {
  createIndex(column: string, options: { config: unknown }): Promise<void>;
  vectorSearch(vector: Float32Array): Query;
  close(): void;
}

export interface Lance {
  connect(
    uri: string,
    options?: object,
  ): Promise<{
    createTable(name: string, rows: object[]): Promise<LanceTable>;
    openTable(name: string): Promise<LanceTable>;
  }>;
  Index: Record<LanceIndexType | "bitmap", (options?: object) => unknown>;
}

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

export function loadLance(peerFolder: string): Lance {
  return createRequire(join(peerFolder, "package.json"))("@lancedb/lancedb");
}

/** One fragment, wholly indexed, with a bitmap index for the filter: the best state that the table can be in. */
export async function buildLance(
  lance: Lance,
  folder: string,
  dataset: Dataset,
  type: LanceIndexType,
): Promise<LanceTable> {
  const rows = readAll(dataset.rows).map((vector, row) => ({ key: String(row), vector, ...metadataOf(row) }));
  const table = await (await lance.connect(folder)).createTable(TABLE, rows);
  const distanceType = dataset.metric === "euclidean" ? "l2" : dataset.metric;
  const config = lance.Index[type]({ distanceType, numPartitions: LANCE_INDEXES[type].numPartitions });
  await table.createIndex("vector", { config });
  await table.createIndex("shelf", { config: lance.Index.bitmap() });
  return table;
}

/** Its reads are consistent, like Serac's. */
export async function openLance(lance: Lance, uri: string, endpoint: string): Promise<LanceTable> {
  const options = { readConsistencyInterval: 0, storageOptions: { endpoint, allow_http: "true" } };
  return (await lance.connect(uri, options)).openTable(TABLE);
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
