import { describe, expect, it } from "vitest";
import { randomBelow, seededRandom } from "../../src/base/random.js";
import { compareUtf8 } from "../../src/base/utf8-order.js";
import { CountingStore } from "../../src/storage/counting-store.js";
import { Ledger } from "../../src/storage/ledger/ledger.js";
import { type Records, type ScanOptions, section } from "../../src/storage/ledger/records.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { listAll, type Store } from "../../src/storage/store.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import { FaultyStore } from "../simulator/faulty-store.js";
import { Scheduler } from "../simulator/scheduler.js";

const NOTES = section<string>("note");
const NEIGHBOUR = section<string>("note0");
const NUMBERS = section<number>("number");
const KEYS = { rootKey: "ledger.json", dataPrefix: "ledger/" };
const settings = { rootTrustMs: 30_000, logGraceMs: 300_000 };
const MINUTE = 60_000;

let seeds = 0;
function setUp(store: Store = new MemoryStore()) {
  const clock = new SteppedClock();
  const open = (on = store) =>
    new Ledger({ store: on, settings, runtime: { clock, random: seededRandom(++seeds) } }, KEYS);
  const maintain = async (ledger: Ledger, ms = MINUTE) => (await clock.advance(ms), ledger.maintain());
  return { store, clock, open, maintain };
}

async function scan(records: Records, options?: ScanOptions) {
  const found = [];
  for await (const each of records.scan(NOTES, options)) found.push(each);
  return found;
}

async function keysIn(store: Store, prefix: string) {
  const keys = [];
  for await (const { key } of listAll(store, prefix)) keys.push(key);
  return keys;
}

const put = (ledger: Ledger, key: string, value: string) => ledger.transact((txn) => txn.put(NOTES, key, value));
const get = (ledger: Ledger, key: string) => ledger.read((records) => records.get(NOTES, key));

