import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import type { EngineOptions } from "../../src/engine/open-engine.js";
import type { SearchRequest } from "../../src/query/search.js";
import { LocalStore } from "../../src/storage/local-store.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import type { VectorIndex } from "../../src/vectors/vector-index.js";
import { copyInto, DOCS, lazily, nodeWithIndex, putAndFlush } from "../engine/test-node.js";
import { Scheduler } from "../simulator/scheduler.js";
import { clusteredVectors, testEngine, testFolder } from "../support/engines.js";
import { SlowStore, TRIP_MS } from "../support/slow-store.js";

const DIMENSION = 64;
const vectors = clusteredVectors(3100, DIMENSION);
const rowsFrom = (from: number, to: number) =>
  vectors.slice(from, to).map((vector, i) => ({ key: `r${from + i}`, vector, metadata: { group: (from + i) % 10 } }));

const PLAIN: SearchRequest = { vector: vectors[3099], topK: 10 };
const WITH_METADATA = { ...PLAIN, returnMetadata: true };
const FILTERED = { ...WITH_METADATA, where: "group = 3" };

/** Three segments, one with deleted rows, and a tail of 20 entries. */
const livedIn = lazily(async () => {
  const store = new MemoryStore();
  const engine = await nodeWithIndex({ dimension: DIMENSION }, { store });
  await putAndFlush(engine, rowsFrom(0, 2000));
  await putAndFlush(engine, rowsFrom(2000, 2700));
  await putAndFlush(engine, rowsFrom(2700, 3000).concat(rowsFrom(0, 10)));
  for (const row of rowsFrom(3000, 3020)) await engine.put(DOCS, [row]);
  return store;
});

/** Virtual time passes only while a request is under way, so it counts the round trips in sequence. */
async function slowWorld() {
  const scheduler = new Scheduler();
  const clock = scheduler.clock(0, () => true);
  const contents = await copyInto(new MemoryStore(), await livedIn());
  const store = new SlowStore(contents, clock);
  let nodes = 1000;
  const open = (options: Partial<EngineOptions> = {}) =>
    testEngine({ store, diskCacheBytes: 0, runtime: { clock, random: seededRandom(++nodes) }, ...options });
  const tripsOf = async (work: () => Promise<unknown>) => {
    const startMs = clock.now();
    await work();
    return (clock.now() - startMs) / TRIP_MS;
  };
  return { clock, store, contents, open, tripsOf, run: <T>(work: () => Promise<T>) => scheduler.finish(work()) };
}

/** It reads no segment, so its requests are those that a query makes once its vectors are cached. */
const look = async (index: VectorIndex, maxStalenessMs = 0) => index.read({ maxStalenessMs }, (view) => view.slot);

describe.each([
  ["for keys", PLAIN, 2],
  ["with metadata", WITH_METADATA, 3],
  ["with a filter and metadata", FILTERED, 4],
])("a cold query %s, on several segments and a log tail,", (_, request, trips) => {
  it(`takes ${trips} round trips once the index is open`, async () => {
    const { open, run, tripsOf } = await slowWorld();
    const engine = await run(open);
    // No segment can match, so this reads the root and the log and nothing else.
    await run(() => engine.search(DOCS, { ...PLAIN, where: "group < 0" }));
    expect(await run(() => tripsOf(() => engine.search(DOCS, request)))).toBe(trips);
  });

  it("takes at most 8 from before the engine is opened", async () => {
    const { open, run, tripsOf } = await slowWorld();
    const search = async () => expect((await (await open()).search(DOCS, request)).hits).toHaveLength(10);
    expect(await run(() => tripsOf(search))).toBeLessThanOrEqual(8);
  });

  it("takes at most 5, and writes nothing, in a command that defers the probe", async () => {
    const { open, run, tripsOf, store } = await slowWorld();
    const search = async () => (await open({ defersProbe: true })).search(DOCS, request);
    expect(await run(() => tripsOf(search))).toBeLessThanOrEqual(5);
    expect(store.requests.put).toBe(0);
  });
});

describe("a consistent read on a folder", () => {
  it("waits for nothing while the log is at its end, and still sees another node's write", async () => {
    const folder = testFolder();
    const writer = await nodeWithIndex({ dimension: DIMENSION }, { store: new LocalStore(folder) });
    const { follower } = await (await testEngine({ store: folder })).indexes.open(DOCS);
    for (const slot of [1, 2]) {
      expect(follower.freshen(0)).toBeUndefined();
      await writer.put(DOCS, rowsFrom(slot, slot + 1));
      await follower.freshen(0);
      expect(follower.appliedThrough).toBe(slot);
    }
  });
});

