import { createRequire } from "node:module";
import { join } from "node:path";
import type * as Arrow from "apache-arrow";
import { readBlocks, rowsOf } from "../data/vector-file.js";
import { type Contender, type PlacedIndex, TOP_K } from "./contender.js";
import { GROUP_COUNTS, groupField, groupOf } from "./groups.js";
import { scaledFor } from "./unit-length.js";

/** The part of the library that is used. */
interface Lance {
  connect(folder: string, options: { readConsistencyInterval: number }): Promise<Connection>;
  readonly Index: Record<string, (options?: object) => unknown>;
}

interface Connection {
  createTable(name: string, rows: Arrow.Table): Promise<Table>;
  openTable(name: string): Promise<Table>;
}

interface Table {
  add(rows: Arrow.Table): Promise<unknown>;
  createIndex(column: string, options: { config: unknown }): Promise<void>;
  prewarmIndex(name: string): Promise<void>;
  vectorSearch(vector: Float32Array): Query;
}

interface Query {
  distanceType(type: string): Query;
  select(columns: string[]): Query;
  limit(count: number): Query;
  where(condition: string): Query;
  ef(ef: number): Query;
  nprobes(count: number): Query;
  refineFactor(factor: number): Query;
  bypassVectorIndex(): Query;
  toArrow(): Promise<Arrow.Table>;
}

const TABLE = "bench";
/** Each write makes a fragment, and a search is fastest with few. */
const BYTES_PER_WRITE = 2 ** 29;

function load({ library }: PlacedIndex): { lance: Lance; arrow: typeof Arrow } {
  const require = createRequire(join(library, "package.json"));
  return { lance: require("@lancedb/lancedb"), arrow: require("apache-arrow") };
}

/** An interval of 0 makes every read look for a newer version of the table. */
function connect(lance: Lance, { folder }: PlacedIndex): Promise<Connection> {
  return lance.connect(folder, { readConsistencyInterval: 0 });
}

function distanceTypeOf({ metric }: PlacedIndex): string {
  return metric === "dot" ? "dot" : "l2";
}

function toArrow(arrow: typeof Arrow, { rows, metric }: PlacedIndex, block: Float32Array, first: number): Arrow.Table {
  const vectors = rowsOf(block, rows.dimension);
  for (const vector of vectors) vector.set(scaledFor(metric, vector));
  const ids = Int32Array.from(vectors, (_, i) => first + i);
  const type = new arrow.FixedSizeList(rows.dimension, new arrow.Field("item", new arrow.Float32(), true));
  const child = arrow.makeData({ type: new arrow.Float32(), data: block });
  const groups = GROUP_COUNTS.map((oneIn) => [
    groupField(oneIn),
    arrow.makeVector(ids.map((id) => groupOf(id, oneIn))),
  ]);
  return new arrow.Table({
    id: arrow.makeVector(ids),
    vector: arrow.makeVector(arrow.makeData({ type, length: ids.length, child })),
    ...Object.fromEntries(groups),
  });
}

export const contender: Contender = {
  async build(index, timed) {
    const { lance, arrow } = load(index);
    const { type, ...options } = index.options;
    const { dimension } = index.rows;
    const connection = await connect(lance, index);
    let [table, first] = [undefined as Table | undefined, 0];
    for (const block of readBlocks(index.rows, Math.floor(BYTES_PER_WRITE / 4 / dimension))) {
      const rows = toArrow(arrow, index, block, first);
      await timed(async () => (table ? table.add(rows) : (table = await connection.createTable(TABLE, rows))));
      first += rows.numRows;
    }
    const config = lance.Index[String(type)]!({ ...options, distanceType: distanceTypeOf(index) });
    await timed(() => table!.createIndex("vector", { config }));
    for (const oneIn of GROUP_COUNTS) await table!.createIndex(groupField(oneIn), { config: lance.Index.bitmap!() });
    return {};
  },

  async open(index) {
    const table = await (await connect(load(index).lance, index)).openTable(TABLE);
    await table.prewarmIndex("vector_idx");
    return {
      prepare(queries, { ef, nprobes, refineFactor, method }, oneIn) {
        const vectors = queries.map((query) => scaledFor(index.metric, query));
        return async (number) => {
          const query = table.vectorSearch(vectors[number]!).distanceType(distanceTypeOf(index));
          query.select(["id", "_distance"]).limit(TOP_K);
          // By default a condition is applied before the search.
          if (oneIn) query.where(`${groupField(oneIn)} = ${groupOf(number, oneIn)}`);
          if (method === "brute force") query.bypassVectorIndex();
          if (ef) query.ef(Number(ef));
          if (nprobes) query.nprobes(Number(nprobes));
          if (refineFactor) query.refineFactor(Number(refineFactor));
          return Array.from((await query.toArrow()).getChild("id")?.toArray() ?? []);
        };
      },
    };
  },
};