describe("a ledger", () => {
  it("agrees with a plain map through flushes, merges and restarts, in few runs", async () => {
    const { store, open, maintain } = setUp();
    const random = seededRandom(7);
    const letters = ["a", "b", "/", "\0", "\t", "\n", "é", "\uffff", "😀", '"'];
    const anyKey = () =>
      Array.from({ length: randomBelow(random, 4) }, () => letters[randomBelow(random, 10)]).join("");
    const model = new Map<string, string>();
    let ledger = open();
    let mostRuns = 0;
    for (let round = 0; round < 60; round++) {
      const changes = Array.from({ length: 40 }, () => [anyKey(), random() < 0.3 ? "" : `${round}\n`.repeat(1000)]);
      await ledger.transact((txn) => {
        txn.put(NEIGHBOUR, "", "not a note");
        for (const [key, value] of changes) void (value ? txn.put(NOTES, key, value) : txn.delete(NOTES, key));
      });
      for (const [key, value] of changes) void (value ? model.set(key, value) : model.delete(key));
      if (random() < 0.6) await maintain(ledger, 6 * MINUTE);
      if (random() < 0.2) ledger = open();

      const [prefix, after] = [random() < 0.5 ? letters[round % 10] : "", anyKey()];
      const expected = [...model].filter(([key]) => key.startsWith(prefix) && compareUtf8(key, after) > 0);
      expect(await ledger.read((records) => scan(records, { prefix, after }))).toEqual(
        expected.sort((a, b) => compareUtf8(a[0], b[0])),
      );
      expect(await get(ledger, after)).toBe(model.get(after));
      mostRuns = Math.max(mostRuns, (await keysIn(store, "ledger/runs/")).length);
    }
    expect(mostRuns).toBeGreaterThan(1);
    expect(mostRuns).toBeLessThan(8);
  });

  it("stores nothing until a transaction changes something", async () => {
    const { store, open } = setUp();
    const ledger = open();
    expect(await get(ledger, "a")).toBeUndefined();
    await expect(ledger.transact((txn) => (txn.put(NOTES, "a", "x"), Promise.reject(new Error("no"))))).rejects.toThrow(
      "no",
    );
    expect([ledger.exists, await keysIn(store, "")]).toEqual([false, []]);
  });

  it("commits waiting transactions in one entry, each on top of the last, without the ones that throw", async () => {
    const { store, open } = setUp();
    const ledger = open();
    const results = await Promise.allSettled(
      Array.from({ length: 50 }, (_, i) =>
        ledger.transact(async (txn) => {
          const count = ((await txn.get(NUMBERS, "")) ?? 0) + 1;
          txn.put(NUMBERS, "", count);
          if (i % 5 === 0) throw new Error("changed its mind");
          return count;
        }),
      ),
    );
    expect(results.flatMap((result) => (result.status === "fulfilled" ? result.value : []))).toEqual(
      Array.from({ length: 40 }, (_, i) => i + 1),
    );
    expect(await keysIn(store, "ledger/log/")).toHaveLength(1);
  });

  it("refuses nothing on the strength of a state that another node has changed", async () => {
    const { open } = setUp();
    const [first, second] = [open(), open()];
    await put(first, "a", "old");
    await get(second, "a");
    await put(first, "b", "new");
    const found = await second.transact(
      async (txn) => (await txn.get(NOTES, "b")) ?? Promise.reject(new Error("no b")),
    );
    expect(found).toBe("new");
  });

  it("takes one request for a warm read, and one for a write", async () => {
    const store = new CountingStore(new MemoryStore());
    const { open, maintain } = setUp(store);
    const ledger = open();
    await put(ledger, "a", "x");
    await maintain(ledger);
    await get(ledger, "a");
    const before = { ...store.counters.requests };
    await get(ledger, "a");
    await put(ledger, "b", "y");
    expect(store.counters.requests).toEqual({ ...before, get: before.get + 1, putIf: before.putIf + 1 });
  });

  it("reads ahead for scans that each begin a little further on", async () => {
    const store = new CountingStore(new MemoryStore());
    const { open, maintain } = setUp(store);
    const ledger = open();
    const keys = Array.from({ length: 100 }, (_, i) => String(100 + i));
    await ledger.transact((txn) => keys.forEach((key) => txn.put(NOTES, key, key.repeat(25_000))));
    await maintain(ledger);
    const before = store.counters.requests.get;
    await ledger.read(async (records) => {
      for (const prefix of keys) expect((await records.scan(NOTES, { prefix }).next()).value[0]).toBe(prefix);
    });
    expect(store.counters.requests.get - before).toBeLessThan(10);
  });

  it("merges all its runs once tombstones abound", async () => {
    const { store, open, maintain } = setUp();
    const ledger = open();
    const keys = Array.from({ length: 20_000 }, (_, i) => String(i));
    await ledger.transact((txn) => keys.forEach((key) => txn.put(NOTES, key, "x".repeat(200))));
    await maintain(ledger);
    await ledger.transact((txn) => keys.forEach((key) => txn.delete(NOTES, key)));
    await maintain(ledger);
    await put(ledger, "a", "x").then(() => maintain(ledger, 10 * MINUTE));
    const { objects } = await store.list("ledger/runs/");
    expect(objects.map(({ size }) => size < 1000)).toEqual([true]);
  });

  it("shows a reader one state, whatever is written and flushed meanwhile", async () => {
    const { open, maintain } = setUp();
    const ledger = open();
    await put(ledger, "a", "before");
    const seen = await ledger.read(async (records) => {
      await ledger.transact((txn) => (txn.put(NOTES, "a", "after"), txn.put(NOTES, "b", "after")));
      await maintain(ledger);
      return scan(records);
    });
    expect(seen).toEqual([["a", "before"]]);
  });

  it("leaves only its runs, and nothing to do, once it is idle", async () => {
    const { store, open, maintain } = setUp();
    const ledger = open();
    for (const key of "abc") await put(ledger, key, key).then(() => maintain(ledger));
    for (let i = 0; i < 3; i++) await maintain(ledger, 5 * MINUTE);
    expect(await keysIn(store, "ledger/")).toEqual([expect.stringMatching(/\.run$/)]);
    expect(ledger.maintenanceDueAtMs()).toBeUndefined();
  });

  it("scrubs a deleted record from every object, under a node that still trusts the old root", async () => {
    const { store, open, maintain } = setUp();
    const [ledger, stale] = [open(), open()];
    await put(ledger, "flushed", "secret");
    await put(ledger, "stays", "plain");
    await maintain(ledger);
    await stale.read(() => {});
    await put(ledger, "logged", "secret");
    await ledger.transact((txn) => (txn.delete(NOTES, "flushed"), txn.delete(NOTES, "logged")));
    const holders = async () => {
      const objects = await Promise.all((await keysIn(store, "")).map((key) => store.get(key)));
      return objects.filter((object) => Buffer.from(object!.bytes).includes("secret")).length;
    };
    expect(await holders()).toBe(3);
    await ledger.scrub();
    expect(await holders()).toBe(0);
    expect(await stale.read(scan, { maxStalenessMs: Infinity })).toEqual([["stays", "plain"]]);
    await put(stale, "later", "plain");
    expect(await ledger.read(scan)).toHaveLength(2);
  });

  it.each([0, -5])("names a run that is damaged at byte %i", async (at) => {
    const { store, open, maintain } = setUp();
    const ledger = open();
    await put(ledger, "a", "x").then(() => maintain(ledger));
    const [key] = await keysIn(store, "ledger/runs/");
    const bytes = Uint8Array.from((await store.get(key))!.bytes);
    bytes[(at + bytes.length) % bytes.length] ^= 1;
    await store.put(key, bytes);
    await expect(get(open(), "a")).rejects.toMatchObject({ code: "corrupt", objectKey: key });
  });

  it.each([1, 2, 3, 4, 5, 6])(
    "applies each transaction once and in order, on a faulty store (seed %i)",
    async (seed) => {
      const [scheduler, random, inner] = [new Scheduler(), seededRandom(seed), new MemoryStore()];
      const faults = { throttle: 0.01, lostReply: 0.01, lateArrival: 0.01, stall: 0.005, stallMs: 20 * MINUTE };
      const network = { scheduler, random, faults, counts: {} };
      const runtime = () => ({ clock: scheduler.clock((random() - 0.5) * MINUTE, () => true), random });
      const acknowledged = new Map<string, string>();
      const work = async (node: string) => {
        const context = { store: new FaultyStore(inner, network), settings, runtime: runtime() };
        const ledger = new Ledger(context, KEYS);
        for (let i = 0; i < 60; i++) {
          const floor = acknowledged.size;
          const place = await ledger
            .transact(async (txn) => {
              const count = (await txn.get(NUMBERS, "")) ?? 0;
              txn.put(NUMBERS, "", count + 1);
              txn.put(NOTES, String(count), `${node}${i}`);
              return count;
            })
            .catch((error) => void expect(error.code).toMatch(/unavailable|unknown_outcome/));
          if (place !== undefined) {
            expect([place >= floor, acknowledged.has(String(place))]).toEqual([true, false]);
            acknowledged.set(String(place), `${node}${i}`);
          }
          await context.runtime.clock.sleep(random() ** 4 * 4 * MINUTE);
          void (random() < 0.05 ? ledger.scrub() : ledger.maintain()).catch(() => {});
        }
      };
      await scheduler.finish(Promise.all(["a", "b", "c"].map(work)));
      const notes = new Map(await new Ledger({ store: inner, settings, runtime: runtime() }, KEYS).read(scan));
      expect(acknowledged.size).toBeGreaterThan(120);
      expect([...acknowledged].filter(([place, value]) => notes.get(place) !== value)).toEqual([]);
      expect(new Set(notes.values()).size).toBe(notes.size);
    },
  );
});
