import { describe, expect, it, onTestFinished, vi } from "vitest";
import { refuse } from "../../../../src/base/errors.js";
import { LinkData } from "../../../../src/engine/lakehouse/links/link-data.js";
import type { LinkSettings } from "../../../../src/engine/lakehouse/links/operations.js";
import { DOCS, failure, keysOf, listEveryRow, storedKeys } from "../../test-node.js";
import { ask, keysFor, keysWhere } from "../../test-service.js";
import { FLOATS, followingNode, indexedRows, inOrder, ModelTable, reviews, SOURCE, TINY } from "./model-table.js";

async function linked(table: ModelTable, settings: LinkSettings = { text: "text", key: ["id"] }, tuning = TINY) {
  const node = await followingNode(table, { tuning });
  await node.links.link({ ...DOCS, source: SOURCE, ...settings });
  const sync = async () => {
    table.reads.length = 0;
    return node.links.sync(DOCS);
  };
  const status = await sync();
  const logEntries = async () => (await storedKeys(node.store, /\.log$/)).length;
  return { ...node, sync, status, logEntries, first: node.embedded() };
}

function tableOf(...files: Parameters<ModelTable["append"]>) {
  const table = new ModelTable();
  table.append(...files);
  return table;
}

describe("following a table", () => {
  it("reads only the file that was appended, once, and embeds only its texts", async () => {
    const table = tableOf(reviews(0, 10), reviews(10, 20));
    const { engine, sync, embedded, first } = await linked(table);
    expect(first).toHaveLength(20);
    table.append(reviews(20, 22));
    expect(await sync()).toMatchObject({ state: "synced", rows: 22, texts: { embedded: 22, reused: 0 } });
    expect(table.reads).toEqual([["file-3", 3]]);
    expect(embedded()).toEqual(["text 20", "text 21"]);
    expect(await indexedRows(engine)).toEqual(inOrder(table.rows));
    await sync();
    expect(table.reads).toEqual([]);
  });

  it.each([[["id"]], [[]]])("writes nothing to the index for a compaction, with the key %j", async (key) => {
    const table = tableOf(reviews(0, 20), reviews(15, 40));
    const { sync, embedded, logEntries, store } = await linked(table, { text: "text", key });
    const before = await logEntries();
    table.compact(30);
    table.expire();
    expect(await sync()).toMatchObject({ state: "synced", rows: 45, synced: { id: "1" } });
    expect([await logEntries(), embedded()]).toEqual([before, []]);
    // Four parts and two for the files, and their list.
    expect(await storedKeys(store, /link-data/)).toHaveLength(7);
  });

  it.each([
    ["copy-on-write", ["id"]],
    ["merge-on-read", ["id"]],
    ["copy-on-write", []],
    ["merge-on-read", []],
  ] as const)("embeds only the changed text of a %s merge, with the key %j", async (mode, key) => {
    const table = tableOf(reviews(0, 20), reviews(20, 30));
    const { engine, sync, embedded } = await linked(table, { text: "text", key });
    await engine.flush(DOCS);
    table.merge(mode, (row) => {
      if (row.n === 3) return { ...row, text: "new" };
      return row.n === 4 ? null : Number(row.n) < 15 ? { ...row, n: -1 } : undefined;
    });
    expect((await sync()).texts).toEqual({ embedded: 31, reused: 13 });
    expect(embedded()).toEqual(["new"]);
    expect(table.reads.map(([path]) => path)).not.toContain("file-2");
    expect(await indexedRows(engine)).toEqual(inOrder(table.rows));
  });

  it("reads no column of a file that only lost rows, and reads it again when a rollback brings them back", async () => {
    const table = tableOf(reviews(0, 20));
    const { engine, sync } = await linked(table);
    table.merge("merge-on-read", ({ n }) => (n === 7 ? null : undefined));
    expect((await sync()).rows).toBe(19);
    expect(table.reads).toEqual([["file-1", 0]]);
    table.rollBack(0);
    await sync();
    expect(await indexedRows(engine)).toEqual(inOrder(reviews(0, 20)));
  });

  it("decodes only the blocks of a row map from which rows were deleted", async () => {
    const table = tableOf(reviews(0, 1024));
    const tuning = { ...TINY, partRows: 512, shareRows: 1024, batchRows: 1024 };
    const { engine, sync } = await linked(table, { text: "text", key: ["id"] }, tuning);
    const decode = vi.spyOn(LinkData.prototype, "decode");
    onTestFinished(() => decode.mockRestore());
    for (const gone of [7, 8]) {
      decode.mockClear();
      table.merge("merge-on-read", ({ n }) => (n === gone ? null : undefined));
      await sync();
      // Of 256 blocks: one to change it, and both of its versions to compare them. And the two directories.
      expect(decode.mock.calls.filter(([kind]) => kind === "rows")).toHaveLength(5);
    }
    expect(await indexedRows(engine)).toEqual(inOrder(table.rows));
  });

  it("keeps the vectors of texts that pass from key to key, also across a failure half way", async () => {
    const table = tableOf(reviews(0, 30));
    const { engine, sync, embedded, embedder } = await linked(table);
    table.merge("copy-on-write", (row) => ({ ...row, text: row.n === 20 ? "new" : `text ${29 - Number(row.n)}` }));
    embedder.before = () => Promise.reject(new Error("the model is down"));
    await expect(sync()).rejects.toThrow("the model is down");
    embedder.before = () => {};
    await sync();
    expect(embedded()).toEqual(["new"]);
    expect(await indexedRows(engine)).toEqual(inOrder(table.rows));
  });

  it("applies a small commit as one entry of the log", async () => {
    const table = tableOf(reviews(0, 5));
    const { sync, logEntries } = await linked(table);
    const before = await logEntries();
    table.merge("copy-on-write", (row) => (row.n === 1 ? null : row.n === 2 ? { ...row, n: 9 } : undefined));
    await sync();
    expect(await logEntries()).toBe(before + 1);
  });

  it("handles thousands of rows in a commit", async () => {
    const table = tableOf(reviews(0, 5000));
    const tuning = { ...TINY, partRows: 4096, shareRows: 2048, batchRows: 1000 };
    const { engine, sync, embedded } = await linked(table, { text: "text", key: [] }, tuning);
    table.merge("copy-on-write", (row) => ({ ...row, n: -Number(row.n) - 1 }));
    await sync();
    expect(embedded()).toEqual([]);
    expect(await indexedRows(engine)).toEqual(inOrder(table.rows));
  });

  it("keeps such vectors for a rebuild that begins before the failed work is done", async () => {
    const table = tableOf(reviews(0, 30));
    const { engine, sync, embedded, embedder } = await linked(table);
    table.merge("copy-on-write", (row) => ({ ...row, text: row.n === 20 ? "new" : `text ${29 - Number(row.n)}` }));
    embedder.before = () => Promise.reject(new Error("the model is down"));
    await expect(sync()).rejects.toThrow("the model is down");
    embedder.before = () => {};
    table.changeColumn("n", { name: "count" });
    await sync();
    expect([await indexedRows(engine), embedded()]).toEqual([inOrder(table.rows), ["new"]]);
  });

  it("makes its row maps again if one is damaged, and embeds nothing for that", async () => {
    const table = tableOf(reviews(0, 10));
    const { engine, sync, embedded, store } = await linked(table);
    const [key] = await storedKeys(store, /link-data.*rows/);
    await store.put(
      key,
      Buffer.from(
        Buffer.from((await store.get(key))!.bytes)
          .toString()
          .replace(/"r\d/, '"rx'),
      ),
    );
    table.merge("copy-on-write", ({ n }) => (n === 0 ? null : undefined));
    expect(await sync()).toMatchObject({ state: "synced", rows: 9 });
    expect([await indexedRows(engine), embedded()]).toEqual([inOrder(table.rows), []]);
  });
});

describe("keys", () => {
  it("gives duplicates a suffix, reports them, and lets the last one left have the plain key", async () => {
    const row = (id: string, n: number) => ({ id, text: "same", n });
    const table = tableOf([row("a", 1), row("a#dup2", 2)], [row("b", 3)]);
    const { engine, sync, embedded } = await linked(table);
    const byKey = async () =>
      (await listEveryRow(engine, { metadata: true })).map((each) => [each.key, each.metadata!.n]);
    table.append([row("a", 4)]);
    expect((await sync()).duplicates).toEqual({ rows: 1, keys: ["a"] });
    expect(await byKey()).toEqual(Object.entries({ a: 1, "a#dup2": 4, "a#dup2#dup1": 2, b: 3 }));
    table.merge("merge-on-read", ({ n }) => (n === 1 ? null : undefined));
    expect((await sync()).duplicates).toEqual({ rows: 0, keys: [] });
    expect(await byKey()).toEqual(Object.entries({ a: 4, "a#dup2#dup1": 2, b: 3 }));
    expect(embedded()).toEqual([]);
  });

  it("takes the table's identifier fields by default, and spells several as a JSON array", async () => {
    const table = new ModelTable({ shop: "string", id: "long", text: "string" });
    table.identifierFieldIds = [1, 2];
    table.append([{ shop: 'a"b', id: 2n ** 60n, text: "x" }]);
    const { engine, status } = await linked(table, { text: "text" });
    expect(status.key).toEqual(["shop", "id"]);
    expect(keysOf(await listEveryRow(engine))).toEqual(['["a\\"b",1152921504606846976]']);
  });

  it("keeps a keyless row's key through a compaction, a new column and a rename", async () => {
    const table = tableOf(reviews(0, 4), reviews(0, 2));
    const { engine, sync } = await linked(table, { text: "text" });
    const keys = keysOf(await listEveryRow(engine));
    table.addColumn("more", "string");
    table.changeColumn("n", { name: "count" });
    table.compact();
    expect((await sync()).duplicates.rows).toBe(0);
    expect([keys.length, keysOf(await listEveryRow(engine))]).toEqual([6, keys]);
  });
});

describe("a change of the table's columns", () => {
  it("reaches the index without embedding", async () => {
    const table = new ModelTable({ id: "string", text: "string", n: "int", price: "decimal(5, 2)", old: "string" });
    table.append(reviews(0, 12).map((row) => ({ ...row, price: 995n, old: "x" })));
    const { engine, sync, embedded } = await linked(table);
    await engine.flush(DOCS);
    table.changeColumn("text", { name: "body" });
    table.changeColumn("id", { name: "review" });
    table.changeColumn("price", { type: "decimal(12, 2)" });
    table.changeColumn("old", "drop");
    table.addColumn("at", "timestamptz");
    table.append([{ review: "new", body: "text 3", price: 10n ** 10n, at: 86_400_000_000n }]);

    expect(await sync()).toMatchObject({ state: "synced", text: "body", key: ["review"], rows: 13 });
    expect(embedded()).toEqual([]);
    expect((await engine.get(DOCS, ["r1"], { metadata: true }))[0].metadata).toEqual({
      review: "r1",
      body: "text 1",
      n: 1,
      price: "9.95",
    });
    await engine.flush(DOCS);
    expect(await keysWhere(engine, "price > 10 AND at = timestamp '1970-01-02 01:00:00+01:00'")).toEqual(["new"]);
    expect(await keysFor(engine, { text: "11", mode: "keyword" })).toEqual(["r11"]);
    expect((await engine.status(DOCS)).textFields).toEqual([{ field: "body", language: "english" }]);
    await expect(engine.delete(DOCS, ["r1"])).rejects.toMatchObject(failure("conflict", "follows a table"));
  });

  it("leaves the old columns serving until the new ones are whole, and gives up a rebuild that is outdated", async () => {
    const table = tableOf(reviews(0, 8), reviews(8, 10));
    const { engine, links, sync, embedder, embedded } = await linked(table);
    table.changeColumn("text", { name: "body" });
    table.append([{ id: "new", body: "new" }]);
    embedder.before = async () => {
      expect((await links.status(DOCS)).state).toBe("rebuilding");
      throw new Error("the model is down");
    };
    await expect(sync()).rejects.toThrow("the model is down");
    expect(await indexedRows(engine)).toEqual(inOrder(reviews(0, 10)));

    embedder.before = () => {};
    table.changeColumn("body", { name: "words" });
    await sync();
    expect([await indexedRows(engine, "words"), embedded()]).toEqual([inOrder(table.rows), ["new"]]);
    expect((await engine.status(DOCS)).textFields.map(({ field }) => field)).toEqual(["words"]);
  });

  it("finds its columns by name in a table that was made again", async () => {
    const table = tableOf(reviews(0, 10));
    const { engine, sync, embedded } = await linked(table);
    table.replace();
    await sync();
    expect([await indexedRows(engine), embedded()]).toEqual([inOrder(reviews(0, 10)), []]);
  });

  it("fails the link, and leaves the index serving, if the text column or the table goes", async () => {
    const table = tableOf(reviews(0, 3));
    const { engine, links, sync } = await linked(table);
    const { fields } = table;
    table.changeColumn("text", "drop");
    await expect(sync()).rejects.toMatchObject(failure("invalid", 'has no column "text"'));
    [table.fields, table.isDropped] = [fields, true];
    const status = await links.status(DOCS);
    expect(status).toMatchObject({ state: "failed", rows: 3, lastError: { message: "the table does not exist" } });
    expect(status.lag).toBeUndefined();
    expect(await keysFor(engine, { text: "text 1", mode: "vector", topK: 1 })).toEqual(["r1"]);
    table.isDropped = false;
    expect((await links.status(DOCS)).state).toBe("synced");
  });
});

describe("rows that do not fit", () => {
  it("are counted by reason, hold up nothing, and leave the count when they leave the table", async () => {
    const table = new ModelTable({ id: "string", v: FLOATS });
    const vectors = {
      short: [1],
      good: [3, 0],
      other: [0, 2],
      none: null,
      zero: [0, 0],
      nan: [1, NaN],
      hole: [null, 1],
    };
    table.append([
      ...Object.entries(vectors).map(([id, v]) => ({ id, v })),
      ...[null, "", "k".repeat(5000), null].map((id) => ({ id, v: [1, 1] })),
    ]);
    const { engine, status, sync } = await linked(table, { vector: "v", key: ["id"] });
    expect(status.skipped).toMatchObject({
      rows: 9,
      reasons: { wrong_length_vector: 1, null_vector: 1, zero_vector: 1, non_finite_vector: 2, bad_key: 4 },
    });
    expect(status.skipped.samples).toHaveLength(8);
    expect(status.skipped.samples[0]).toEqual({
      reason: "wrong_length_vector",
      message: "the vector has 1 dimensions, not 2",
      file: "file-1",
      position: 0,
      key: "short",
    });
    expect((await ask(engine, { vector: [1, 0] })).hits.map(({ key, metadata }) => [key, metadata])).toEqual([
      ["good", { id: "good" }],
      ["other", { id: "other" }],
    ]);
    table.merge("merge-on-read", (row) => (row.id === "zero" ? { ...row, v: [1, 1] } : row.id ? undefined : null));
    expect(await sync()).toMatchObject({ rows: 3, skipped: { rows: 5, reasons: { bad_key: 1 } } });
  });

  it("keeps a zero vector where the metric allows one", async () => {
    const table = new ModelTable({ v: FLOATS });
    table.append([{ v: [0, 0] }, { v: [0, 1] }]);
    expect((await linked(table, { vector: "v", metric: "euclidean" })).status.rows).toBe(2);
  });

  it("lose only the value that is at fault, unless that is the text", async () => {
    const table = new ModelTable({ id: "string", text: "string", day: "date", blob: "string", any: "variant" });
    const huge = "x".repeat(1_100_000);
    table.append([
      { id: "far", text: "a", day: 4_000_000, blob: "kept" },
      { id: "big", text: "b", day: 0, blob: huge },
      { id: "long", text: huge },
      { id: "blank", text: " \n" },
      { id: "null" },
    ]);
    const { engine, status } = await linked(table);
    expect(status).toMatchObject({
      skipped: { reasons: { too_large: 1, empty_text: 2 } },
      omittedValues: { rows: 2, samples: [{ key: "far", message: expect.stringContaining('"day"') }, { key: "big" }] },
      omittedColumns: ["any"],
    });
    expect((await listEveryRow(engine, { metadata: true })).map(({ metadata }) => metadata)).toEqual([
      { id: "big", text: "b", day: "1970-01-01" },
      { id: "far", text: "a", blob: "kept" },
    ]);
  });

  it("include those whose text the model refuses, whose earlier version goes", async () => {
    const table = tableOf(reviews(0, 6));
    const { engine, sync, embedder } = await linked(table);
    embedder.before = (texts) => texts.includes("bad") && refuse("the model refuses it");
    table.merge("copy-on-write", (row) => ({ ...row, text: row.n === 2 ? "bad" : `new ${row.n}` }));
    table.append([{ id: "r2", text: "fine" }]);
    expect(await sync()).toMatchObject({
      state: "synced",
      duplicates: { rows: 0 },
      skipped: { rows: 1, samples: [{ key: "r2", reason: "refused_text", message: "the model refuses it" }] },
    });
    expect(await indexedRows(engine)).toEqual(inOrder(table.rows.filter(({ text }) => text !== "bad")));
    expect(keysOf(await listEveryRow(engine))).toEqual(["r0", "r1", "r2", "r3", "r4", "r5"]);
  });
});
