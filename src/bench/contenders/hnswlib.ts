import { createRequire } from "node:module";
import { join } from "node:path";
import { readAll, readBatches } from "../data/vector-file.js";
import { nearestAmong } from "./brute-force.js";
import { type Contender, type PlacedIndex, TOP_K } from "./contender.js";
import { groupOf, rowsOfGroups } from "./groups.js";
import { scaledFor } from "./unit-length.js";

/** The part of the library that is used. */
interface Hnsw {
  initIndex(options: { maxElements: number; m: number; efConstruction: number }): void;
  addPoint(point: number[], label: number): void;
  writeIndexSync(path: string): void;
  readIndexSync(path: string): void;
  setEf(ef: number): void;
  searchKnn(query: number[], topK: number, filter?: (label: number) => boolean): { neighbors: number[] };
}

const INDEX_FILE = "index.hnsw";
const BATCH_ROWS = 500;
const DEFAULT_EF = 10;

function create({ library, metric, rows }: PlacedIndex): Hnsw {
  const hnswlib: { HierarchicalNSW: new (space: "l2" | "ip", dimension: number) => Hnsw } = createRequire(
    join(library, "package.json"),
  )("hnswlib-node");
  return new hnswlib.HierarchicalNSW(metric === "euclidean" ? "l2" : "ip", rows.dimension);
}

/** The library takes only plain arrays. Making them is not timed. */
export const contender: Contender = {
  async build(index, timed) {
    const { rows, metric, options, folder } = index;
    const hnsw = create(index);
    const [m, efConstruction] = [Number(options.M), Number(options.efConstruction)];
    await timed(() => hnsw.initIndex({ maxElements: rows.count, m, efConstruction }));
    let next = 0;
    for (const vectors of readBatches(rows, BATCH_ROWS)) {
      const points = vectors.map((vector) => Array.from(scaledFor(metric, vector)));
      await timed(() => points.forEach((point) => hnsw.addPoint(point, next++)));
    }
    await timed(() => hnsw.writeIndexSync(join(folder, INDEX_FILE)));
    return {};
  },

  async open(index) {
    const { rows, metric, folder } = index;
    const hnsw = create(index);
    hnsw.readIndexSync(join(folder, INDEX_FILE));
    let vectors: Float32Array[] | undefined;
    return {
      prepare(queries, { ef = DEFAULT_EF, method }, oneIn) {
        if (oneIn && method === "brute force") {
          const all = (vectors ??= readAll(rows).map((vector) => scaledFor(metric, vector)));
          const groups = rowsOfGroups(rows.count, oneIn);
          return (query) => nearestAmong(all, groups[groupOf(query, oneIn)]!, queries[query]!, metric);
        }
        hnsw.setEf(Number(ef));
        const points = queries.map((query) => Array.from(query));
        if (!oneIn) return (query) => hnsw.searchKnn(points[query]!, TOP_K).neighbors;
        return (query) => {
          const wanted = groupOf(query, oneIn);
          return hnsw.searchKnn(points[query]!, TOP_K, (row) => groupOf(row, oneIn) === wanted).neighbors;
        };
      },
    };
  },
};
