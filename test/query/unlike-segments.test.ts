// The largest segment's estimates limit the others' scans and the rerank's first reads. They must not cost recall.
import { expect, it } from "vitest";
import { AMPLE_DISK_CACHE, nodeWithIndex, putAndFlush } from "../engine/test-node.js";
import { nearestRows } from "../support/brute-force.js";
import { clusteredVectors } from "../support/engines.js";
import { uniformVectors } from "./datasets.js";
import { judge, METRICS } from "./judge.js";

const keyed = (prefix: string, vectors: Float32Array[]) => vectors.map((vector, i) => ({ key: prefix + i, vector }));

async function recallOver(
  metric: (typeof METRICS)[number],
  segments: ReturnType<typeof keyed>[],
  queries: Float32Array[],
  diskCacheBytes = 0,
) {
  const engine = await nodeWithIndex({ metric, dimension: queries[0].length }, { diskCacheBytes });
  for (const rows of segments) await putAndFlush(engine, rows);
  return judge(metric, segments.flat(), queries)(engine);
}

it.each(METRICS)("finds the rows just nearer, by %s, than another segment's many copies", async (metric) => {
  const vectors = uniformVectors(620, 384);
  const [queries, varied] = [vectors.slice(0, 20), keyed("varied", vectors.slice(20))];
  const copies = queries.flatMap((query) => {
    const { key } = nearestRows(metric, query, varied, 11)[10];
    return Array<Float32Array>(60).fill(varied.find((row) => row.key === key)!.vector);
  });
  expect(await recallOver(metric, [keyed("copy", copies), varied], queries)).toBeGreaterThan(0.95);
});

it.each([0, AMPLE_DISK_CACHE])("sees past a segment of far smaller vectors, with a cache of %i", async (cacheBytes) => {
  const vectors = clusteredVectors(1520, 40);
  const tiny = vectors.slice(620).map((vector) => vector.map((value) => value * 1e-9));
  const segments = [keyed("tiny", tiny), keyed("plain", vectors.slice(20, 620))];
  expect(await recallOver("euclidean", segments, vectors.slice(0, 20), cacheBytes)).toBeGreaterThan(0.95);
});
