import { describe, expect, it, vi } from "vitest";
import { SeracError } from "../../src/base/errors.js";
import type { Engine } from "../../src/engine/engine.js";
import { CountingStore } from "../../src/storage/counting-store.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { DEFAULT_SETTINGS } from "../../src/vectors/settings.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import {
  definitionOf,
  DOCS,
  keysOf,
  listEveryRow,
  type NodeOptions,
  nodeWithIndex,
  numberedRows,
  putAndFlush,
  restart,
  storedKeys,
  testNode,
} from "../engine/test-node.js";
import { gate } from "../engine/watched-store.js";

const { flushAgeMs, flushIdleMs, graphDelayMs, logGraceMs, retentionMs } = DEFAULT_SETTINGS;
const A_MOMENT_MS = 500;
const LONG_ENOUGH_MS = 5 * retentionMs;

async function backgroundNode(options: NodeOptions = {}) {
  const [clock, store, errors] = [new SteppedClock(), new CountingStore(new MemoryStore()), [] as string[]];
  const onError = (task: string, error: unknown) => errors.push(`${task}: ${String(error)}`);
  const shared = { clock, store, background: true, onError, ...options };
  return { engine: await nodeWithIndex({}, shared), clock, store, errors, shared };
}
const unflushed = async (engine: Engine) => (await engine.status(DOCS)).unflushedChanges;
const segmentsOf = async (engine: Engine) => (await engine.status(DOCS)).segments;

describe("the log is flushed", () => {
  it("when its oldest entry has reached an age, though writes go on", async () => {
    const { engine, clock } = await backgroundNode();
    await engine.put(DOCS, numberedRows(0, 3));
    await clock.advance(flushAgeMs - 1);
    await engine.put(DOCS, numberedRows(3, 4));
    expect(await unflushed(engine)).toBe(4);
    await clock.advance(A_MOMENT_MS);
    expect(await engine.status(DOCS)).toMatchObject({ unflushedChanges: 0, segments: [{ rows: 4 }] });
  });

  it.each([{ flushBytes: 5000 }, { flushEntries: 2 }])("at once at %j", async (settings) => {
    const { engine, clock } = await backgroundNode({ settings });
    await engine.put(DOCS, numberedRows(0, 1));
    await clock.advance(A_MOMENT_MS);
    expect(await unflushed(engine)).toBe(1);
    await engine.put(DOCS, numberedRows(1, 200));
    await clock.advance(A_MOMENT_MS);
    expect(await unflushed(engine)).toBe(0);
  });

  it("as soon as a large load pauses", async () => {
    const { engine, clock } = await backgroundNode();
    await engine.put(DOCS, numberedRows(0, 2000));
    await clock.advance(flushIdleMs + A_MOMENT_MS);
    expect(await unflushed(engine)).toBe(0);
  });

  it("by a node that only reads, within a minute, if the writer is gone", async () => {
    const { engine, clock, shared } = await backgroundNode();
    await engine.put(DOCS, numberedRows(0, 3));
    const reader = await restart(engine, shared);
    expect(await unflushed(reader)).toBe(3);
    await clock.advance(60_000);
    expect(await unflushed(reader)).toBe(0);
  });

  it("into several segments when it holds more than one may", async () => {
    const engine = await nodeWithIndex({}, { settings: { maxSegmentRows: 25 } });
    for (let at = 0; at < 100; at += 10) await engine.put(DOCS, numberedRows(at, at + 10));
    await engine.optimize(DOCS);
    expect(Math.max(...(await segmentsOf(engine)).map(({ rows }) => rows))).toBeLessThanOrEqual(25);
    expect(await engine.status(DOCS)).toMatchObject({ rows: 100, unflushedChanges: 0 });
  });

  it("after failures, each of which is reported, at longer and longer intervals", async () => {
    let isBroken = true;
    const beforeJob = () => isBroken && Promise.reject(new SeracError("unavailable", "no worker"));
    const { engine, clock, errors } = await backgroundNode({ beforeJob });
    await engine.put(DOCS, numberedRows(0, 3));
    await clock.advance(10 * 60_000);
    expect(new Set(errors)).toEqual(new Set(["flush of shop/docs: SeracError: no worker"]));
    expect(errors.length).toBeLessThan(30);
    isBroken = false;
    await clock.advance(10 * 60_000);
    expect(await unflushed(engine)).toBe(0);
  });

  it("before a writer may add to a full memtable, while reads go on", async () => {
    const resume = gate();
    const { engine, clock } = await backgroundNode({
      settings: { maxMemtableBytes: 1000 },
      beforeJob: () => resume.opened,
    });
    await engine.put(DOCS, numberedRows(0, 100));
    const writes = [engine.put(DOCS, numberedRows(100, 102)), engine.delete(DOCS, ["row-00000"])];
    await clock.advance(A_MOMENT_MS);
    const whileFull = keysOf(await listEveryRow(engine));
    resume.open();
    await Promise.all(writes);
    expect(whileFull).toEqual(keysOf(numberedRows(0, 100)));
    expect(await engine.status(DOCS)).toMatchObject({ rows: 101, unflushedChanges: 3 });
  });
});

