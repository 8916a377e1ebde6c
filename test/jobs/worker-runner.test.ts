import { expect, it } from "vitest";
import { MemoryStore } from "../../src/storage/memory-store.js";
import {
  definitionOf,
  DOCS,
  failure,
  keysOf,
  listEveryRow,
  numberedRows,
  putAndFlush,
  storedKeys,
} from "../engine/test-node.js";
import { gate, WatchedStore } from "../engine/watched-store.js";
import { testEngine } from "../support/engines.js";

async function engineWithWorkers(store: MemoryStore) {
  const engine = await testEngine({ store, settings: { graphMinRows: 100 } });
  await engine.buckets.create(DOCS.bucket);
  await engine.indexes.create(DOCS, definitionOf());
  return engine;
}

it("flushes, merges and builds a graph in workers, and passes on their errors whole", async () => {
  const store = new MemoryStore();
  const engine = await engineWithWorkers(store);
  await putAndFlush(engine, numberedRows(0, 100));
  await engine.put(DOCS, numberedRows(90, 200));
  await engine.optimize(DOCS);
  const { hits, segments } = await engine.search(DOCS, { vector: [95, 0, 0, 0], topK: 3, plan: "graph" });
  expect([keysOf(hits), segments]).toMatchObject([["row-00095", "row-00094", "row-00096"], [{ plan: "graph" }]]);

  await engine.put(DOCS, numberedRows(200, 201));
  const earlier = await storedKeys(store, /\.parquet$/);
  await engine.flush(DOCS);
  const lost = (await storedKeys(store, /\.parquet$/)).find((key) => !earlier.includes(key))!;
  await store.delete(lost);
  await expect(engine.optimize(DOCS)).rejects.toMatchObject(failure("corrupt", lost));
});

it("abandons a build when the engine closes, refuses further calls, and loses no write", async () => {
  const store = new WatchedStore();
  const engine = await engineWithWorkers(store);
  await engine.put(DOCS, numberedRows(0, 10));
  const [entry] = await storedKeys(store, /\.log$/);
  const reached = gate();
  store.before = (_, key) => key === entry && (reached.open(), gate().opened);
  const flushing = engine.flush(DOCS).catch((error: unknown) => error);
  await reached.opened;
  await engine.close();
  expect(await flushing).toMatchObject(failure("unavailable"));
  await expect(engine.status(DOCS)).rejects.toMatchObject(failure("unavailable", "shutting down"));
  store.before = () => {};
  expect(await listEveryRow(await testEngine({ store }))).toHaveLength(10);
});
