// A store that loses a root or a log entry: neither may pass for a free name or for the log's end.
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { watchIncidents } from "../../src/base/incidents.js";
import type { Engine } from "../../src/engine/engine.js";
import { LocalStore } from "../../src/storage/local-store.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { listAll, type Store } from "../../src/storage/store.js";
import { listRootPage, witnessKey, writeWitness } from "../../src/storage/witness.js";
import { indexKey } from "../../src/vectors/layout.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import {
  definitionOf,
  DOCS,
  failure,
  listEveryRow,
  nodeWithIndex,
  numberedRows,
  storedKeys,
  testNode,
} from "../engine/test-node.js";
import { testFolder } from "../support/engines.js";

const LOGS = {
  "an index": {
    prefix: "vectors/data/",
    write: (engine: Engine, n: number) => engine.put(DOCS, numberedRows(n, n + 1)),
    count: async (engine: Engine) => (await listEveryRow(engine)).length,
    flush: (engine: Engine) => engine.flush(DOCS),
  },
  "a ledger": {
    prefix: "tables/ledger/",
    write: (engine: Engine, n: number) => engine.lakehouse.catalog.createBucket(`bucket-${n}`),
    count: async (engine: Engine) => (await engine.lakehouse.catalog.listBuckets({ limit: 100 })).items.length,
    flush: (engine: Engine) => engine.lakehouse.catalog.ledger.flush(1),
  },
};

describe.each(Object.entries(LOGS))("the log of %s", (_, { prefix, write, count, flush }) => {
  async function written(entries: number, store: Store = new MemoryStore()) {
    const clock = new SteppedClock();
    const writer = await nodeWithIndex({}, { store, clock });
    for (let n = 0; n < entries; n++) await write(writer, n);
    const slots = async () => {
      const keys: string[] = [];
      for await (const { key } of listAll(store, prefix)) if (key.endsWith(".log")) keys.push(key);
      return keys;
    };
    return { store, clock, writer, slots, open: () => testNode({ store, clock }) };
  }

  describe.each([
    ["in memory", () => new MemoryStore()],
    ["in a folder", () => new LocalStore(testFolder())],
  ])("%s", (_, newStore) => {
    it.each([[[0]], [[2]], [[1, 2, 3]]])("is neither read nor written past the lost entries %j", async (lost) => {
      const { store, slots, open } = await written(5, newStore());
      const keys = await slots();
      for (const at of lost) await store.delete(keys[at]);
      const named = failure("corrupt", keys[lost[0]]);
      await expect(count(await open())).rejects.toMatchObject(named);
      await expect(write(await open(), 9)).rejects.toMatchObject(named);
      expect(await store.head(keys[lost[0]])).toBeUndefined();
    });

    it("shows a warm node, within the time that it trusts a root, a loss just ahead of it", async () => {
      const { store, clock, writer, slots, open } = await written(1, newStore());
      const reader = await open();
      expect(await count(reader)).toBe(1);
      for (const n of [1, 2]) await write(writer, n);
      const [, lost] = await slots();
      await store.delete(lost);
      await clock.advance(30_000);
      await expect(write(reader, 9)).rejects.toMatchObject(failure("corrupt", lost));
      await expect(count(reader)).rejects.toMatchObject(failure("corrupt", lost));
      expect(await count(writer)).toBe(3);
    });
  });

  it("shows the loss of its last entry once its writer has stopped cleanly", async () => {
    const { store, writer, slots, open } = await written(2);
    await writer.close({ marksLogs: true });
    const [, last] = await slots();
    await store.delete(last);
    await expect(count(await open())).rejects.toMatchObject(failure("corrupt", last));
    await expect(write(await open(), 9)).rejects.toMatchObject(failure("corrupt", last));
  });

  it("has its writer report a lost last entry whose slot another node has filled", async () => {
    const { store, clock, writer, slots, open } = await written(2);
    const incidents: unknown[] = [];
    onTestFinished(watchIncidents((incident) => incidents.push(incident)));
    const [, last] = await slots();
    await store.delete(last);
    const other = await open();
    for (const n of [8, 9]) await write(other, n);
    await flush(other);
    await clock.advance(30_000);
    await count(writer);
    expect(incidents).toEqual([{ kind: "damage", objectKey: last }]);
  });

  it("is not marked by a node that only read it", async () => {
    const { store, open } = await written(2);
    const reader = await open();
    await count(reader);
    const putIf = vi.spyOn(store, "putIf");
    await reader.close({ marksLogs: true });
    expect(putIf).not.toHaveBeenCalled();
  });

  it("has no gap where entries were written between a reader's look and its survey", async () => {
    const { store, clock, writer, open } = await written(1);
    const reader = await open();
    await count(reader);
    await clock.advance(20_000);
    const list = store.list.bind(store);
    store.list = async (...request) => {
      store.list = list;
      for (const n of [1, 2]) await write(writer, n);
      return list(...request);
    };
    expect(await count(reader)).toBe(3);
  });
});

