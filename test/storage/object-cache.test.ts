import { readdirSync } from "node:fs";
import { describe, expect, it, onTestFinished } from "vitest";
import { randomBelow, seededRandom } from "../../src/base/random.js";
import { CountingStore } from "../../src/storage/counting-store.js";
import { LocalStore } from "../../src/storage/local-store.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { type CountedCache, openObjectCache, uncachedObjects } from "../../src/storage/object-cache.js";
import type { Store } from "../../src/storage/store.js";
import { noise } from "./support/noise.js";
import { expectRange, expectSyncRange } from "./support/readers.js";
import { expectBytes, temporaryFolder } from "./support/samples.js";

async function cacheOn(store: Store, capacityBytes: number, folder = temporaryFolder()): Promise<CountedCache> {
  const cache = await openObjectCache(store, { folder, capacityBytes, blockBytes: 1024 });
  onTestFinished(() => cache.close());
  return cache;
}

describe.each([
  ["files in place", () => new LocalStore(temporaryFolder()), 0],
  ["a roomy cache", () => new MemoryStore(), 1_000_000],
  ["a cache of six blocks", () => new MemoryStore(), 6 * 1024],
  ["a cache of one block", () => new MemoryStore(), 1024],
  ["a cache of no size", () => new MemoryStore(), 0],
])("reading through %s", (_, newStore, capacityBytes) => {
  it("gives the right bytes whatever else is read, warmed, forgotten or dropped meanwhile", async () => {
    const store = newStore();
    const cache = await cacheOn(store, capacityBytes);
    const objects = [20_001, 4096, 700].map((size, i) => ({ key: `o${i}`, bytes: noise(size, i) }));
    for (const { key, bytes } of objects) await store.put(key, bytes);
    const readers = objects.map(({ key, bytes }) => cache.reader(key, bytes.length));

    async function client(seed: number): Promise<void> {
      const random = seededRandom(seed);
      for (let step = 0; step < 150; step++) {
        const which = randomBelow(random, objects.length);
        const [{ key, bytes }, reader] = [objects[which]!, readers[which]!];
        const ranges = Array.from({ length: 1 + randomBelow(random, 3) }, () => {
          const offset = randomBelow(random, bytes.length + 1);
          return { offset, length: Math.floor(random() ** 3 * (bytes.length - offset + 1)) };
        });
        for (const [i, found] of (await reader.read(ranges)).entries()) {
          const { offset, length } = ranges[i]!;
          const target = new Uint8Array(length);
          expectBytes(found, bytes.subarray(offset, offset + length));
          expect(found.byteOffset).toBe(0);
          if (reader.tryRead(offset, length, target, 0)) expectBytes(target, found);
          await reader.readInto(offset, target.fill(0));
          expectBytes(target, found);
          found.fill(0);
        }
        const others = [
          () => reader.forget(ranges[0]!),
          () => cache.drop(key),
          () => cache.warm(key, bytes.length),
          () => cache.admit(key, bytes),
        ];
        await others[randomBelow(random, 16)]?.();
      }
    }
    await Promise.all([1, 2, 3, 4, 5, 6].map(client));
  });

  it("calls a missing or short object corrupt, by name", async () => {
    const store = newStore();
    const cache = await cacheOn(store, capacityBytes);
    await store.put("short", noise(100));
    for (const [key, size] of [
      ["absent", 5000],
      ["short", 5000],
      ["short", 100],
    ] as const) {
      const reader = cache.reader(key, size);
      expect(reader.tryRead(50, 3000, new Uint8Array(3000), 0)).toBe(false);
      await expect(reader.read([{ offset: 50, length: 3000 }])).rejects.toMatchObject({
        code: "corrupt",
        message: expect.stringContaining(key),
      });
    }
  });

  it("lets a read finish when the cache closes under it, and makes no synchronous read after", async () => {
    const store = newStore();
    const cache = await cacheOn(store, capacityBytes);
    const bytes = noise(3000);
    await store.put("o", bytes);
    const reader = cache.reader("o", bytes.length);
    await expectRange(reader, bytes, 0, 1000);
    await Promise.all([expectRange(reader, bytes, 0, 3000), cache.close()]);
    expect(reader.tryRead(0, 10, new Uint8Array(10), 0)).toBe(false);
  });
});

describe("a local store's objects", () => {
  it("are read where they lie, with no copy and no request", async () => {
    const store = new CountingStore(new LocalStore(temporaryFolder()));
    const folder = temporaryFolder();
    const cache = await cacheOn(store, 1, folder);
    const bytes = noise(5000);
    await store.put("o", bytes);
    const reader = cache.reader("o", bytes.length);
    await expectSyncRange(reader, bytes, 4000, 1000);
    await expectRange(reader, bytes, 1, 2);
    expect([reader.isLocal(0, 5000), cache.capacityBytes]).toEqual([true, Infinity]);
    expect([store.counters.requests.get, readdirSync(folder)]).toEqual([0, []]);
    expect(cache.counters).toEqual({ syncHits: 1, asyncHits: 1, misses: 0 });
  });

  it("keep a bounded number of files open, and never read from another's descriptor", async () => {
    const store = new LocalStore(temporaryFolder());
    const objects = Array.from({ length: 400 }, (_, i) => noise(1000 + i).subarray(i));
    for (const [i, bytes] of objects.entries()) await store.put(`o${i}`, bytes);
    const openFiles = (): number => readdirSync("/dev/fd").length;
    const cache = await cacheOn(store, 0);
    const before = openFiles();
    const readers = objects.map((_, i) => cache.reader(`o${i}`, 1000));
    await Promise.all(
      readers.map(async (reader, i) => {
        await expectSyncRange(reader, objects[i]!, 0, 10);
        await expectRange(reader, objects[i]!, 0, 1000);
        await expectSyncRange(reader, objects[i]!, 10, 10);
      }),
    );
    expect(openFiles() - before).toBeLessThanOrEqual(256);
    await cache.close();
    expect(openFiles()).toBeLessThanOrEqual(before);
  });
});

describe("uncached objects", () => {
  it("come in pieces when they are long", async () => {
    const store = new CountingStore(new MemoryStore());
    const bytes = Buffer.alloc(9_000_000, noise(1001));
    await store.put("o", bytes);
    const target = new Uint8Array(bytes.length - 7);
    await uncachedObjects(store).reader("o", bytes.length).readInto(7, target);
    expect([store.counters.requests.get, bytes.subarray(7).equals(target)]).toEqual([3, true]);
  });

  it("are never local, and neighbouring ranges share a request", async () => {
    const store = new CountingStore(new MemoryStore());
    await store.put("o", noise(1_000_000));
    const reader = uncachedObjects(store).reader("o", 1_000_000);
    await reader.read([900_000, 5000, 0].map((offset) => ({ offset, length: 100 })));
    expect(store.counters.requests.get).toBe(2);
    expect([reader.isLocal(0, 1), reader.tryRead(0, 1, new Uint8Array(1), 0)]).toEqual([false, false]);
  });
});
