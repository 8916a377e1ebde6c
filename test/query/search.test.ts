import { describe, expect, it } from "vitest";
import { KIB } from "../../src/base/bytes.js";
import { SeracError } from "../../src/base/errors.js";
import { ArenaPool } from "../../src/kernels/arena-pool.js";
import { CountingStore } from "../../src/storage/counting-store.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import {
  AMPLE_DISK_CACHE,
  copyInto,
  DOCS,
  failure,
  keysOf,
  lazily,
  type NodeOptions,
  nodeWithIndex,
  numberedRows,
  putAndFlush,
  storedKeys,
  testNode,
} from "../engine/test-node.js";
import { gate, WatchedStore } from "../engine/watched-store.js";
import { nearestRows } from "../support/brute-force.js";
import { clusteredVectors } from "../support/engines.js";
import { judge, METRICS, PLANS, walkedShare } from "./judge.js";

const [ROWS, DIMENSION] = [6000, 48];
const settings = { graphMinRows: 500, maxFileBytes: 200 * KIB };
const vectors = clusteredVectors(ROWS + 500, DIMENSION);
const queries = vectors.slice(-20);
const rowsOf = (metric: string) => {
  // `rank` counts from the row that is farthest from the first query.
  const all = vectors.slice(0, ROWS).map((vector, i) => ({ key: `k${i}`, vector }));
  const ranks = new Map(nearestRows(metric, queries[0], all, ROWS).map(({ key }, at) => [key, ROWS - 1 - at]));
  return all.map((row, i) => ({ ...row, metadata: { lot: i % 1000, rank: ranks.get(row.key)! } }));
};

describe.each(METRICS)("one segment of several files, searched by %s distance", (metric) => {
  const rows = rowsOf(metric);
  const built = lazily(async () => {
    const engine = await nodeWithIndex({ metric, dimension: DIMENSION }, { settings });
    await engine.put(DOCS, rows);
    await engine.optimize(DOCS);
    return engine.parts.vectors.store;
  });
  const open = async () => testNode({ store: await built(), settings, diskCacheBytes: AMPLE_DISK_CACHE });

  it("uses the plan that it is told to", async () => {
    const engine = await open();
    expect((await storedKeys(await built(), /\.parquet$/)).length).toBeGreaterThan(3);
    for (const plan of ["exact", "scan", "graph"] as const) {
      const { segments, vectorsRead } = await engine.search(DOCS, { vector: queries[0], topK: 10, plan });
      expect(segments).toMatchObject([{ plan, passingRows: ROWS }]);
      expect(vectorsRead < ROWS / 10).toBe(plan !== "exact");
    }
    expect(await walkedShare(engine, queries)).toBeGreaterThan(0.8);
  });

  it.each([500, 100, 10, 1])("keeps its recall when a filter passes %i rows in 1,000", async (passing) => {
    const engine = await open();
    const eligible = rows.filter((row) => row.metadata.lot < passing);
    const recallOf = judge(metric, eligible, queries);
    for (const plan of PLANS) {
      const recall = await recallOf(engine, { plan, filter: { lot: { $lt: passing } } });
      expect.soft(recall, `plan ${plan}`).toBeGreaterThanOrEqual(plan === "exact" ? 1 : 0.95);
    }
  });

  it.each([3000, 600, 60])("keeps its recall when only the %i rows farthest from the query pass", async (passing) => {
    const engine = await open();
    const eligible = rows.filter((row) => row.metadata.rank < passing);
    // These queries point the way of the first, but do not stand on the edge that the filter cut around it.
    const near = queries.map((other) => queries[0].map((value, d) => value + 0.3 * other[d]));
    const recallOf = judge(metric, eligible, near);
    for (const plan of PLANS) {
      const recall = await recallOf(engine, { plan, filter: { rank: { $lt: passing } } });
      expect.soft(recall, `plan ${plan}`).toBeGreaterThanOrEqual(0.95);
    }
  });

  it.each([1, 100, 3000, 10_000])("returns %i hits, or all that there are", async (topK) => {
    const engine = await open();
    const recallOf = judge(
      metric,
      rows,
      topK === 1 ? vectors.slice(-100) : queries.slice(0, topK > 100 ? 1 : 10),
      topK,
    );
    for (const plan of [undefined, "scan", "graph"] as const) {
      expect.soft(await recallOf(engine, { plan }), `plan ${plan}`).toBeGreaterThanOrEqual(0.95);
    }
  });

  it("fills the answer at the least effort, and misses nothing at a high one", async () => {
    const engine = await open();
    const recallOf = judge(metric, rows, queries.slice(0, 5));
    for (const plan of ["scan", "graph"] as const) {
      expect(await recallOf(engine, { plan, effort: 1e-6 })).toBeGreaterThan(0);
      expect(await recallOf(engine, { plan, effort: 1000 })).toBe(1);
    }
  });

  it.each([1e-30, 1e-3, 1e3, 1e30])("answers queries that are %d times the size of the rows", async (factor) => {
    const engine = await open();
    const scaled = queries.map((query) => query.map((value) => value * factor));
    const recallOf = judge(metric, rows, scaled);
    for (const plan of ["scan", "graph"] as const) {
      expect.soft(await recallOf(engine, { plan }), `plan ${plan}`).toBeGreaterThanOrEqual(0.9);
    }
  });

  it("returns nothing when no row passes", async () => {
    const engine = await open();
    for (const plan of PLANS) {
      const { hits } = await engine.search(DOCS, { vector: queries[0], topK: 5, plan, filter: { lot: -1 } });
      expect(hits).toEqual([]);
    }
  });
});

