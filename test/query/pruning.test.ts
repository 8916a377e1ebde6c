import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import type { Engine } from "../../src/engine/engine.js";
import { CountingStore } from "../../src/storage/counting-store.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import type { RowInput } from "../../src/vectors/row.js";
import {
  AMPLE_DISK_CACHE,
  copyInto,
  DOCS,
  keysOf,
  lazily,
  putAndFlush,
  restart,
  storedKeys,
  testNode,
} from "../engine/test-node.js";
import { ask, columns, indexedNode, keysFor, keysWhere, ORIGIN } from "../engine/test-service.js";
import { WatchedStore } from "../engine/watched-store.js";
import { nearestRows } from "../support/brute-force.js";
import { clusteredVectors } from "../support/engines.js";

const DAY_MS = 86_400_000;
const START_MS = Date.UTC(2020, 0, 1);
const iso = (ms: number) => new Date(ms).toISOString();
const [query, ...vectors] = clusteredVectors(3654 + 1, 16);

/** Two rows a day for five years. */
const ROWS = vectors.map((vector, i) => ({
  key: `row-${i}`,
  vector,
  metadata: {
    opened: iso(START_MS + (i * DAY_MS) / 2),
    customer: `c${i % 7}`,
    text: `report ${i % 3 ? "disk" : "network"}`,
  },
}));
const LIVE = ROWS.filter((_, i) => i % 10 !== 0);
const WINDOW = "opened >= '2022-03-10' AND opened < TIMESTAMP '2022-03-10' + interval '90 days'";
const inWindow = ({ metadata }: (typeof ROWS)[0]) => metadata.opened >= "2022-03-10" && metadata.opened < "2022-06-08";

const fiveYears = lazily(async () => {
  const schema = { columns: columns({ opened: "timestamp" }), partitionBy: [{ column: "opened", transform: "month" }] };
  const engine = await indexedNode({ dimension: 16, textField: "text", schema }, { settings: { graphMinRows: 1000 } });
  await engine.put(DOCS, ROWS);
  await engine.optimize(DOCS);
  await engine.delete(DOCS, keysOf(ROWS.filter((row) => !LIVE.includes(row))));
  await engine.flush(DOCS);
  return copyInto(new MemoryStore(), engine.parts.vectors.store);
});

async function rootOf(store: MemoryStore) {
  const [key] = await storedKeys(store, /indexes/);
  const text = Buffer.from((await store.get(key))!.bytes).toString();
  return JSON.parse(text).body.value;
}

