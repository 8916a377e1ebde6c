import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { SeracError } from "../../src/base/errors.js";
import type { Json } from "../../src/base/json.js";
import { CountingStore } from "../../src/storage/counting-store.js";
import { LocalStore } from "../../src/storage/local-store.js";
import { LIMITS } from "../../src/vectors/limits.js";
import type { RowInput } from "../../src/vectors/row.js";
import { DEFAULT_SETTINGS } from "../../src/vectors/settings.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import {
  atEveryStage,
  DOCS,
  failure,
  keysOf,
  listEveryRow,
  nodeWithIndex,
  numberedRows,
  restart,
  storedKeys,
  testNode,
} from "../engine/test-node.js";
import { gate, WatchedStore } from "../engine/watched-store.js";
import { testFolder } from "../support/engines.js";

describe("group commit", () => {
  it("lets the writes that arrive during one PUT share the next, and acknowledges none before it is stored", async () => {
    const watched = new WatchedStore();
    const store = new CountingStore(watched);
    const engine = await nodeWithIndex({}, { store });
    const [reached, resume] = [gate(), gate()];
    watched.before = (operation) => operation === "putIf" && (reached.open(), resume.opened);
    const before = store.counters.requests.putIf;
    let acknowledged = 0;
    const put = (row: RowInput) => engine.put(DOCS, [row]).then(() => acknowledged++);
    const [first, ...rest] = numberedRows(0, 100);
    const writes = [put(first)];
    await reached.opened;
    writes.push(...rest.map(put));
    expect([await listEveryRow(engine), acknowledged]).toEqual([[], 0]);
    resume.open();
    await Promise.all(writes);
    expect(store.counters.requests.putIf - before).toBe(2);
    expect(await listEveryRow(await restart(engine))).toHaveLength(100);
  });

  it("lets the last of a group's changes to a key stand", async () => {
    const store = new WatchedStore();
    const engine = await nodeWithIndex({}, { store });
    const resume = gate();
    store.before = (operation) => operation === "putIf" && resume.opened;
    const row = (key: string, n: number) => ({ key, vector: Float32Array.of(n, 0, 0, 0) });
    const writes = [];
    for (const write of [
      () => engine.delete(DOCS, ["ahead of the group"]),
      () => engine.put(DOCS, [row("a", 1), row("b", 1)]),
      () => engine.delete(DOCS, ["a", "b"]),
      () => engine.put(DOCS, [row("a", 2), row("c", 2)]),
      () => engine.put(DOCS, [row("c", 3)]),
    ]) {
      writes.push(write());
      await nextTurn();
    }
    resume.open();
    await Promise.all(writes);
    expect(await storedKeys(store, /\.log$/)).toHaveLength(2);
    await atEveryStage(engine, async (node) => {
      expect(await listEveryRow(node, { vector: true })).toEqual([row("a", 2), row("c", 3)]);
      expect(keysOf((await node.search(DOCS, { vector: [0, 0, 0, 0], topK: 9 })).hits)).toEqual(["a", "c"]);
    });
  });

  it("refuses a bad batch alone, and stores those beside it", async () => {
    const engine = await nodeWithIndex();
    const batches = [numberedRows(0, 1), [{ key: "bad", vector: [1] }], numberedRows(1, 2)];
    const outcomes = await Promise.allSettled(batches.map((rows) => engine.put(DOCS, rows)));
    expect(outcomes.map(({ status }) => status)).toEqual(["fulfilled", "rejected", "fulfilled"]);
    expect(keysOf(await listEveryRow(engine))).toEqual(keysOf(numberedRows(0, 2)));
  });

  it("stores nothing of a write that the store refuses, and takes the next", async () => {
    const store = new WatchedStore();
    const engine = await nodeWithIndex({}, { store });
    store.before = (operation) => operation === "putIf" && Promise.reject(new SeracError("unavailable", "throttled"));
    await expect(engine.put(DOCS, numberedRows(0, 1))).rejects.toMatchObject(failure("unavailable"));
    store.before = () => {};
    await engine.put(DOCS, numberedRows(1, 2));
    expect(keysOf(await listEveryRow(engine))).toEqual(["row-00001"]);
  });

  it("loses no write when three nodes write at once", async () => {
    const first = await nodeWithIndex();
    const { store } = first.parts.vectors;
    const nodes = [first, await testNode({ store }), await testNode({ store })];
    await Promise.all(
      nodes.map(async (node, n) => {
        for (const row of numberedRows(n * 10, n * 10 + 10)) await node.put(DOCS, [row]);
      }),
    );
    for (const node of nodes) expect(keysOf(await listEveryRow(node))).toEqual(keysOf(numberedRows(0, 30)));
  });
});

