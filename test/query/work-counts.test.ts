// Speed is guarded here by the work that a query does, on a fixed seed. Each ceiling is about a fifth above the count.
// round-trips.test.ts does the same for requests.
import { expect, it } from "vitest";
import { syntheticBlocks } from "../../src/bench/data/synthetic.js";
import { rowsOf } from "../../src/bench/data/vector-file.js";
import type { Engine } from "../../src/engine/engine.js";
import type { SearchRequest } from "../../src/query/search.js";
import { AMPLE_DISK_CACHE, DOCS, nodeWithIndex, putAndFlush } from "../engine/test-node.js";
import { judge } from "./judge.js";

const DIMENSION = 384;
const draw = (count: number, stream: number) =>
  [...syntheticBlocks(count, DIMENSION, stream)].flatMap((block) => [...rowsOf(block, DIMENSION)]);
const rows = draw(12_000, 1).map((vector, i) => ({ key: `k${i}`, vector, metadata: { shard: i % 100 } }));
const queries = draw(40, 2);

async function workOf(engine: Engine, request: Partial<SearchRequest> = {}) {
  const work = { codes: 0, vectors: 0, hops: 0 };
  for (const vector of queries) {
    const { segments, vectorsRead } = await engine.search(DOCS, { vector, topK: 10, ...request });
    work.vectors += vectorsRead / queries.length;
    for (const { scannedRows, hops } of segments) {
      work.codes += scannedRows / queries.length;
      work.hops += hops / queries.length;
    }
  }
  return work;
}

function expectWithin(work: Record<string, number>, ceilings: Record<string, number>) {
  for (const [name, ceiling] of Object.entries(ceilings)) expect.soft(work[name], name).toBeLessThanOrEqual(ceiling);
}

it("reaches its recall within a budget of codes, vectors, hops and bytes", async () => {
  const options = { settings: { graphMinRows: 10_000 }, diskCacheBytes: AMPLE_DISK_CACHE };
  const engine = await nodeWithIndex({ metric: "cosine", dimension: DIMENSION }, options);
  const recallOf = judge("cosine", rows, queries);
  for (const [from, to] of [
    [0, 8000],
    [8000, 10_000],
    [10_000, 12_000],
  ])
    await putAndFlush(engine, rows.slice(from, to));
  expect(await recallOf(engine)).toBeGreaterThan(0.96);
  expectWithin(await workOf(engine), { codes: 11_000, vectors: 72, hops: 0 });

  await engine.optimize(DOCS);
  for (const plan of ["scan", "graph"] as const) expect(await recallOf(engine, { plan })).toBeGreaterThan(0.96);
  expectWithin(await workOf(engine), { codes: 8200, vectors: 66, hops: 0 });
  expectWithin(await workOf(engine, { plan: "graph" }), { codes: 3400, vectors: 72, hops: 270 });
  expectWithin(await workOf(engine, { where: "shard < 10" }), { codes: 1200, vectors: 63 });
  expectWithin(await workOf(engine, { where: "shard = 7" }), { codes: 120, vectors: 38 });

  const { plan } = await engine.query({ ...DOCS, vector: queries[0], explain: true });
  expectWithin(plan.bytesRead, { ram: 570_000, disk: 85_000, store: 0 });
});