describe("segments", () => {
  it("stay few through many flushes, and every search meanwhile is right", async () => {
    const { engine, clock, errors } = await backgroundNode({ settings: { flushEntries: 1 } });
    for (let n = 5; n <= 150; n += 5) {
      await engine.put(DOCS, numberedRows(n - 5, n));
      const [{ hits }] = await Promise.all([
        engine.search(DOCS, { vector: [0, 0, 0, 0], topK: 500 }),
        clock.advance(A_MOMENT_MS),
      ]);
      expect(keysOf(hits)).toEqual(keysOf(numberedRows(0, n)));
      expect((await segmentsOf(engine)).length).toBeLessThan(10);
    }
    expect([await unflushed(engine), errors]).toEqual([0, []]);
  });

  it("are rebuilt once many of their rows are deleted, and not for a few", async () => {
    const { engine, clock } = await backgroundNode();
    await putAndFlush(engine, numberedRows(0, 100));
    await engine.delete(DOCS, ["row-00000"]);
    await clock.advance(2 * flushAgeMs);
    expect(await segmentsOf(engine)).toMatchObject([{ rows: 100, deletedRows: 1 }]);
    await engine.delete(DOCS, keysOf(numberedRows(0, 60)));
    await clock.advance(2 * flushAgeMs);
    expect(await segmentsOf(engine)).toMatchObject([{ rows: 40, deletedRows: 0 }]);
  });

  it("get a graph if they are large enough and have lasted a while", async () => {
    const { engine, clock } = await backgroundNode({ settings: { graphMinRows: 50 } });
    await putAndFlush(engine, numberedRows(0, 49));
    await putAndFlush(engine, numberedRows(50, 100));
    const graphs = async () => (await segmentsOf(engine)).map(({ hasGraph }) => hasGraph);
    await clock.advance(graphDelayMs - 1);
    expect(await graphs()).toEqual([false, false]);
    await clock.advance(A_MOMENT_MS);
    expect(await graphs()).toEqual([false, true]);
  });

  it.each(["merge", "graph"])("take writes, flushes and searches during a %s job, and lose none", async (held) => {
    const [reached, resume] = [gate(), gate()];
    const beforeJob = (kind: string) => kind === held && (reached.open(), resume.opened);
    const engine = await nodeWithIndex({}, { beforeJob, settings: { graphMinRows: 50, maxFileBytes: 500 } });
    await putAndFlush(engine, numberedRows(0, 50));
    await putAndFlush(engine, numberedRows(50, 100));
    const optimizing = engine.optimize(DOCS);
    await reached.opened;
    await engine.delete(DOCS, ["row-00000", "row-00099"]);
    await putAndFlush(engine, numberedRows(48, 52));
    await engine.delete(DOCS, ["row-00001"]);
    const found = async (node: Engine) => keysOf((await node.search(DOCS, { vector: [0, 0, 0, 0], topK: 200 })).hits);
    const during = await found(engine);
    resume.open();
    await optimizing;
    const expected = keysOf(numberedRows(2, 99));
    expect([during, await found(engine), await found(await restart(engine))]).toEqual([expected, expected, expected]);
  });
});

