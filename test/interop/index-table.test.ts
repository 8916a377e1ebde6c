import { join } from "node:path";
import { afterAll, beforeAll, describe, expect, it, onTestFinished } from "vitest";
import { startServer } from "../../src/api/server.js";
import { systemClock } from "../../src/base/clock.js";
import { type JsonObject, parseJson } from "../../src/base/json.js";
import { systemRuntime } from "../../src/base/runtime.js";
import type { EngineOptions } from "../../src/engine/open-engine.js";
import { listAll } from "../../src/storage/store.js";
import type { IndexStatus } from "../../src/vectors/index-status.js";
import type { RowInput } from "../../src/vectors/row.js";
import { clusteredVectors, testEngine, testFolder } from "../support/engines.js";
import { readWithDuckDb, readWithPyIceberg, type Row } from "./support/outside-readers.js";
import { type S3Service, startMinio } from "./support/s3-services.js";

const NAME = { bucket: "lake", index: "reports" };
const DIMENSION = 6;
const RETENTION_MS = 60_000;
/** Small enough that a segment of a few hundred rows has several data files. */
const SETTINGS = { maxFileBytes: 8192, retentionMs: RETENTION_MS };

let minio: S3Service;
let storeCount = 0;

beforeAll(async () => {
  minio = await startMinio();
  await minio.createBucket("lake");
});
afterAll(() => minio?.stop());

type Place = Pick<EngineOptions, "store" | "s3">;

const PLACES: [string, () => Place][] = [
  ["in a folder with a space in its name", () => ({ store: join(testFolder(), "my store") })],
  ["on MinIO", () => ({ store: `s3://lake/store-${storeCount++}`, s3: { endpoint: minio.endpoint } })],
];

const keysFrom = (first: number, end: number) => Array.from({ length: end - first }, (_, i) => `r${first + i}`);

/** Rows of different versions differ in their vectors and in their metadata. */
function reports(first: number, end: number, version = 1): RowInput[] {
  const vectors = clusteredVectors(end, DIMENSION, version);
  return keysFrom(first, end).map((key, i) => {
    const n = first + i;
    const metadata = { team: ["db", "net", "web"][(n + version) % 3], cost: n / 4, open: n % 2 === 0, version };
    return { key, vector: vectors[n], metadata: n % 7 === 0 ? { version } : metadata };
  });
}

/** The form in which rows are compared. Metadata is sorted pairs, so that `__proto__` counts like any other name. */
function comparable(rows: Iterable<{ key: string; vector: ArrayLike<number>; metadata?: object }>) {
  return Array.from(rows, ({ key, vector, metadata }) => ({
    key,
    vector: Array.from(vector, Math.fround),
    metadata: metadata && Object.entries(metadata).sort(([a], [b]) => (a < b ? -1 : 1)),
  })).sort((a, b) => (a.key < b.key ? -1 : 1));
}

/** What a user of another engine would do, with nothing but the list of columns. */
function reassemble(row: Row, columns: IndexStatus["table"]["columns"]) {
  expect(Object.keys(row)).toEqual(["key", "vector", "_extra", ...columns.map(({ name }) => name)]);
  // The line above has checked the names; these are the types of the three fixed columns.
  const { key, vector, _extra } = row as { key: string; vector: number[]; _extra: string | null };
  const typed = columns.map(({ field, name }) => [field, row[name]]).filter(([, value]) => value !== null);
  const entries = [...typed, ...Object.entries(parseJson(_extra ?? "{}")!)];
  const metadata = _extra === null && typed.length === 0 ? undefined : Object.fromEntries(entries);
  expect(Object.keys(metadata ?? {}), `no field of ${key} is in two places`).toHaveLength(entries.length);
  return { key, vector, metadata };
}

interface ListReply {
  vectors: { key: string; data: { float32: number[] }; metadata?: JsonObject }[];
  nextToken?: string;
}

