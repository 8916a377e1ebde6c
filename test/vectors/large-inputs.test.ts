import { expect, it, vi } from "vitest";
import { CountingStore } from "../../src/storage/counting-store.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { LIMITS } from "../../src/vectors/limits.js";
import { AMPLE_DISK_CACHE, DOCS, failure, keysOf, nodeWithIndex, putAndFlush, restart } from "../engine/test-node.js";
import { clusteredVectors } from "../support/engines.js";

const vector = [1, 2, 3, 4];

it("takes a row with as many metadata values as the limit allows, and refuses one more", async () => {
  const engine = await nodeWithIndex();
  const rowWith = (values: number) => ({
    key: "a",
    vector,
    metadata: { list: Array.from({ length: values - 1 }, (_, i) => i) },
  });
  await expect(engine.put(DOCS, [rowWith(LIMITS.metadataValues + 1)])).rejects.toMatchObject(
    failure("invalid", "20000 values"),
  );
  await putAndFlush(engine, [rowWith(LIMITS.metadataValues)]);
  const { hits } = await engine.search(DOCS, { vector, topK: 1, filter: { list: LIMITS.metadataValues - 2 } });
  expect(keysOf(hits)).toEqual(["a"]);
});

it("reads a data file once for a filter on many fields that have no column", async () => {
  const store = new CountingStore(new MemoryStore());
  const engine = await nodeWithIndex({}, { store });
  await putAndFlush(
    engine,
    Array.from({ length: 2000 }, (_, i) => ({ key: `k${i}`, vector, metadata: { [`f${i}`]: i } })),
  );
  await engine.search(DOCS, { vector, topK: 1 });
  const filter = { $or: Array.from({ length: 20 }, (_, i) => ({ [`f${1000 + i}`]: 1000 + i })) };
  const before = store.counters.requests.get;
  expect((await engine.search(DOCS, { vector, topK: 100, filter })).hits).toHaveLength(20);
  expect(store.counters.requests.get - before).toBeLessThan(6);
});

it("hides every replaced row when a reader meets a long stretch of the log at once", async () => {
  const engine = await nodeWithIndex();
  const batch = (from: number, version: number) =>
    Array.from({ length: 5000 }, (_, i) => ({
      key: `k${from + i}`,
      vector: [from + i, 0, 0, 0],
      metadata: { version },
    }));
  for (const from of [0, 5000, 10_000]) await engine.put(DOCS, batch(from, 1));
  await engine.flush(DOCS);
  for (const from of [0, 5000, 9990]) await engine.put(DOCS, batch(from, 2));
  const reader = await restart(engine);
  const stale = () => reader.search(DOCS, { vector, topK: 100, filter: { version: 1 } });
  const [first, , second] = await Promise.all([stale(), reader.flush(DOCS), stale()]);
  expect([first.hits.length, second.hits.length, (await reader.status(DOCS)).rows]).toEqual([10, 10, 15_000]);
});

it("warms an index that fits the cache behind its first query, so that later ones only look at the log", async () => {
  const store = new CountingStore(new MemoryStore());
  const vectors = clusteredVectors(3000, 128);
  const writer = await nodeWithIndex({ dimension: 128 }, { store });
  await putAndFlush(
    writer,
    vectors.map((each, i) => ({ key: `k${i}`, vector: each })),
  );
  const engine = await restart(writer, { diskCacheBytes: AMPLE_DISK_CACHE });
  const before = store.counters.bytesRead;
  await engine.search(DOCS, { vector: vectors[0], topK: 10 });
  await vi.waitFor(() => expect(store.counters.bytesRead - before).toBeGreaterThan(3000 * 128 * 4), {
    timeout: 60_000,
  });

  const warm = store.counters.bytesRead;
  for (const each of vectors.slice(1, 100)) await engine.search(DOCS, { vector: each, topK: 10 });
  expect(store.counters.bytesRead - warm).toBeLessThan(3000 * 128 * 4 * 0.1);
});
