import type * as Arrow from "apache-arrow";
import { readBlocks, rowsOf } from "../data/vector-file.js";
import { LANCE_TABLE, type LanceTable, loadLance, openLanceTable } from "../peers/lance.js";
import { type Contender, type PlacedIndex, TOP_K } from "./contender.js";
import { GROUP_COUNTS, groupField, groupOf } from "./groups.js";
import { scaledFor } from "./unit-length.js";

/** Each write makes a fragment, and a search is fastest with few. */
const BYTES_PER_WRITE = 2 ** 29;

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
    const { lance, arrow } = loadLance(index.library);
    const { type, ...options } = index.options;
    const { dimension } = index.rows;
    const connection = await lance.connect(index.folder);
    let [table, first] = [undefined as LanceTable | undefined, 0];
    for (const block of readBlocks(index.rows, Math.floor(BYTES_PER_WRITE / 4 / dimension))) {
      const rows = toArrow(arrow, index, block, first);
      await timed(async () => (table ? table.add(rows) : (table = await connection.createTable(LANCE_TABLE, rows))));
      first += rows.numRows;
    }
    const config = lance.Index[String(type)]!({ ...options, distanceType: distanceTypeOf(index) });
    await timed(() => table!.createIndex("vector", { config }));
    for (const oneIn of GROUP_COUNTS) await table!.createIndex(groupField(oneIn), { config: lance.Index.bitmap!() });
    return {};
  },

  async open(index) {
    const table = await openLanceTable(loadLance(index.library).lance, index.folder);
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
