// As much of LanceDB's interface as is used. It is installed on demand, so its own types are not at hand.
import { createRequire } from "node:module";
import { join } from "node:path";
import type * as Arrow from "apache-arrow";

export interface Lance {
  connect(uri: string, options?: object): Promise<LanceConnection>;
  readonly Index: Record<string, (options?: object) => unknown>;
}

interface LanceConnection {
  createTable(name: string, rows: Arrow.Table | object[]): Promise<LanceTable>;
  openTable(name: string): Promise<LanceTable>;
}

export interface LanceTable {
  add(rows: Arrow.Table): Promise<unknown>;
  createIndex(column: string, options: { config: unknown }): Promise<void>;
  prewarmIndex(name: string): Promise<void>;
  vectorSearch(vector: Float32Array): LanceQuery;
  close(): void;
}

interface LanceQuery {
  distanceType(type: string): LanceQuery;
  select(columns: string[]): LanceQuery;
  limit(count: number): LanceQuery;
  where(condition: string): LanceQuery;
  ef(ef: number): LanceQuery;
  nprobes(count: number): LanceQuery;
  refineFactor(factor: number): LanceQuery;
  bypassVectorIndex(): LanceQuery;
  toArrow(): Promise<Arrow.Table>;
  toArray(): Promise<Record<string, unknown>[]>;
}

export const LANCE_TABLE = "bench";

/** `folder` is where the peer is installed. Its Arrow is older than Serac's. */
export function loadLance(folder: string): { lance: Lance; arrow: typeof Arrow } {
  const require = createRequire(join(folder, "package.json"));
  return { lance: require("@lancedb/lancedb"), arrow: require("apache-arrow") };
}

/** An interval of 0 makes every read look for a newer version of the table, as Serac's reads do. */
export async function openLanceTable(lance: Lance, uri: string, storageOptions?: object): Promise<LanceTable> {
  return (await lance.connect(uri, { readConsistencyInterval: 0, storageOptions })).openTable(LANCE_TABLE);
}