/** Without the SDK, whose parser does not keep every name and number. */
async function listVectors(url: string) {
  const request = { vectorBucketName: NAME.bucket, indexName: NAME.index, returnData: true, returnMetadata: true };
  const rows: ListReply["vectors"] = [];
  let nextToken: string | undefined;
  do {
    const body = JSON.stringify({ ...request, maxResults: 200, nextToken });
    const response = await fetch(`${url}/ListVectors`, { method: "POST", body });
    const text = await response.text();
    expect(response.status, text).toBe(200);
    // The shape of the protocol's reply, which the comparison then checks.
    const reply = parseJson(text) as unknown as ListReply;
    rows.push(...reply.vectors);
    nextToken = reply.nextToken;
  } while (nextToken);
  return rows.map(({ key, data, metadata }) => ({ key, vector: data.float32, metadata }));
}

/** An index behind a server, with a record of what it should hold. Every write is flushed. */
async function openIndex(place: Place) {
  let skippedMs = 0;
  const runtime = { ...systemRuntime, clock: { ...systemClock, now: () => Date.now() + skippedMs } };
  const engine = await testEngine({ ...place, settings: SETTINGS, runtime });
  const server = await startServer(engine, { port: 0 });
  onTestFinished(() => server.close());
  await engine.buckets.create(NAME.bucket);
  await engine.indexes.create(NAME, { dimension: DIMENSION, metric: "euclidean", nonFilterableFields: [] });
  const written = new Map<string, RowInput>();

  async function readTable(where?: string) {
    const { metadataLocation, columns } = (await engine.status(NAME)).table;
    const [pyIceberg, duckDb] = await Promise.all(
      [readWithPyIceberg, readWithDuckDb].map(async (read) => {
        const rows = await read(metadataLocation, { s3Endpoint: place.s3?.endpoint, where });
        return comparable(rows.map((row) => reassemble(row, columns)));
      }),
    );
    return { pyIceberg, duckDb };
  }

  return {
    engine,
    skipTime: (ms: number) => (skippedMs += ms),
    async put(rows: RowInput[]) {
      await engine.put(NAME, rows);
      for (const row of rows) written.set(row.key, row);
      await engine.flush(NAME);
    },
    async delete(keys: string[]) {
      await engine.delete(NAME, keys);
      for (const key of keys) written.delete(key);
      await engine.flush(NAME);
    },
    async countFiles(kind: RegExp) {
      let count = 0;
      for await (const { key } of listAll(engine.parts.vectors.store, "vectors/data/")) if (kind.test(key)) count++;
      return count;
    },
    async expectAllAgree(rowCount: number) {
      const listed = comparable(await listVectors(server.url));
      expect(listed).toEqual(comparable(written.values()));
      expect(listed).toHaveLength(rowCount);
      expect(await readTable()).toEqual({ pyIceberg: listed, duckDb: listed });
    },
    async expectSameRows(where: string, filter: JsonObject) {
      const { hits } = await engine.search(NAME, { vector: new Float32Array(DIMENSION), topK: 1000, filter });
      expect(hits.length, where).toBeGreaterThan(0);
      expect(hits.length, where).toBeLessThan(written.size);
      const rows = comparable(hits.map(({ key }) => written.get(key)!));
      expect(await readTable(where), where).toEqual({ pyIceberg: rows, duckDb: rows });
    },
  };
}

const POSITION_DELETES = /-deletes\.parquet$/;
const MANIFEST_LISTS = /\/snap-[^/]*\.avro$/;

/** As JSON text, in which `__proto__` is an ordinary name. */
const AWKWARD_METADATA = [
  `{"title": "lower", "Title": "upper", "TITLE": 3}`,
  `{"key": "not the key", "vector": [1.5, -2], "_extra": "mine", "_pos": 4}`,
  `{"a.b": 1, "a_b": 2, "a b": 3, "": "no name", "größe": true, "1st": "x", "select": "y"}`,
  `{"__proto__": "text", "constructor": false}`,
  `{"__proto__": {"nested": 1}}`,
  `{"tags": ["x", "", "🧊"], "sizes": [0.1, 1e300]}`,
  `{"tags": [], "sizes": [1, "two"]}`,
  `{"tags": "not a list", "cost": "free", "team": 7, "open": null}`,
  `{"id": 9007199254740993, "cost": 18446744073709551615, "team": ""}`,
  `{}`,
];