it("writes an index's lost and damaged entries again from the memtable of a node that has read them", async () => {
  const store = new MemoryStore();
  const engine = await nodeWithIndex({}, { store });
  await engine.put(DOCS, numberedRows(0, 3));
  // These share an entry.
  await Promise.all([
    engine.delete(DOCS, ["row-00000", "row-00004"]),
    engine.put(DOCS, numberedRows(3, 6)),
    engine.delete(DOCS, ["row-00005"]),
  ]);
  await engine.put(DOCS, numberedRows(2, 4));
  const rowsOn = (node: Engine) => listEveryRow(node, { vector: true, metadata: true });
  const rows = await rowsOn(engine);
  const [first, ...others] = await storedKeys(store, /\.log$/);
  await store.put(first, Uint8Array.of(1));
  for (const key of others) await store.delete(key);
  await engine.flush(DOCS);
  expect([await rowsOn(await testNode({ store })), rows.length, others.length]).toEqual([rows, 4, 2]);
});

it("leaves no purged row in a lost entry that a stalled node writes again", async () => {
  const [store, clock] = [new MemoryStore(), new SteppedClock()];
  const stalled = await nodeWithIndex({}, { store, clock });
  await stalled.put(DOCS, numberedRows(0, 3));
  const other = await testNode({ store, clock });
  await listEveryRow(other);
  const [lost] = await storedKeys(store, /\.log$/);
  await store.delete(lost);
  const putIf = store.putIf.bind(store);
  store.putIf = async (...request) => {
    store.putIf = putIf;
    await other.delete(DOCS, ["row-00001"]);
    await other.flush(DOCS);
    await other.erase(DOCS, ["row-00001"]);
    await store.delete(lost);
    return putIf(...request);
  };
  await stalled.flush(DOCS);
  expect(Buffer.from((await store.get(lost))!.bytes).includes("row-00001")).toBe(false);
  expect(await listEveryRow(stalled)).toHaveLength(2);
});

describe("a lost root", () => {
  const ROOT = indexKey(DOCS.bucket, DOCS.index);

  it("keeps its name taken, and its bucket from being deleted", async () => {
    const store = new MemoryStore();
    await nodeWithIndex({}, { store });
    await store.delete(ROOT);
    const engine = await testNode({ store });
    await expect(engine.indexes.create(DOCS, definitionOf())).rejects.toMatchObject(failure("corrupt", ROOT));
    await expect(engine.buckets.delete(DOCS.bucket)).rejects.toMatchObject(failure("corrupt", ROOT));
    await store.delete(witnessKey(ROOT));
    await engine.indexes.create(DOCS, definitionOf());
  });

  it("does not pass for a drop on a node that has the index open, even with its witness gone", async () => {
    const [store, clock] = [new MemoryStore(), new SteppedClock()];
    const engine = await nodeWithIndex({}, { store, clock, background: true });
    await engine.put(DOCS, numberedRows(0, 3));
    const data = await storedKeys(store, /\/data\//);
    for (const key of [ROOT, witnessKey(ROOT)]) await store.delete(key);
    await clock.advance(3_600_000);
    await expect(listEveryRow(engine)).rejects.toMatchObject(failure("corrupt", ROOT));
    await clock.advance(3_600_000);
    expect(await storedKeys(store, /\/data\//)).toEqual(data);
  });

  it.each([1, 2, 3, 10])("is listed among the others, in pages of %i", async (limit) => {
    const store = new MemoryStore();
    for (const name of "abdg") await store.put(`roots/${name}`, new Uint8Array());
    for (const name of "acefg") await writeWitness(store, `roots/${name}`);
    const found: string[] = [];
    for (let truncated = true; truncated;) {
      const page = await listRootPage(store, "roots/", { limit, after: found.at(-1) });
      found.push(...page.keys);
      truncated = page.truncated;
    }
    expect(found.map((key) => key.at(-1)).join("")).toBe("abcdefg");
  });
});