describe("cleanup", () => {
  async function churned() {
    const node = await backgroundNode({ settings: { graphMinRows: 10 } });
    for (let at = 0; at < 100; at += 20) await putAndFlush(node.engine, numberedRows(at, at + 25));
    await node.engine.optimize(DOCS);
    for (const key of ["row-00000", "row-00001"]) {
      await node.engine.delete(DOCS, [key]);
      await node.engine.flush(DOCS);
    }
    return node;
  }
  const counts = (store: CountingStore) =>
    Promise.all(
      [/\.log$/, /\.segment$/, /\.graph$/, /\.parquet$/].map(async (kind) => (await storedKeys(store, kind)).length),
    );

  it("spares the log for its grace period and replaced files for theirs, and then leaves only what is in use", async () => {
    const { engine, clock, store, errors } = await churned();
    const [logs, ...files] = await counts(store);
    await clock.advance(logGraceMs - 1);
    expect(await counts(store)).toEqual([logs, ...files]);
    await clock.advance(retentionMs - logGraceMs);
    expect(await counts(store)).toEqual([0, ...files]);
    await clock.advance(LONG_ENOUGH_MS);
    expect([await counts(store), errors]).toEqual([[0, 1, 1, 2], []]);

    const fresh = await restart(engine);
    expect(await listEveryRow(fresh, { vector: true, metadata: true })).toEqual(numberedRows(2, 105));
    await putAndFlush(fresh, numberedRows(0, 5));
    await fresh.optimize(DOCS);
    expect(await listEveryRow(fresh, { vector: true, metadata: true })).toEqual(numberedRows(0, 105));
  });

  it("ends, so that an idle index makes no request and holds no timer", async () => {
    const { clock, store } = await churned();
    await clock.advance(LONG_ENOUGH_MS);
    const requests = { ...store.counters.requests };
    await clock.advance(LONG_ENOUGH_MS);
    expect([store.counters.requests, clock.pendingTimers]).toEqual([requests, 0]);
  });

  it("lets a node that slept through it read and write", async () => {
    const { engine, clock, store } = await backgroundNode();
    const sleeper = await testNode({ store, clock });
    await putAndFlush(sleeper, numberedRows(0, 10));
    await sleeper.put(DOCS, numberedRows(10, 20));
    await listEveryRow(sleeper);
    await engine.delete(DOCS, keysOf(numberedRows(0, 15)));
    await clock.advance(LONG_ENOUGH_MS);
    await sleeper.put(DOCS, numberedRows(20, 21));
    for (const node of [sleeper, engine])
      expect(keysOf(await listEveryRow(node))).toEqual(keysOf(numberedRows(15, 21)));
  });

  it("removes a dropped index's data, and nothing of the index that took its name", async () => {
    const { engine, clock, store, errors } = await churned();
    const old = await storedKeys(store, /^vectors\/data\//);
    await engine.dropIndex(DOCS);
    await engine.indexes.create(DOCS, definitionOf());
    await engine.put(DOCS, numberedRows(7, 9));
    await clock.advance(LONG_ENOUGH_MS);
    expect((await storedKeys(store)).filter((key) => old.includes(key) || key.includes("/dropped/"))).toEqual([]);
    expect([errors, clock.pendingTimers]).toEqual([[], 0]);
    expect(keysOf(await listEveryRow(await restart(engine)))).toEqual(keysOf(numberedRows(7, 9)));
  });

  it("removes what a build wrote for an index that was dropped under it", async () => {
    const [reached, resume] = [gate(), gate()];
    const { engine, clock, store, errors } = await backgroundNode({ beforeJob: () => (reached.open(), resume.opened) });
    await engine.put(DOCS, numberedRows(0, 5));
    await clock.advance(flushAgeMs);
    await reached.opened;
    await engine.dropIndex(DOCS);
    resume.open();
    await clock.advance(LONG_ENOUGH_MS);
    expect([await storedKeys(store, /^vectors\/data\//), errors]).toEqual([[], []]);
  });

  it("removes what a build wrote after its dropped index's data was removed", async () => {
    const [reached, resume] = [gate(), gate()];
    const { engine, clock, store, errors } = await backgroundNode();
    const put = store.put.bind(store);
    store.put = async (key, body) => {
      if (key.endsWith(".parquet")) await (reached.open(), resume.opened);
      return put(key, body);
    };
    await engine.put(DOCS, numberedRows(0, 5));
    await clock.advance(flushAgeMs);
    await reached.opened;
    await engine.dropIndex(DOCS);
    await clock.advance(LONG_ENOUGH_MS);
    expect(await storedKeys(store, /^vectors\/(data|dropped)\//)).toEqual([]);
    resume.open();
    await clock.advance(LONG_ENOUGH_MS);
    expect([await storedKeys(store, /^vectors\/(data|dropped)\//), errors]).toEqual([[], []]);
  });
});

it("takes up, on resuming, the flushes, merges, graphs and removals that an earlier process left", async () => {
  const clock = new SteppedClock();
  const settings = { graphMinRows: 50 };
  const earlier = await nodeWithIndex({}, { clock, settings });
  const { store } = earlier.parts.vectors;
  const gone = { ...DOCS, index: "gone" };
  await earlier.indexes.create(gone, definitionOf());
  await earlier.put(gone, numberedRows(0, 5));
  await earlier.dropIndex(gone);
  for (let at = 0; at < 120; at += 10) await putAndFlush(earlier, numberedRows(at, at + 10));
  await earlier.put(DOCS, numberedRows(120, 125));

  const engine = await restart(earlier, { background: true });
  await engine.resume();
  await clock.advance(LONG_ENOUGH_MS);
  expect(await storedKeys(store, /\.log$|\/dropped\//)).toEqual([]);
  const { rows, segments } = await engine.status(DOCS);
  expect([rows, segments.length <= 2, segments[0].hasGraph]).toEqual([125, true, true]);
});

it.each(["list", "get"] as const)("resumes unasked once a store that failed each %s is back", async (request) => {
  const clock = new SteppedClock();
  const earlier = await nodeWithIndex({}, { clock });
  const { store } = earlier.parts.vectors;
  await earlier.put(DOCS, numberedRows(0, 5));
  const errors: unknown[] = [];
  const engine = await restart(earlier, { background: true, onError: (_, error) => errors.push(error) });

  const away = vi.spyOn(store, request).mockRejectedValue(new SeracError("unavailable", "the store is away"));
  await engine.resume();
  await clock.advance(flushAgeMs);
  expect(errors.length).toBeGreaterThan(0);
  away.mockRestore();
  expect(await storedKeys(store, /\.log$/)).toHaveLength(1);
  await clock.advance(LONG_ENOUGH_MS);
  expect(await storedKeys(store, /\.log$/)).toEqual([]);
});