describe.each(PLACES)("PyIceberg and DuckDB find what ListVectors gives, %s,", (_, place) => {
  it("when the index is new, after puts, and after every row is deleted", async () => {
    const index = await openIndex(place());
    await index.expectAllAgree(0);

    await index.put(reports(0, 300));
    await index.put([...reports(300, 320), { key: "no metadata, 🧊", vector: [0.1, -1e-30, 3e30, 0, 1, -1] }]);
    expect(await index.countFiles(/\.parquet$/)).toBeGreaterThan(2);
    await index.expectAllAgree(321);

    await index.delete([...keysFrom(0, 320), "no metadata, 🧊"]);
    await index.expectAllAgree(0);
    await index.engine.optimize(NAME);
    expect((await index.engine.status(NAME)).segments).toEqual([]);
    await index.expectAllAgree(0);
  });

  it("after upserts and deletes, after a merge, and after old snapshots are cleaned up", async () => {
    const index = await openIndex(place());
    await index.put(reports(0, 300));
    await index.put(reports(250, 400, 2));
    await index.delete([...keysFrom(0, 20), ...keysFrom(290, 310)]);
    await index.put(reports(10, 30, 3));
    expect((await index.engine.status(NAME)).segments.map(({ deletedRows }) => deletedRows)).toEqual([80, 20, 0]);
    expect(await index.countFiles(POSITION_DELETES)).toBeGreaterThan(1);
    await index.expectAllAgree(370);

    await index.engine.optimize(NAME);
    expect((await index.engine.status(NAME)).segments).toMatchObject([{ rows: 370, deletedRows: 0 }]);
    await index.expectAllAgree(370);

    await index.delete(["r100"]);
    expect(await index.countFiles(MANIFEST_LISTS)).toBe(6);
    index.skipTime(2 * RETENTION_MS);
    await index.engine.optimize(NAME);
    expect([await index.countFiles(MANIFEST_LISTS), await index.countFiles(POSITION_DELETES)]).toEqual([1, 1]);
    await index.expectAllAgree(369);
  });

  it("after an erase, and after the writes that follow it", async () => {
    const index = await openIndex(place());
    await index.put(reports(200, 300));
    await index.engine.createTag(NAME, "early");
    await index.put(reports(0, 200));
    await index.put(reports(100, 110, 2));
    await index.delete([...keysFrom(150, 170), "r250"]);
    await index.engine.createTag(NAME, "late");
    expect(await index.engine.erase(NAME, ["r1"])).toEqual({ removedTags: ["late"] });
    expect(await index.countFiles(MANIFEST_LISTS)).toBe(2);
    await index.expectAllAgree(279);
    await index.put(reports(160, 165, 3));
    await index.expectAllAgree(284);
  });

  it("after awkward field names and mixed types have evolved the schema", async () => {
    const index = await openIndex(place());
    await index.put(reports(0, 50));
    const vectors = clusteredVectors(AWKWARD_METADATA.length, DIMENSION);
    // Each text is a JSON object.
    const rows = AWKWARD_METADATA.map((json, i) => ({
      key: `odd${i}`,
      vector: vectors[i],
      metadata: parseJson(json) as JsonObject,
    }));
    await index.put(rows.slice(0, 3));
    await index.put(rows.slice(3));
    const { columns } = (await index.engine.status(NAME)).table;
    expect(columns.map(({ field }) => field)).toEqual(
      expect.arrayContaining(["title", "Title", "key", "a.b", "__proto__", "tags", "sizes"]),
    );
    await index.expectAllAgree(60);
    // The first data file has no such column.
    await index.expectSameRows(`${columns.find(({ field }) => field === "Title")!.name} = 'upper'`, { Title: "upper" });

    await index.engine.optimize(NAME);
    await index.expectAllAgree(60);
  });

  it("and a SQL filter on typed columns passes the rows that the same filter passes in a search", async () => {
    const index = await openIndex(place());
    await index.put(reports(0, 300));
    await index.put(reports(200, 400, 2));
    await index.delete(keysFrom(100, 120));
    await index.expectSameRows("team = 'db' AND cost >= 24.75", { team: "db", cost: { $gte: 24.75 } });
    await index.expectSameRows("team IN ('net', 'web') AND open = true", { team: { $in: ["net", "web"] }, open: true });
    await index.expectSameRows("cost IS NULL OR cost > 99.5", {
      $or: [{ cost: { $exists: false } }, { cost: { $gt: 99.5 } }],
    });
  });
});
