import { describe, expect, it, vi } from "vitest";
import { MIB } from "../../src/base/bytes.js";
import { SeracError } from "../../src/base/errors.js";
import type { Engine } from "../../src/engine/engine.js";
import { CountingStore } from "../../src/storage/counting-store.js";
import { DEFAULT_SETTINGS } from "../../src/vectors/settings.js";
import { SteppedClock } from "./stepped-clock.js";
import { definitionOf, keysOf, type NodeOptions, numberedRows, restart, storedKeys, testNode } from "./test-node.js";
import { gate, WatchedStore } from "./watched-store.js";

const { flushAgeMs, retentionMs } = DEFAULT_SETTINGS;
const LONG_ENOUGH_MS = 3 * retentionMs;
const ROOT = /^vectors\/indexes\//;

async function nodeWithIndexes(count: number, options: NodeOptions, dimension = 4) {
  const [clock, watched, errors] = [new SteppedClock(), new WatchedStore(), [] as string[]];
  const store = new CountingStore(watched);
  const onError = (task: string, error: unknown) => errors.push(`${task}: ${String(error)}`);
  const shared = { clock, store, background: true, onError, ...options };
  const engine = await testNode(shared);
  const names = Array.from({ length: count }, (_, i) => ({ bucket: "shop", index: `tenant-${i}` }));
  await engine.buckets.create("shop");
  for (const name of names) await engine.indexes.create(name, definitionOf({ dimension }));
  const requestsOf = async (work: () => Promise<unknown>) => {
    const total = () => Object.values(store.counters.requests).reduce((sum, each) => sum + each);
    const before = total();
    await work();
    return total() - before;
  };
  return { engine, names, clock, store, watched, errors, shared, requestsOf };
}

type Name = { bucket: string; index: string };
const keysIn = async (engine: Engine, name: Name) => keysOf((await engine.list(name, { limit: 1000 })).rows);
const SEGMENTS = /\.segment$/;

describe("past the limit on open indexes", () => {
  const openLimits = { indexes: 3 };

  it("the least recently used is closed, and opened again with its unflushed rows", async () => {
    const { engine, names, watched } = await nodeWithIndexes(4, { openLimits });
    for (const i of [0, 1, 2, 0, 3]) await engine.put(names[i], numberedRows(i, i + 1));
    const opened: string[] = [];
    watched.before = (_, key) => ROOT.test(key) && opened.push(key);
    for (const i of [0, 2, 3, 1]) expect(await keysIn(engine, names[i])).toEqual([`row-0000${i}`]);
    expect(opened).toEqual(["vectors/indexes/shop/tenant-1.json"]);
  });

  it("memory does not grow with the indexes, flushed or not", async () => {
    const { engine, names } = await nodeWithIndexes(12, { openLimits });
    const { arenas, segments } = engine.parts.vectors;
    const used: number[][] = [];
    for (const name of names) {
      await engine.put(name, numberedRows(0, 20));
      await engine.flush(name);
      await engine.put(name, numberedRows(20, 30));
      await keysIn(engine, name);
      used.push([arenas.usedBytes, segments.usedBytes]);
    }
    expect(used.at(-1)![0]).toBe(used[0][0] * 3);
    expect(used.at(-1)![1]).toBeLessThan(used[0][1] * 3.5);
  });

  it("an index in use stays open", async () => {
    const { engine, names, watched } = await nodeWithIndexes(6, { openLimits });
    const [reached, resume] = [gate(), gate()];
    watched.before = (operation) => operation === "putIf" && (reached.open(), resume.opened);
    const slow = engine.put(names[0], numberedRows(0, 1));
    await reached.opened;
    for (const name of names.slice(1)) await keysIn(engine, name);
    const read: string[] = [];
    watched.before = (_, key) => read.push(key);
    resume.open();
    await slow;
    expect(await keysIn(engine, names[0])).toEqual(["row-00000"]);
    expect(read.filter((key) => ROOT.test(key))).toEqual([]);
  });

  it("an erase is wiped from the caches until that succeeds, and not again at each open", async () => {
    const { engine, names, clock, store } = await nodeWithIndexes(1, { openLimits: { indexes: 0 } });
    const other = await testNode({ store, clock });
    const wipe = vi.spyOn(engine.parts.vectors.segments, "wipe").mockRejectedValueOnce(new Error("no room"));
    const wipes: number[] = [];
    for (const isErased of [true, false, false, true, false]) {
      if (isErased) await other.erase(names[0], ["row"]);
      await keysIn(engine, names[0]);
      await clock.advance(0);
      wipes.push(wipe.mock.calls.length);
    }
    expect(wipes).toEqual([1, 2, 2, 3, 3]);
  });

  it("closed indexes are flushed, merged and cleaned, and then make no request and hold no timer", async () => {
    const { engine, names, clock, store, errors, requestsOf } = await nodeWithIndexes(8, { openLimits });
    for (let round = 0; round < 4; round++) {
      for (const name of names) await engine.put(name, numberedRows(round, round + 1));
      await clock.advance(flushAgeMs + 1000);
    }
    await clock.advance(LONG_ENOUGH_MS);
    expect(await storedKeys(store, /\.log$/)).toEqual([]);
    expect(await storedKeys(store, SEGMENTS)).toHaveLength(names.length);
    expect([clock.pendingTimers, await requestsOf(() => clock.advance(LONG_ENOUGH_MS)), errors]).toEqual([0, 0, []]);
    for (const name of names) expect(await keysIn(engine, name)).toHaveLength(4);
  });

  it("being opened and closed over and over does not put a flush off", async () => {
    const { engine, names, clock, store } = await nodeWithIndexes(8, { openLimits });
    for (const name of names) await engine.put(name, numberedRows(0, 1));
    for (let round = 0; round < 4; round++) {
      await clock.advance(flushAgeMs / 3);
      for (const name of names) await keysIn(engine, name);
    }
    expect((await storedKeys(store, SEGMENTS)).length).toBeGreaterThanOrEqual(names.length - openLimits.indexes);
  });

  it("the work of a closed index outlasts a store that is down, and ends with a drop", async () => {
    const { engine, names, clock, store, watched, errors } = await nodeWithIndexes(6, { openLimits });
    for (const name of names) await engine.put(name, numberedRows(0, 1));
    await (await testNode({ store, clock })).dropIndex(names[0]);
    watched.before = () => Promise.reject(new SeracError("unavailable", "the store is down"));
    await clock.advance(2 * flushAgeMs);
    expect(errors).toContainEqual(expect.stringMatching(/tenant-1: .*the store is down/));
    watched.before = () => {};
    await clock.advance(LONG_ENOUGH_MS);
    expect([(await storedKeys(store, SEGMENTS)).length, clock.pendingTimers]).toEqual([5, 0]);
  });
});

