import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { type QueryVectorsInput, S3Vectors } from "@aws-sdk/client-s3vectors";
import pLimit from "p-limit";
import { afterAll, beforeAll, describe, expect, it } from "vitest";
import { fashionDataset } from "../../bench/datasets/catalog.js";
import { readFashionLabels } from "../../bench/datasets/fashion-mnist.js";
import { startServer } from "../../src/api/server.js";
import { type GroundTruth, groundTruth, recallOf } from "../../src/bench/data/ground-truth.js";
import { exactDistance } from "../../src/bench/data/nearest-rows.js";
import { firstRows, rawBytes as rawBytesOf, readAll } from "../../src/bench/data/vector-file.js";
import type { Engine } from "../../src/engine/engine.js";
import { type EngineOptions, openEngine } from "../../src/engine/open-engine.js";
import { type S3Service, startMinio } from "./support/s3-services.js";

const TOP_K = 10;
const MIN_RECALL = 0.95;
const QUERY_COUNT = 200;
const ROWS_PER_PUT = 500;
const PARALLEL_REQUESTS = 4;
const NAME = { bucket: "shop", index: "garments" };
const INDEX = { vectorBucketName: NAME.bucket, indexName: NAME.index };

const whole = await fashionDataset({});
const dataset = { ...whole, queries: firstRows(whole.queries, QUERY_COUNT) };
const rawBytes = rawBytesOf(dataset.rows);
const [images, queries, labels] = [readAll(dataset.rows), readAll(dataset.queries), readFashionLabels()];
const rows = [...images.keys()];

const metadataOf = (row: number) => ({
  garment: labels[row],
  inStock: row % 2 === 0,
  price: row % 100,
  lot: `lot-${row % 1000}`,
});

interface Case {
  what: string;
  share: number;
  filter?: QueryVectorsInput["filter"];
  passes(metadata: ReturnType<typeof metadataOf>): boolean;
}

const CASES: Case[] = [
  { what: "no filter", share: 1, passes: () => true },
  { what: "a filter that passes 50%", share: 0.5, filter: { inStock: true }, passes: (m) => m.inStock },
  { what: "a filter that passes 10%", share: 0.1, filter: { price: { $lt: 10 } }, passes: (m) => m.price < 10 },
  { what: "a filter that passes 1%", share: 0.01, filter: { price: 37 }, passes: (m) => m.price === 37 },
  { what: "a filter that passes 0.1%", share: 0.001, filter: { lot: "lot-7" }, passes: (m) => m.lot === "lot-7" },
  // The hard case: the rows that pass lie together, far from most queries.
  { what: "a filter that passes only sandals", share: 0.1, filter: { garment: 5 }, passes: (m) => m.garment === 5 },
];

const truths = new Map<Case, GroundTruth>();
const notices: string[] = [];
let minio: S3Service;
let folder: string;
let engine: Engine;
let server: Awaited<ReturnType<typeof startServer>>;
let client: S3Vectors;

function openNode(cacheName: string, options: Partial<EngineOptions> = {}) {
  return openEngine({
    store: "s3://fashion/serac",
    s3: { endpoint: minio.endpoint },
    cacheFolder: join(folder, cacheName),
    onNotice: (notice) => notices.push(notice),
    // This data is scanned faster than it is walked, and would get no graph.
    settings: { graphMinRows: 50_000 },
    ...options,
  });
}

function truthFor({ passes, share }: Case) {
  const passing = rows.filter((row) => passes(metadataOf(row)));
  expect(passing).toHaveLength(share * 60_000);
  return groundTruth({ ...dataset, topK: TOP_K, among: () => passing });
}

async function load() {
  await client.createVectorBucket({ vectorBucketName: NAME.bucket });
  await client.createIndex({ ...INDEX, dataType: "float32", dimension: 784, distanceMetric: "euclidean" });
  const starts = rows.filter((row) => row % ROWS_PER_PUT === 0);
  await pLimit(PARALLEL_REQUESTS).map(starts, (start) =>
    client.putVectors({
      ...INDEX,
      vectors: rows.slice(start, start + ROWS_PER_PUT).map((row) => ({
        key: String(row),
        data: { float32: Array.from(images[row]) },
        metadata: metadataOf(row),
      })),
    }),
  );
}

async function expectRecallThroughSdk(each: Case) {
  const answers = await pLimit(PARALLEL_REQUESTS).map(queries, async (query) => {
    const { vectors: hits = [] } = await client.queryVectors({
      ...INDEX,
      topK: TOP_K,
      queryVector: { float32: Array.from(query) },
      filter: each.filter,
      returnDistance: true,
    });
    const found = hits.map(({ key }) => Number(key));
    expect(new Set(found).size).toBe(TOP_K);
    expect(found.filter((row) => each.passes(metadataOf(row)))).toHaveLength(TOP_K);
    const errors = found.map((row, i) =>
      Math.abs(hits[i].distance! / exactDistance("euclidean", images[row], query) - 1),
    );
    expect(Math.max(...errors)).toBeLessThan(1e-5);
    return found;
  });
  expect(recallOf(truths.get(each)!, answers)).toBeGreaterThanOrEqual(MIN_RECALL);
}

beforeAll(async () => {
  for (const each of CASES) truths.set(each, await truthFor(each));
  folder = await mkdtemp(join(tmpdir(), "serac-fashion-"));
  minio = await startMinio();
  await minio.createBucket("fashion");
  engine = await openNode("large-cache");
  server = await startServer(engine, { port: 0 });
  client = new S3Vectors({ endpoint: server.url });
  await load();
});

afterAll(async () => {
  client?.destroy();
  await server?.close();
  await engine?.close();
  await minio?.stop();
  if (folder) await rm(folder, { recursive: true, force: true });
});

describe("straight after the SDK has loaded Fashion-MNIST into MinIO", () => {
  it.each(CASES)("queries with $what reach the recall", expectRecallThroughSdk);
});

describe("after optimize", () => {
  beforeAll(() => engine.optimize(NAME));

  it("one segment with a graph holds every row, and no background work has failed", async () => {
    expect(await engine.status(NAME)).toMatchObject({
      rows: 60_000,
      unflushedChanges: 0,
      segments: [{ rows: 60_000, deletedRows: 0, hasGraph: true }],
    });
    expect(notices).toEqual([]);
  });

  it.each(CASES)("queries with $what reach the recall", expectRecallThroughSdk);

  it.each(["graph", "scan"] as const)(
    "the %s alone reaches the recall, on a new node with a cache of a quarter of the vectors and RAM under a tenth",
    async (plan) => {
      const node = await openNode(`small-cache-${plan}`, { diskCacheBytes: rawBytes / 4 });
      try {
        const results = await pLimit(PARALLEL_REQUESTS).map(queries, (query) =>
          node.search(NAME, { vector: Float32Array.from(query), topK: TOP_K, plan }),
        );
        // A walk that ends far from its query gives way to a scan. Such an answer counts as finding nothing.
        const answers = results.map(({ hits, segments: [only, ...others] }) => {
          const isAlone = others.length === 0 && only.plan === plan && only.hops > 0 === (plan === "graph");
          return isAlone ? hits.map(({ key }) => Number(key)) : [];
        });
        expect(recallOf(truths.get(CASES[0])!, answers)).toBeGreaterThanOrEqual(MIN_RECALL);
        expect((await node.status(NAME)).memoryBytes).toBeLessThan(rawBytes / 10);
      } finally {
        await node.close();
      }
    },
  );
});