describe("five years partitioned by month", () => {
  it.each([
    ["a vector query", { vector: query }],
    ["a hybrid query", { vector: query, text: "disk", groupBy: "customer" }],
    ["a listing", { topK: 1000, includeVectors: true }],
  ])("open no file outside a 90-day window for %s, nor warm one", async (_, request) => {
    const store = await copyInto(new WatchedStore(), await fiveYears());
    const files = (await rootOf(store)).segments[0].files;
    const march = (2022 - 1970) * 12 + 2;
    const inside = files.filter(({ partition: [month] }) => month >= march && month <= march + 3);
    expect([files.length, inside.length]).toEqual([60, 4]);

    const opened = new Set<string>();
    store.before = (_, key) => key.endsWith(".parquet") && opened.add(key);
    const engine = await testNode({ store, diskCacheBytes: AMPLE_DISK_CACHE });
    const { hits, plan } = await ask(engine, { ...request, where: `${WINDOW} AND customer <> 'c1'`, explain: true });
    await engine.close();
    expect(hits.length).toBeGreaterThan(5);
    expect([...opened].sort()).toEqual(keysOf(inside).sort());
    expect(plan).toMatchObject({ files: 60, prunedFiles: 56 });
  });

  it("never lose the best hit as the window widens, by any plan", async () => {
    const engine = await testNode({ store: await copyInto(new MemoryStore(), await fiveYears()) });
    for (let days = 1; days < 2000; days *= 2) {
      const [from, to] = [-days, days].map((offset) => iso(START_MS + (900 + offset) * DAY_MS));
      const passing = LIVE.filter(({ metadata }) => metadata.opened >= from && metadata.opened <= to);
      const [best] = nearestRows("euclidean", query, passing, 1);
      for (const plan of [undefined, "exact", "scan", "graph"] as const) {
        const request = { vector: query, topK: 10, plan, where: "opened BETWEEN :from AND :to", params: { from, to } };
        const { hits } = await engine.search(DOCS, request);
        expect([hits.length, hits[0].key], `${days} days, ${plan}`).toEqual([Math.min(10, passing.length), best.key]);
      }
    }
  });

  it("give right answers to negations while only some files' columns are in RAM", async () => {
    const engine = await testNode({ store: await copyInto(new MemoryStore(), await fiveYears()) });
    const random = seededRandom(3);
    for (let round = 0; round < 40; round++) {
      const from = iso(START_MS + Math.floor(random() * 1800) * DAY_MS);
      const to = iso(Date.parse(from) + 40 * DAY_MS);
      const where = `NOT (opened < '${from}' OR opened >= '${to}') AND (customer IS NULL OR customer <> 'c3')`;
      const expected = LIVE.filter(({ metadata: m }) => m.opened >= from && m.opened < to && m.customer !== "c3");
      expect(await keysWhere(engine, where)).toEqual(keysOf(expected).sort());
    }
  });

  it("are explained: the plan, its rows, and what was read from where", async () => {
    const store = new CountingStore(await copyInto(new MemoryStore(), await fiveYears()));
    const engine = await testNode({ store, diskCacheBytes: AMPLE_DISK_CACHE });
    await engine.put(DOCS, [{ ...ROWS.find(inWindow)!, key: "unflushed" }]);
    const request = { vector: query, where: WINDOW, explain: true };
    const before = { requests: store.counters.requests.get, bytes: store.counters.bytesRead };
    const cold = (await engine.count({ ...DOCS, where: WINDOW, explain: true })).plan!;
    expect(cold.storeRequests).toBe(store.counters.requests.get - before.requests);
    expect(cold.bytesRead.store).toBe(store.counters.bytesRead - before.bytes);

    await expect.poll(async () => (await ask(engine, request)).plan!.bytesRead.store).toBe(0);
    // Another request's reads are not booked to this one.
    const [{ plan }] = await Promise.all([ask(engine, request), ask(engine, { vector: query })]);
    const matchingRows = LIVE.filter(inWindow).length;
    expect(plan).toMatchObject({
      mode: "vector",
      matchingRows: matchingRows + 1,
      memtable: { rows: 1, matchingRows: 1 },
      segments: [{ plan: "scan", rows: ROWS.length, matchingRows, hops: 0 }],
      storeRequests: 1,
    });
    expect(plan!.segments[0].actualRows).toBeGreaterThan(10);
    expect(plan!.bytesRead.disk).toBeGreaterThanOrEqual(plan!.vectorsRead * 16 * 4);
    expect(plan!.bytesRead.ram).toBeGreaterThan(0);
    expect(plan!.stages.map(({ stage }) => stage)).toEqual(["sync", "filter", "vector", "fetch"]);
  });

  it("fall back on the table's delete files when their summary is lost", async () => {
    const store = await copyInto(new MemoryStore(), await fiveYears());
    const summaries = await storedKeys(store, /\.deletes$/);
    expect(summaries).toHaveLength(1);
    await store.delete(summaries[0]);
    expect(await keysWhere(await testNode({ store }), "true")).toEqual(keysOf(LIVE).sort());
  });
});

const rowsWith = (values: readonly object[]) =>
  values.map((metadata, i) => ({ key: `k${String(i).padStart(3, "0")}`, vector: [i, 0, 0, 0], metadata }) as RowInput);

const planFor = async (engine: Engine, where: string) => (await ask(engine, { where, explain: true })).plan!;