describe("a batch", () => {
  const good = { key: "good", vector: [1, 2, 3, 4] };
  const nested = (depth: number): Json => (depth === 0 ? 1 : [nested(depth - 1)]);
  const fields = (count: number) => Object.fromEntries(Array.from({ length: count }, (_, i) => [`f${i}`, i]));

  it.each<[string, Partial<RowInput>, string]>([
    ["a wrong dimension", { vector: [1, 2, 3] }, 'vector "bad" has 3 dimensions; index "docs" needs 4'],
    ["NaN", { vector: [1, NaN, 3, 4] }, "NaN at position 1"],
    ["a value beyond float32", { vector: [1, 2, 3, -1e39] }, "-1e+39 at position 3"],
    ["a zero vector under cosine", { vector: [0, 0, -0, 0] }, "zero vector"],
    ["a vector that rounds to zero", { vector: [1e-50, 0, 0, 0] }, "zero vector"],
    ["an empty key", { key: "" }, "empty"],
    ["a key twice", { key: "good" }, "duplicate"],
    ["half a surrogate pair in a key", { key: "a\ud800" }, "surrogate"],
    ["a key too long in bytes", { key: "é".repeat(LIMITS.keyBytes / 2 + 1) }, `${LIMITS.keyBytes}`],
    ["Infinity in its metadata", { metadata: { a: [{ b: Infinity }] } }, 'Infinity, which JSON cannot, in field "a"'],
    ["too many fields", { metadata: fields(LIMITS.metadataFields + 1) }, `${LIMITS.metadataFields}`],
    ["metadata too deep", { metadata: { a: nested(LIMITS.metadataDepth) } }, `${LIMITS.metadataDepth} levels`],
    ["metadata too large", { metadata: { a: "x".repeat(LIMITS.metadataBytes) } }, `${LIMITS.metadataBytes}`],
  ])("with %s is refused with the cause, and none of it is stored", async (_, bad, words) => {
    const engine = await nodeWithIndex({ metric: "cosine" });
    const before = await storedKeys(engine.parts.vectors.store);
    await expect(engine.put(DOCS, [good, { ...good, key: "bad", ...bad }])).rejects.toMatchObject(
      failure("invalid", words),
    );
    expect([await storedKeys(engine.parts.vectors.store), await listEveryRow(engine)]).toEqual([before, []]);
  });

  it("of no rows or too many, or a delete with a bad key, changes nothing", async () => {
    const engine = await nodeWithIndex();
    await engine.put(DOCS, [good]);
    for (const rows of [[], numberedRows(0, LIMITS.rowsPerWrite + 1)]) {
      await expect(engine.put(DOCS, rows)).rejects.toMatchObject(failure("invalid", `${LIMITS.rowsPerWrite}`));
    }
    await expect(engine.delete(DOCS, ["good", ""])).rejects.toMatchObject(failure("invalid"));
    expect(await listEveryRow(engine)).toEqual([{ key: "good" }]);
  });

  it("at the limits of metadata is stored and read back", async () => {
    const engine = await nodeWithIndex();
    const rows = [
      { key: "deep", metadata: { a: nested(LIMITS.metadataDepth - 1) } },
      { key: "large", metadata: { a: "x".repeat(LIMITS.metadataBytes - '{"a":""}'.length) } },
      { key: "wide", metadata: fields(LIMITS.metadataFields) },
    ];
    await engine.put(
      DOCS,
      rows.map((row) => ({ ...good, ...row })),
    );
    await atEveryStage(engine, async (node) => expect(await listEveryRow(node, { metadata: true })).toEqual(rows));
  });
});

it("an idle node on a folder does not take a trimmed slot for the end of the log", async () => {
  const [store, clock] = [new LocalStore(testFolder()), new SteppedClock()];
  const writer = await nodeWithIndex({}, { store, clock });
  const reader = await testNode({ store, clock });
  expect(await listEveryRow(reader)).toEqual([]);
  await writer.put(DOCS, numberedRows(0, 1));
  for (let round = 0; round < 3; round++) {
    await writer.optimize(DOCS);
    await clock.advance(2 * DEFAULT_SETTINGS.retentionMs);
  }
  expect(await storedKeys(store, /\.log$/)).toEqual([]);
  expect(await listEveryRow(reader)).toHaveLength(1);
});