describe("several segments and a log tail that replaces and deletes their rows", () => {
  const first = rowsOf("euclidean");
  const replaced = first.filter((_, i) => i % 17 === 0).map((row, i) => ({ ...row, vector: vectors[ROWS + i] }));
  const deleted = keysOf(first.filter((_, i) => i % 23 === 1));
  const live = new Map([...first, ...replaced].map((row) => [row.key, row]));
  for (const key of deleted) live.delete(key);
  const recallOf = judge("euclidean", [...live.values()], queries);

  const built = lazily(async () => {
    const engine = await nodeWithIndex({ dimension: DIMENSION }, { settings });
    for (let at = 0; at < ROWS; at += 2000) await putAndFlush(engine, first.slice(at, at + 2000));
    await engine.put(DOCS, replaced.slice(0, 100));
    await engine.optimize(DOCS, "tiers");
    await engine.put(DOCS, replaced.slice(100));
    await engine.delete(DOCS, deleted);
    return engine.parts.vectors.store;
  });
  const open = async (options: NodeOptions = {}) => testNode({ store: await built(), settings, ...options });

  it.each(PLANS)("are searched as one, with plan %s", async (plan) => {
    const engine = await open({ diskCacheBytes: AMPLE_DISK_CACHE });
    expect((await engine.status(DOCS)).segments.length).toBeGreaterThan(1);
    expect(await recallOf(engine, { plan })).toBeGreaterThanOrEqual(0.95);
    const eligible = [...live.values()].filter((row) => row.metadata.lot >= 900);
    const filtered = await judge("euclidean", eligible, queries)(engine, { plan, filter: { lot: { $gte: 900 } } });
    expect(filtered).toBeGreaterThanOrEqual(0.95);
  });

  it.each(["scan", "graph"] as const)("give the same hits cold and warm, with plan %s", async (plan) => {
    const [cold, warm] = [await open(), await open({ diskCacheBytes: AMPLE_DISK_CACHE })];
    await warm.search(DOCS, { vector: queries[0], topK: 1, plan: "exact" });
    for (const vector of queries) {
      const request = { vector, topK: 20, plan, returnMetadata: true };
      const { hits } = await cold.search(DOCS, request);
      expect((await warm.search(DOCS, request)).hits).toEqual(hits);
      expect(hits.map((hit) => hit.metadata)).toEqual(hits.map((hit) => live.get(hit.key)!.metadata));
    }
  });

  it.each(["scan", "graph"] as const)("keep their recall by %s with a cache smaller than the vectors", async (plan) => {
    const engine = await open({ diskCacheBytes: (ROWS * DIMENSION * 4) / 4 });
    const recalls = await Promise.all([recallOf(engine, { plan }), recallOf(engine, { plan })]);
    expect(Math.min(...recalls)).toBeGreaterThanOrEqual(0.95);
    if (plan === "graph") expect(await walkedShare(engine, queries)).toBeGreaterThan(0.8);
  });

  it("answer under a memory budget smaller than any of them, and then hold none", async () => {
    const engine = await open({ memoryBytes: KIB });
    const recalls = await Promise.all([recallOf(engine), recallOf(engine, { plan: "graph" })]);
    expect(Math.min(...recalls)).toBeGreaterThanOrEqual(0.95);
    expect(engine.parts.vectors.segments.usedBytes).toBe(0);
  });

  it("answer when they lie in several arenas", async () => {
    const arenas = new ArenaPool(128 * KIB);
    const seen = new Set();
    const allocate = arenas.allocate.bind(arenas);
    arenas.allocate = (bytes) => {
      const block = allocate(bytes);
      seen.add(block.arena);
      return block;
    };
    const engine = await open({ arenas, diskCacheBytes: AMPLE_DISK_CACHE });
    for (const plan of [undefined, "scan", "graph"] as const) {
      expect(await recallOf(engine, { plan })).toBeGreaterThanOrEqual(0.95);
    }
    expect(seen.size).toBeGreaterThan(2);
  });

  it("cost a cold node a few round trips, however many they are", async () => {
    const store = await copyInto(new WatchedStore(), await built());
    await (await testNode({ store, settings })).flush(DOCS);
    const request = { vector: queries[0], topK: 10 };
    const [plain, full] = [await testNode({ store }), await testNode({ store })];
    // The root, the end of the log, the segments, the vectors; then also a filter's column, and metadata.
    expect(await store.roundTripsOf(() => plain.search(DOCS, request))).toBeLessThanOrEqual(4);
    const filtered = { ...request, filter: { lot: { $lt: 500 } }, returnMetadata: true };
    expect(await store.roundTripsOf(() => full.search(DOCS, filtered))).toBeLessThanOrEqual(6);
  });

  it("leak no arena memory, whether queries succeed or fail at any request", async () => {
    const store = await copyInto(new WatchedStore(), await built());
    const engine = await testNode({ store, settings });
    const request = { vector: queries[0], topK: 10, filter: { lot: { $lt: 500 } }, returnMetadata: true };
    await engine.search(DOCS, request);
    const { arenas } = engine.parts.vectors;
    const restingBytes = arenas.usedBytes;
    const outcomes = new Set<string>();
    for (let failAt = 0; failAt < 40; failAt++) {
      let left = failAt * 4;
      store.before = () => left-- === 0 && Promise.reject(new SeracError("unavailable", "throttled"));
      const settled = await Promise.allSettled(PLANS.map((plan) => engine.search(DOCS, { ...request, plan })));
      for (const outcome of settled) outcomes.add(outcome.status === "rejected" ? outcome.reason.code : "answered");
      expect(arenas.usedBytes).toBe(restingBytes);
    }
    expect([...outcomes].sort()).toEqual(["answered", "unavailable"]);
    store.before = () => {};
    await engine.dropIndex(DOCS);
    expect([arenas.usedBytes, engine.parts.vectors.segments.usedBytes]).toEqual([0, 0]);
  });

  it("finish a query that a flush and a merge overtake", async () => {
    const store = await copyInto(new WatchedStore(), await built());
    const engine = await testNode({ store, settings });
    const request = { vector: queries[0], topK: 50, returnMetadata: true };
    const { hits } = await engine.search(DOCS, request);
    const [reached, resume] = [gate(), gate()];
    store.before = (_, key) => key.endsWith(".parquet") && (reached.open(), resume.opened);
    const slow = engine.search(DOCS, request);
    await reached.opened;
    store.before = () => {};
    await engine.optimize(DOCS);
    await engine.search(DOCS, request);
    resume.open();
    expect((await slow).hits).toEqual(hits);
  });
});

