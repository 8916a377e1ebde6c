import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, it, onTestFinished, vi } from "vitest";
import { LIMITS } from "../../src/vectors/limits.js";
import { LogWriter } from "../../src/vectors/log/log-writer.js";
import {
  atEveryStage,
  DOCS,
  failure,
  keysOf,
  listEveryRow,
  nodeWithIndex,
  numberedRows,
  putAndFlush,
  testNode,
} from "../engine/test-node.js";
import { ask, columns, indexedNode, keysWhere, ORIGIN } from "../engine/test-service.js";
import { WatchedStore } from "../engine/watched-store.js";

/** Two nodes. `beforeNextWrite` lets the second slip a write in between the first one's read and its write. */
async function rivals() {
  const store = new WatchedStore();
  const [first, second] = [await indexedNode({}, { store }), await testNode({ store })];
  const beforeNextWrite = (write: () => Promise<unknown>) => {
    store.before = (operation) => {
      if (operation !== "putIf") return undefined;
      store.before = () => {};
      return write();
    };
  };
  return { first, second, beforeNextWrite };
}

describe("an update", () => {
  it("sets and unsets fields of the chosen rows, and keeps their vectors and other fields", async () => {
    const engine = await indexedNode();
    const rows = numberedRows(0, 4).map((row, n) => ({ ...row, metadata: { n, draft: true } }));
    await putAndFlush(engine, rows.slice(0, 2));
    await engine.put(DOCS, rows.slice(2));
    const target = { keys: [...keysOf(rows.slice(0, 3)), "absent"], where: "n > 0" };
    expect(await engine.update(DOCS, target, { set: { owner: "acme" }, unset: ["draft"] })).toEqual({
      rows: 2,
      warnings: [],
    });
    const expected = rows.map((row, n) => (n === 1 || n === 2 ? { ...row, metadata: { n, owner: "acme" } } : row));
    await atEveryStage(engine, async (node) => {
      expect(await listEveryRow(node, { vector: true, metadata: true })).toEqual(expected);
      expect(await keysWhere(node, "draft")).toEqual([rows[0].key, rows[3].key]);
    });
  });

  it("neither undoes an upsert nor revives a delete that another node makes meanwhile", async () => {
    const { first, second, beforeNextWrite } = await rivals();
    await first.put(DOCS, numberedRows(0, 2));
    beforeNextWrite(async () => {
      await second.put(DOCS, [{ key: "row-00000", vector: [9, 9, 9, 9], metadata: { n: 7 } }]);
      await second.delete(DOCS, ["row-00001"]);
    });
    expect((await first.update(DOCS, { where: "true" }, { set: { seen: true } })).rows).toBe(1);
    expect(await listEveryRow(second, { vector: true, metadata: true })).toEqual([
      { key: "row-00000", vector: Float32Array.of(9, 9, 9, 9), metadata: { n: 7, seen: true } },
    ]);
  });

  it("is not worked out again for another node's writes to other rows", async () => {
    const { first, second, beforeNextWrite } = await rivals();
    await first.put(DOCS, numberedRows(0, 2));
    const transact = vi.spyOn(LogWriter.prototype, "transact");
    onTestFinished(() => transact.mockRestore());
    const decide = vi.fn();
    transact.mockImplementationOnce(function (this: LogWriter, original) {
      return this.transact(decide.mockImplementation(original));
    });
    beforeNextWrite(() => second.put(DOCS, numberedRows(5, 9)));
    expect((await first.update(DOCS, { where: "n < 2" }, { set: { seen: true } })).rows).toBe(2);
    expect([decide.mock.calls.length, (await listEveryRow(second)).length]).toEqual([1, 6]);
  });

  it("can fill in a field that no row has yet, and warns of one that it cannot unset", async () => {
    const engine = await indexedNode();
    await engine.put(DOCS, numberedRows(0, 2));
    const result = await engine.update(DOCS, { where: "reviewed IS NULL" }, { set: { reviewed: false }, unset: ["m"] });
    expect(result).toEqual({ rows: 2, warnings: [expect.stringContaining('no row has a field "m"')] });
  });

  it("loses no field when many run at once on two nodes", async () => {
    const { first, second } = await rivals();
    await first.put(DOCS, [{ key: "a", vector: ORIGIN }]);
    const fields = Array.from({ length: 12 }, (_, i) => `f${i}`);
    await Promise.all(
      fields.map((field, i) => (i % 2 ? first : second).update(DOCS, { keys: ["a"] }, { set: { [field]: 1 } })),
    );
    expect(Object.keys((await listEveryRow(first, { metadata: true }))[0].metadata!).sort()).toEqual(fields.sort());
  });

  it("refuses a value that breaks the schema, and a text that the vector would no longer match", async () => {
    const typed = await indexedNode({ schema: { columns: columns({ n: "long" }) } });
    await typed.put(DOCS, numberedRows(0, 2));
    await expect(typed.update(DOCS, { where: "true" }, { set: { n: "x" } })).rejects.toMatchObject(
      failure("invalid", "declared long"),
    );
    expect(await keysWhere(typed, "n < 2")).toHaveLength(2);
    const embedded = await nodeWithIndex({ model: "any", textField: "text" });
    await expect(embedded.update(DOCS, { keys: ["a"] }, { unset: ["text"] })).rejects.toMatchObject(
      failure("invalid", "upsert the row"),
    );
  });
});