describe("a warm node on a slow store", () => {
  async function warmWorld() {
    const world = await slowWorld();
    const index = await world.run(async () => (await world.open()).indexes.open(DOCS));
    await world.run(() => look(index));
    world.store.requests = { get: 0, put: 0 };
    /** The round trips of each of the calls that begin at a steady rate, for five minutes. */
    const steadily = (everyMs: number, work: (i: number) => Promise<unknown>) =>
      world.run(async () => {
        const calls = [];
        for (let i = 0; i * everyMs < 300_000; i++) {
          calls.push(world.tripsOf(() => work(i)));
          await world.clock.sleep(everyMs);
        }
        return new Set(await Promise.all(calls));
      });
    return { ...world, index, steadily };
  }

  it.each([700, 20_000, 60_000])("answers a consistent read every %i ms in one round trip", async (everyMs) => {
    const { index, steadily } = await warmWorld();
    expect(await steadily(everyMs, () => look(index))).toEqual(new Set([1]));
  });

  it.each([
    [1000, 300],
    [1000, 800],
    [600_000, 5000],
  ])("never makes a read wait that allows %i ms of staleness and comes every %i ms", async (stalenessMs, everyMs) => {
    const { index, steadily, store } = await warmWorld();
    expect(await steadily(everyMs, () => look(index, stalenessMs))).toEqual(new Set([0]));
    const refreshes = 300_000 / (Math.min(stalenessMs, 30_000) / 2);
    expect(store.requests.get).toBeLessThanOrEqual(refreshes + 300_000 / 15_000);
  });

  it("shows another node's write within the staleness, and makes no request once the reads stop", async () => {
    const { index, open, contents, run, clock, store } = await warmWorld();
    const before = await look(index, 1000);
    await (await open({ store: contents })).put(DOCS, rowsFrom(3050, 3051));
    const slots = await run(async () => {
      const seen = [];
      for (let i = 0; i < 4; i++) seen.push(await clock.sleep(250).then(() => look(index, 1000)));
      return seen;
    });
    expect([slots[0], slots[3]]).toEqual([before, before + 1]);
    await run(() => clock.sleep(1000));
    const { get } = store.requests;
    await run(() => clock.sleep(600_000));
    expect(store.requests.get).toBe(get);
  });

  it("lets a crowd of readers share looks, for at most a tenth of a round trip more", async () => {
    const { index, run, tripsOf, clock, store } = await warmWorld();
    const reader = (i: number) => clock.sleep(i / 10).then(() => tripsOf(() => look(index)));
    const trips = await run(() => Promise.all(Array.from({ length: 1000 }, (_, i) => reader(i))));
    expect(Math.max(...trips)).toBeLessThanOrEqual(1.1);
    expect(store.requests.get).toBeLessThanOrEqual(22);
  });

  it("gives no reader a look that began before it came", async () => {
    const { index, open, contents, run } = await warmWorld();
    const writer = await open({ store: contents });
    const before = await run(() => look(index));
    const slot = await run(async () => {
      const early = [look(index), look(index)];
      await writer.put(DOCS, rowsFrom(3050, 3051));
      const [late] = await Promise.all([look(index), ...early]);
      return late;
    });
    expect(slot).toBe(before + 1);
  });

  it.each([
    [4000, [1]],
    [60_000, [1, 2]],
  ])("acknowledges a write every %i ms in %j round trips", async (everyMs, trips) => {
    const { index, steadily } = await warmWorld();
    expect(await steadily(everyMs, (i) => index.put(rowsFrom(i, i + 1)))).toEqual(new Set(trips));
  });

  it("lets 32 writers share their PUTs, each write within two round trips", async () => {
    const { index, run, tripsOf, clock, store } = await warmWorld();
    const trips: number[] = [];
    const writer = async (i: number) => {
      // They begin apart, and go on past the time at which the root must be read again.
      await clock.sleep(14_500 + i);
      for (let n = 0; n < 10; n++) trips.push(await tripsOf(() => index.put(rowsFrom(i, i + 1))));
    };
    await run(() => Promise.all(Array.from({ length: 32 }, (_, i) => writer(i))));
    expect(Math.max(...trips)).toBeLessThanOrEqual(2);
    expect(store.requests.put).toBeLessThanOrEqual(21);
  });
});