describe("a warm node", () => {
  async function warmNode() {
    const clock = new SteppedClock();
    const store = new CountingStore(new WatchedStore());
    const engine = await nodeWithIndex({}, { store, clock, diskCacheBytes: AMPLE_DISK_CACHE });
    await putAndFlush(engine, numberedRows(0, 600));
    await engine.put(DOCS, numberedRows(600, 610));
    const requests = () => Object.values(store.counters.requests).reduce((sum, count) => sum + count);
    return { clock, store, engine, requests };
  }
  const request = { vector: [0, 0, 0, 0], topK: 3, filter: { n: { $gt: 5 } }, returnMetadata: true };

  it("makes one request for a search, a get or a list", async () => {
    const { engine, requests } = await warmNode();
    const before = requests();
    await engine.search(DOCS, request);
    await engine.get(DOCS, ["row-00003"], { vector: true, metadata: true });
    await engine.list(DOCS, { limit: 1000, vector: true, metadata: true });
    expect(requests() - before).toBe(3);
  });

  it("makes none for a query that accepts a stale answer, until half of its time has passed", async () => {
    const { clock, store, engine, requests } = await warmNode();
    await engine.search(DOCS, request);
    await (await testNode({ store, clock })).delete(DOCS, ["row-00006"]);
    const nearest = async () => (await engine.search(DOCS, { ...request, maxStalenessMs: 1000 })).hits[0].key;
    const before = requests();
    await clock.advance(499);
    expect([await nearest(), requests()]).toEqual(["row-00006", before]);
    await clock.advance(501);
    expect(await nearest()).toBe("row-00007");
  });
});

it("orders hits at equal distances by their keys", async () => {
  const engine = await nodeWithIndex();
  const rowsAt = (...keys: string[]) => keys.map((key) => ({ key, vector: [1, 2, 3, 4] }));
  await putAndFlush(engine, rowsAt("d", "😀", "a"));
  await engine.put(DOCS, rowsAt("c", "\uffff", "b"));
  const { hits } = await engine.search(DOCS, { vector: [0, 0, 0, 0], topK: 10 });
  expect(keysOf(hits)).toEqual(["a", "b", "c", "d", "\uffff", "😀"]);
});

it.each([
  [{ topK: 0 }, "topK"],
  [{ topK: 1.5 }, "1.5"],
  [{ topK: 1e6 }, "1000000"],
  [{ effort: 0 }, "effort"],
  [{ effort: NaN }, "NaN"],
  [{ vector: [1, 2, 3] }, "3 dimensions"],
  [{ vector: [1, 2, NaN, 4] }, "position 2"],
  [{ vector: [1, 1e39, 3, 4] }, "1e+39"],
  [{ vector: [0, 0, 0, 0] }, "zero vector"],
])("refuses a query with %j", async (change, words) => {
  const engine = await nodeWithIndex({ metric: "cosine" });
  await expect(engine.search(DOCS, { vector: [1, 2, 3, 4], topK: 1, ...change })).rejects.toMatchObject(
    failure("invalid", words),
  );
});