describe("statistics", () => {
  it("rule out whole segments, which are then not even loaded, and row groups", async () => {
    const store = new WatchedStore();
    let engine = await indexedNode({}, { store, settings: { rowGroupRows: 1 } });
    const rows = rowsWith(Array.from({ length: 20 }, (_, n) => ({ n })));
    await putAndFlush(engine, rows.slice(0, 10));
    await putAndFlush(engine, rows.slice(10));
    engine = await restart(engine);
    const segments = new Set<string>();
    store.before = (_, key) => key.endsWith(".segment") && segments.add(key);
    expect((await planFor(engine, "n IN (12, 17)")).segments).toMatchObject([
      { plan: "pruned", prunedFiles: 1 },
      { plan: "filter", prunedFiles: 0, prunedRowGroups: 8, matchingRows: 2 },
    ]);
    expect(segments.size).toBe(1);
  });

  it("rule out the buckets that an equality does not hash to", async () => {
    const schema = { columns: columns({ id: "long" }), partitionBy: [{ column: "id", transform: "bucket[8]" }] };
    const engine = await indexedNode({ schema });
    await putAndFlush(engine, rowsWith(Array.from({ length: 200 }, (_, id) => ({ id }))));
    expect(await planFor(engine, "id = 100")).toMatchObject({ files: 8, prunedFiles: 7, matchingRows: 1 });
    expect(await planFor(engine, "id <> 100")).toMatchObject({ prunedFiles: 0, matchingRows: 199 });
  });

  it.each([
    ["ratio > 5", [0, 2]],
    ["ratio = 'NaN'", [0]],
    ["NOT (ratio < 5)", [0, 2]],
    [`"a.b" >= '2024-03-01T00:00:00Z'`, [0]],
    ["a.b < '2024-03-01'", [1]],
    ["at >= '2024-03-01'", [0]],
    ["long > :prefix", [1]],
    ["big > 9007199254740992", [2]],
  ])("keep the rows of %s", async (where, expected) => {
    const schema = {
      columns: columns({ ratio: "double", at: "timestamp" }),
      partitionBy: [{ column: "at", transform: "day" }],
    };
    const engine = await indexedNode({ schema }, { settings: { rowGroupRows: 1 } });
    const [late, early, prefix] = ["2024-02-29T20:00:00-08:00", "2024-03-01T05:00:00+09:00", "x".repeat(40)];
    const rows = rowsWith([
      { ratio: "NaN", "a.b": late, at: late, big: 2n ** 53n },
      { ratio: 1, "a.b": early, at: early, long: `${prefix}y` },
      { ratio: "Infinity", long: prefix, big: 2n ** 53n + 1n },
    ]);
    await putAndFlush(engine, rows);
    const params = where.includes(":prefix") ? { prefix } : {};
    for (const pruning of [true, false]) {
      const { hits } = await engine.search(DOCS, { where, params, topK: 10, pruning });
      expect(keysOf(hits)).toEqual(expected.map((i) => rows[i].key));
    }
  });
});

it("puts the smallest partitions in one file when a segment has too many, and loses no row", async () => {
  const schema = { columns: columns({ tenant: "string" }), partitionBy: [{ column: "tenant", transform: "identity" }] };
  const engine = await indexedNode({ schema }, { settings: { maxPartitions: 4 } });
  const rows = rowsWith(Array.from({ length: 60 }, (_, i) => ({ tenant: i < 30 ? "big" : `t${i % 10}` })));
  await putAndFlush(engine, rows);
  await engine.delete(DOCS, ["k039"]);
  await engine.optimize(DOCS);
  expect(await planFor(engine, "tenant = 'big'")).toMatchObject({ files: 4, prunedFiles: 3, matchingRows: 30 });
  expect(await keysFor(await restart(engine), { vector: ORIGIN, where: "tenant = 't9'" })).toEqual(["k049", "k059"]);
});

it("frees the columns that queries no longer use before it frees a segment", async () => {
  const store = new WatchedStore();
  const writer = await indexedNode({}, { store });
  const fields = Array.from({ length: 12 }, (_, i) => `f${i}`);
  const values = Array.from({ length: 500 }, (_, n) =>
    Object.fromEntries(fields.map((field) => [field, `${n}`.padEnd(200, "x")])),
  );
  await putAndFlush(writer, rowsWith(values));
  const engine = await testNode({ store, memoryBytes: 400_000 });
  let loads = 0;
  store.before = (_, key) => key.endsWith(".segment") && loads++;
  for (const field of fields) {
    expect((await engine.count({ ...DOCS, where: `${field} LIKE '7x%'` })).count).toBe(1);
    expect(engine.parts.vectors.segments.usedBytes).toBeLessThanOrEqual(400_000);
  }
  expect(loads).toBe(1);
});
