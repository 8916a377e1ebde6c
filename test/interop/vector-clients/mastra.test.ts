import { pathToFileURL } from "node:url";
import { expect, onTestFinished, test, vi } from "vitest";
import { nearestRows } from "../../support/brute-force.js";
import { clusteredVectors } from "../../support/engines.js";
import { testClient } from "../../support/servers.js";
import { example, installed, runClient, serve } from "./clients.js";

type Film = { genre: string; year: number; award?: string };
type Hit = { id: string; score: number; metadata?: object; vector?: number[] };
type Named = { indexName: string };

/** The store's public methods. Its own types are not installed with the project. */
interface MastraStore {
  connect(): Promise<void>;
  disconnect(): Promise<void>;
  createIndex(request: Named & { dimension: number; metric?: string }): Promise<void>;
  listIndexes(): Promise<string[]>;
  describeIndex(request: Named): Promise<{ dimension: number; metric: string; count: number }>;
  deleteIndex(request: Named): Promise<void>;
  upsert(request: Named & { vectors: number[][]; metadata?: object[]; ids?: string[] }): Promise<string[]>;
  query(
    request: Named & { queryVector: number[]; topK?: number; filter?: object; includeVector?: true },
  ): Promise<Hit[]>;
  updateVector(request: Named & { id: string; update: { vector?: number[]; metadata?: object } }): Promise<void>;
  deleteVector(request: Named & { id: string }): Promise<void>;
  deleteVectors(request: Named & { ids: string[] }): Promise<void>;
}

const indexName = "films";
const [QUERY, ...VECTORS] = clusteredVectors(1101, 8).map((vector) => Array.from(vector));
const FILMS = VECTORS.map((vector, n) => {
  const metadata: Film = { genre: ["drama", "comedy", "horror"][n % 3], year: 1950 + (n % 70) };
  return { key: `film-${n}`, vector, metadata: n % 5 === 0 ? { ...metadata, award: "gold" } : metadata };
});
const FILTERS: [filter: object, passes: (film: Film) => boolean][] = [
  [{}, () => true],
  [{ genre: "drama", year: { $gt: 1990 } }, ({ genre, year }) => genre === "drama" && year > 1990],
  [{ genre: { $nin: ["drama"] }, award: { $exists: true } }, ({ genre, award }) => genre !== "drama" && !!award],
  [
    { $or: [{ genre: { $in: ["horror"] } }, { year: { $lte: 1955 } }] },
    ({ genre, year }) => genre === "horror" || year <= 1955,
  ],
];

async function serverWithBucket() {
  const url = await serve();
  await testClient(url).createVectorBucket({ vectorBucketName: "media" });
  return url;
}

async function openStore(endpoint: string): Promise<MastraStore> {
  vi.stubEnv("MASTRA_TELEMETRY_DISABLED", "1");
  const { S3Vectors } = await import(pathToFileURL(installed("node_modules/@mastra/s3vectors/dist/index.js")).href);
  const settings = { id: "test", vectorBucketName: "media", nonFilterableMetadataKeys: ["plot"] };
  const store: MastraStore = new S3Vectors({ ...settings, clientConfig: { endpoint } });
  await store.connect();
  onTestFinished(() => store.disconnect());
  return store;
}

test("Mastra's store searches as brute force does in both metrics, and counts past one page", async () => {
  const url = await serverWithBucket();
  const store = await openStore(url);
  for (const metric of ["cosine", "euclidean"]) {
    const index = { indexName: metric };
    await store.createIndex({ ...index, dimension: 8, metric });
    const [ids, metadata] = [FILMS.map(({ key }) => key), FILMS.map((film) => film.metadata)];
    expect(await store.upsert({ ...index, vectors: VECTORS, metadata, ids })).toEqual(ids);
    expect(await store.describeIndex(index)).toEqual({ dimension: 8, metric, count: 1100 });
    for (const [filter, passes] of FILTERS) {
      const passing = FILMS.filter((film) => passes(film.metadata));
      const expected = nearestRows(metric, QUERY, passing, 10).map(({ key, distance }) => {
        const { vector, metadata } = FILMS[ids.indexOf(key)];
        return { id: key, score: expect.closeTo(1 / (1 + distance), 5), metadata, vector };
      });
      expect(await store.query({ ...index, queryVector: QUERY, filter, includeVector: true })).toEqual(expected);
    }
  }
  expect(await store.listIndexes()).toEqual(["cosine", "euclidean"]);
});

test("Mastra's store updates and deletes, and understands Serac's errors", async () => {
  const store = await openStore(await serverWithBucket());
  const all = (filter?: object) => store.query({ indexName, queryVector: [1, 0], includeVector: true, filter });
  await store.createIndex({ indexName, dimension: 2 });
  await store.createIndex({ indexName, dimension: 2 });
  await expect(store.createIndex({ indexName, dimension: 3 })).rejects.toThrow("already exists with 2 dimensions");

  const [id] = await store.upsert({ indexName, vectors: [[0, 1]], metadata: [{ seen: new Date(5000) }] });
  await store.updateVector({ indexName, id, update: { vector: [2, 0] } });
  expect(await all({ seen: { $lt: new Date(6000) } })).toEqual([
    { id, score: 1, vector: [2, 0], metadata: { seen: 5000 } },
  ]);
  await store.updateVector({ indexName, id, update: { metadata: { plot: "A heist" } } });
  expect(await all()).toEqual([{ id, score: 1, vector: [2, 0], metadata: { plot: "A heist" } }]);
  await expect(all({ plot: "A heist" })).rejects.toThrow("non-filterable");
  await expect(store.updateVector({ indexName, id: "absent", update: { metadata: {} } })).rejects.toThrow("not found");

  // docs/s3-vectors.md lists it: this method sends no request.
  await expect(store.deleteVectors({ indexName, ids: [id] })).rejects.toThrow("not yet implemented");
  await store.deleteVector({ indexName, id });
  expect(await all()).toEqual([]);
  await store.deleteIndex({ indexName });
  expect(await store.listIndexes()).toEqual([]);
});

test("the manual's example for Mastra runs", async () => {
  const code = `${example("Mastra", await serverWithBucket())}console.log(JSON.stringify(hits));`;
  const output = await runClient(process.execPath, ["--input-type=module", "--eval", code], installed("."));
  expect(JSON.parse(output)).toMatchObject([{ id: "heist", metadata: { year: 2020 } }]);
});