describe("past the budget for memtables", () => {
  const wideRows = (count: number) =>
    Array.from({ length: count }, (_, i) => ({ key: `row-${i}`, vector: new Float32Array(1024).fill(i) }));

  it("small ones are dropped, coldest first, and flushed in their time", async () => {
    const { engine, names, clock, store } = await nodeWithIndexes(12, { openLimits: { memtableBytes: 100_000 } }, 1024);
    const { arenas } = engine.parts.vectors;
    await engine.put(names[0], wideRows(10));
    const oneMemtable = arenas.usedBytes;
    for (const name of names.slice(1)) await engine.put(name, wideRows(10));
    expect(arenas.usedBytes).toBe(3 * oneMemtable);
    expect(await storedKeys(store, SEGMENTS)).toEqual([]);
    await clock.advance(flushAgeMs + 1000);
    expect([(await storedKeys(store, SEGMENTS)).length, arenas.usedBytes]).toEqual([12, 0]);
  });

  it("large ones are flushed, but one alone is left to its own limits", async () => {
    const { engine, names, clock, store } = await nodeWithIndexes(2, { openLimits: { memtableBytes: MIB } }, 1024);
    await engine.put(names[0], wideRows(270));
    await clock.advance(100);
    expect(await storedKeys(store, SEGMENTS)).toEqual([]);
    await engine.put(names[1], wideRows(260));
    await clock.advance(100);
    const unflushed = await Promise.all(names.map(async (name) => (await engine.status(name)).unflushedChanges));
    expect(unflushed).toEqual([0, 260]);
  });

  it("a writer waits for a flush once they hold four times as much", async () => {
    const options = { background: false, openLimits: { memtableBytes: MIB / 4 } };
    const { engine, names } = await nodeWithIndexes(2, options, 1024);
    for (const name of names) await engine.put(name, wideRows(260));
    await engine.put(names[1], wideRows(1));
    expect((await engine.status(names[1])).unflushedChanges).toBe(1);
  });
});

it("resumes with three requests an index, one index at a time, and keeps none of them in RAM", async () => {
  const { engine, names, clock, store, watched, shared, requestsOf } = await nodeWithIndexes(10, { background: false });
  const empty = await nodeWithIndexes(0, {});
  const fixedRequests = await empty.requestsOf(() => empty.engine.resume());
  for (const name of names) await engine.put(name, numberedRows(0, 5));
  let node = await restart(engine, { ...shared, background: true });
  await node.resume();
  expect(node.parts.vectors.arenas.usedBytes).toBe(0);
  await clock.advance(LONG_ENOUGH_MS);
  expect([(await storedKeys(store, SEGMENTS)).length, await storedKeys(store, /\.log$/)]).toEqual([10, []]);

  node = await restart(node, { ...shared, background: true });
  let waves = 0;
  const requests = await requestsOf(async () => (waves = await watched.roundTripsOf(() => node.resume())));
  expect(requests - fixedRequests).toBe(3 * names.length);
  expect(waves).toBeGreaterThanOrEqual(2 * names.length);
  expect([clock.pendingTimers, node.parts.vectors.arenas.usedBytes]).toEqual([0, 0]);
});