describe("a delete by predicate", () => {
  it("spares a row that another node moves out of the predicate meanwhile, and takes one that it moves in", async () => {
    const { first, second, beforeNextWrite } = await rivals();
    await putAndFlush(first, numberedRows(0, 4));
    const moved = [
      { key: "row-00000", vector: ORIGIN, metadata: { n: 9 } },
      { key: "row-00003", vector: ORIGIN, metadata: { n: 0 } },
    ];
    beforeNextWrite(() => second.put(DOCS, moved));
    expect((await first.deleteWhere(DOCS, { where: "n < 2" })).rows).toBe(2);
    await atEveryStage(second, async (node) =>
      expect(await keysWhere(node, "true")).toEqual(["row-00000", "row-00002"]),
    );
  });

  it.each([{ n: 1 }, { n: { $gt: 0, $lt: 2 } }])(
    "by %j, takes a row that gets the field's first list meanwhile",
    async (filter) => {
      const { first, second, beforeNextWrite } = await rivals();
      await first.put(DOCS, numberedRows(0, 4));
      beforeNextWrite(() => second.put(DOCS, [{ key: "listed", vector: ORIGIN, metadata: { n: [1, 7] } }]));
      expect((await first.deleteWhere(DOCS, { filter })).rows).toBe(2);
    },
  );

  it("tells a misspelt name from a rare one in an index with more fields than it keeps track of", async () => {
    const engine = await indexedNode();
    const rows = Array.from({ length: 1100 }, (_, i) => ({
      key: `${i}`,
      vector: ORIGIN,
      metadata: { customer: "c", [`f${i}`]: 1 },
    }));
    await putAndFlush(engine, rows);
    await expect(engine.deleteWhere(DOCS, { where: "custmer IS NULL" })).rejects.toMatchObject(
      failure("invalid", '"customer"'),
    );
    expect(await engine.deleteWhere(DOCS, { where: "f1099 = 1" })).toEqual({ rows: 1, warnings: [] });
  });

  it("takes as many steps as it needs", async () => {
    const engine = await indexedNode();
    const rows = Array.from({ length: LIMITS.deletesPerStep + 500 }, (_, i) => ({ key: `${i}`, vector: ORIGIN }));
    for (let from = 0; from < rows.length; from += 10_000) await engine.put(DOCS, rows.slice(from, from + 10_000));
    await expect(engine.replace(DOCS, { where: "true" }, [])).rejects.toMatchObject(failure("invalid", "too many"));
    expect((await engine.deleteWhere(DOCS, { where: "key <> '7'" })).rows).toBe(rows.length - 1);
    expect(await keysWhere(engine, "true")).toEqual(["7"]);
  });

  it.each([
    [{}, "say which rows"],
    [{ where: "m IS NULL" }, 'the nearest name is "n"'],
    [{ filter: { m: { $ne: 1 } } }, "no row is changed"],
    [{ where: "" }, "position"],
  ])("refuses %o, which would select every row by mistake", async (target, words) => {
    const engine = await indexedNode();
    await engine.put(DOCS, numberedRows(0, 3));
    await expect(engine.deleteWhere(DOCS, target)).rejects.toMatchObject(failure("invalid", words));
    expect(await listEveryRow(engine)).toHaveLength(3);
  });
});

describe("replacing a document", () => {
  const chunks = (doc: string, version: number, count: number) =>
    Array.from({ length: count }, (_, i) => ({
      key: `${doc}#${version + i}`,
      vector: ORIGIN,
      metadata: { doc, version },
    }));
  const ofA = { where: "doc = :doc", params: { doc: "a" } };

  it("shows every reader one whole version, while two nodes replace it", async () => {
    const { first, second } = await rivals();
    expect(await first.replace(DOCS, ofA, chunks("a", 1, 1))).toEqual({ rows: 0, warnings: [] });
    await putAndFlush(first, chunks("b", 1, 2));
    let isWriting = true;
    const writing = Promise.all(
      [first, second].map(async (node, side) => {
        for (let version = 9 - side; version > 1; version -= 2)
          await node.replace(DOCS, ofA, chunks("a", version, version));
      }),
    ).finally(() => (isWriting = false));
    const versions = new Set<unknown>();
    for (let last = false, reads = 1; !last; reads++) {
      // A writer that backs off waits for a timer.
      if (reads % 50 === 0) await nextTurn();
      last = !isWriting;
      const { hits } = await ask(second, { ...ofA, topK: 100 });
      expect(hits.map(({ metadata }) => metadata.version)).toEqual(hits.map(() => hits.length));
      versions.add(hits.length);
    }
    await writing;
    expect(versions.size).toBeGreaterThan(1);
    await first.replace(DOCS, ofA, []);
    expect(await keysWhere(second, "true")).toEqual(["b#1", "b#2"]);
  });

  it("refuses a chunk that its condition would not find again", async () => {
    const engine = await indexedNode();
    await engine.put(DOCS, chunks("a", 1, 2));
    await expect(engine.replace(DOCS, ofA, chunks("b", 1, 1))).rejects.toMatchObject(
      failure("invalid", '"b#1" does not pass'),
    );
    expect(await keysWhere(engine, "true")).toEqual(["a#1", "a#2"]);
  });
});
