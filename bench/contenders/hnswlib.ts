import { createRequire } from "node:module";
import { join } from "node:path";
import { readBatches } from "../datasets/vector-file.js";
import type { Contender } from "./contender.js";
import { PEER } from "./names.js";

/** The part of the library that is used, so that this file type-checks where the library is not installed. */
interface Hnsw {
  initIndex(options: { maxElements: number; m: number; efConstruction: number }): void;
  addPoint(point: number[], label: number): void;
  writeIndexSync(path: string): void;
  readIndexSync(path: string): void;
  setEf(ef: number): void;
  searchKnn(query: number[], topK: number): { neighbors: number[] };
}

const library: { HierarchicalNSW: new (space: "l2", dimension: number) => Hnsw } = createRequire(import.meta.url)(PEER);

const INDEX_FILE = "index.hnsw";
const BATCH_ROWS = 500;
/** The library raises a smaller ef to k. */
const EFS_PER_K = [1, 1.4, 2, 2.8, 4, 6.4, 12.8];

/** The library takes only plain arrays. Making them is not timed, and neither is saving the index. */
export const contender: Contender = {
  async build(folder, rows, timed) {
    const index = new library.HierarchicalNSW("l2", rows.dimension);
    await timed(() => index.initIndex({ maxElements: rows.count, m: 16, efConstruction: 200 }));
    let next = 0;
    for (const vectors of readBatches(rows, BATCH_ROWS)) {
      const points = vectors.map((vector) => Array.from(vector));
      await timed(() => points.forEach((point) => index.addPoint(point, next++)));
    }
    index.writeIndexSync(join(folder, INDEX_FILE));
  },

  async open(folder, queries, topK) {
    const points = queries.map((query) => Array.from(query));
    const index = new library.HierarchicalNSW("l2", points[0]!.length);
    index.readIndexSync(join(folder, INDEX_FILE));
    return {
      series: [{ name: PEER, knob: "ef", values: EFS_PER_K.map((each) => Math.round(each * topK)), step: 1 }],
      tune(_, ef) {
        index.setEf(ef);
        return (query) => ({ rows: index.searchKnn(points[query]!, topK).neighbors });
      },
    };
  },
};
