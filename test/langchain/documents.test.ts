import { Document } from "@langchain/core/documents";
import { describe, expect, it, vi } from "vitest";
import { stringifyJson } from "../../src/base/json.js";
import type { Serac } from "../../src/client/index.js";
import { ROW_LIMITS } from "../../src/langchain/add-documents.js";
import { SeracVectorStore } from "../../src/langchain/index.js";
import { LIMITS } from "../../src/vectors/limits.js";
import { BACKENDS, hashEmbeddings, useBackend, vectorOf } from "./backends.js";

const doc = (id: string | undefined, pageContent = `text of ${id}`, metadata = {}) =>
  new Document({ id, pageContent, metadata });

async function keysIn({ serac, bucket, index }: { serac: Serac; bucket: string; index: string }) {
  const { hits } = await serac.query({ bucket, index, where: "true", topK: 10_000, select: [] });
  return hits.map(({ key }) => key);
}

it("checks rows against the limits that Serac has", () => {
  expect(LIMITS).toMatchObject(ROW_LIMITS);
});

describe.each(BACKENDS)("documents on the %s", (kind) => {
  const backend = useBackend(kind);
  function setUp(options = {}) {
    const place = backend.newIndex();
    const embeddings = hashEmbeddings();
    return { place, embeddings, store: new SeracVectorStore(embeddings, { ...place, ...options }) };
  }

  it("takes an id from the options, or the document, or makes one, and leaves the documents as they were", async () => {
    const { store } = setUp();
    const documents = [doc("overruled", "one"), doc("own", "two"), doc(undefined, "three")];
    const ids = await store.addDocuments(documents, { ids: ["given", undefined, undefined] });
    expect(ids).toEqual(["given", "own", expect.stringMatching(/^[\da-f-]{36}$/)]);
    const found = await store.getByIds([ids[2], "overruled", "given", "own"]);
    expect(found).toEqual([doc(ids[2], "three"), doc("given", "one"), doc("own", "two")]);
    expect(documents).toEqual([doc("overruled", "one"), doc("own", "two"), doc(undefined, "three")]);
  });

  it("replaces a document whole, and lets the last of one call's twins win", async () => {
    const { store, place } = setUp();
    await store.addDocuments([doc("a", "first", { old: 1 })]);
    expect(await store.addDocuments([doc("a", "second"), doc("a", "third", { new: 2 })])).toEqual(["a", "a"]);
    expect(await store.similaritySearchWithScore("third")).toEqual([
      [doc("a", "third", { new: 2 }), expect.closeTo(1)],
    ]);
    expect(await keysIn(place)).toEqual(["a"]);
  });

  it("gives back the metadata of loaders and splitters, with Dates and with names that Serac uses", async () => {
    const { store } = setUp();
    class PdfMetadata {
      _metadata = { "dc:title": "Report" };
    }
    const metadata = {
      source: 'it\'s a "file".pdf',
      loc: { pageNumber: 3, lines: { from: 1, to: 9 } },
      pdf: { info: Object.assign(Object.create(null), { Title: "" }), metadata: new PdfMetadata(), none: null },
      created: new Date("2024-03-01T08:30:00.123Z"),
      edits: [{ at: new Date(0) }, "2024-03-01T08:30:00.123Z"],
      absent: undefined,
      big: 2n ** 62n,
      text: new Date(1),
      _key: "not the id",
      _langchain: { dates: [["source"]] },
      ["__proto__"]: { at: new Date(2) },
    };
    await store.addDocuments([doc("a", "the page", metadata), doc("b", "", { text: "" })]);
    const [a, b] = await store.getByIds(["a", "b"]);
    expect(a).toEqual(doc("a", "the page", metadata));
    expect(Object.keys(a.metadata)).toContain("__proto__");
    expect(b).toEqual(doc("b", "", { text: "" }));
    const filter = { where: "created > :day", params: { day: new Date("2024-03-01") } };
    expect(await store.similaritySearch("any", 4, filter)).toEqual([a]);
  });

  it("stores a Date in a strict schema's timestamp, and gives it back as that column spells it", async () => {
    const { store } = setUp({ schema: { strict: true, columns: [{ name: "at", type: "timestamp" }] } });
    await store.addDocuments([doc("a", "x", { at: new Date("2024-03-01T08:30:00Z") })]);
    expect(await store.getByIds(["a"])).toEqual([doc("a", "x", { at: "2024-03-01T08:30:00Z" })]);
  });

  it("refuses a bad document, wherever it stands, before it embeds or stores anything", async () => {
    const { store, place, embeddings } = setUp();
    const good = Array.from({ length: 600 }, (_, at) => doc(`d${at}`));
    const cycle: Record<string, unknown> = {};
    cycle.self = cycle;
    const faults: [Document, RegExp][] = [
      [doc("x", "t", { a: { b: NaN } }), /documents\[600\]\.metadata\.a\.b.*NaN/],
      [doc("x", "t", { tags: new Set() }), /metadata\.tags.*Set/],
      [doc("x", "t", { list: [1, undefined] }), /metadata\.list.*undefined/],
      [doc("x", "t", { bytes: Buffer.from("a") }), /metadata\.bytes.*plain array/],
      [doc("x", "t", { at: new Date(NaN) }), /metadata\.at.*invalid Date/],
      [doc("x", "t", cycle), /holds itself/],
      [doc("x", "é".repeat(LIMITS.metadataBytes / 2)), /document 600 has \d+ bytes.*split it/],
      [doc(""), /id of document 600/],
      [doc("é".repeat(LIMITS.keyBytes / 2 + 1)), /id of document 600/],
    ];
    for (const [bad, message] of faults) await expect(store.addDocuments([...good, bad])).rejects.toThrow(message);
    await expect(store.addDocuments(good, { ids: ["one"] })).rejects.toThrow("1 ids for 600 documents");
    const two = good.slice(0, 2);
    await expect(store.addVectors([[1]], two)).rejects.toThrow("1 vectors for 2 documents");
    await expect(store.addVectors([[1], [1, 2]], two)).rejects.toThrow("vector 1 has 2 dimensions");
    await expect(store.addVectors([[1], [NaN]], two)).rejects.toThrow("vector 1 holds");
    const blank = new SeracVectorStore(undefined, place).addDocuments([...good, doc("x", " ")]);
    await expect(blank).rejects.toThrow("document 600 has an empty pageContent");
    expect(embeddings.embedDocuments).not.toHaveBeenCalled();
    await expect(keysIn(place)).rejects.toMatchObject({ code: "not_found" });
  });

  it("deletes by ids, by a filter or by both, and nothing when it is given nothing", async () => {
    const { store, place } = setUp();
    await store.addDocuments([..."abcdef"].map((id, n) => doc(id, id, { n })));
    await store.delete({ ids: [] });
    await store.delete({ ids: [], filter: "true" });
    for (const nothing of [undefined, {}, { filter: {} }, { filter: { n: undefined } }, { filter: "" }])
      await expect(store.delete(nothing)).rejects.toMatchObject({ code: "invalid" });
    for (const slip of [{ id: "a" }, { keys: ["a"] }])
      await expect(store.delete({ ...slip, filter: "true" })).rejects.toThrow('takes "ids" and "filter"');
    expect(await keysIn(place)).toEqual([..."abcdef"]);
    await store.delete({ ids: ["a", "a", "unknown"] });
    await store.delete({ ids: ["b", "e"], filter: { n: { $gt: 3 } } });
    await store.delete({ filter: { where: "n = :n", params: { n: 2 } } });
    expect(await keysIn(place)).toEqual([..."bdf"]);
  });

  it("is an empty store until the first write, and again after its index is deleted", async () => {
    const { store, place } = setUp();
    const { serac, ...name } = place;
    const expectEmpty = async () => {
      expect(await store.similaritySearch("a")).toEqual([]);
      expect(await store.getByIds(["a"])).toEqual([]);
      await store.delete({ ids: ["a"] });
      expect(await store.addDocuments([])).toEqual([]);
      await expect(SeracVectorStore.fromExistingIndex(undefined, place)).rejects.toMatchObject({ code: "not_found" });
    };
    await expectEmpty();
    await store.addDocuments([doc("a")]);
    await serac.deleteIndex(name);
    await store.addDocuments([doc("b")]);
    expect(await keysIn(place)).toEqual(["b"]);
    await expect(store.similaritySearch("a", 1, "_key IN (SELECT id FROM no.such)")).rejects.toThrow("no.such");
    await serac.deleteIndex(name);
    await expectEmpty();
  });

  it("makes the index once when stores race for it, and refuses one that disagrees with it", async () => {
    const place = { ...backend.newIndex(), bucket: "raced", metric: "dot" as const };
    const ids = [..."abcdef"];
    await Promise.all(ids.map((id) => SeracVectorStore.fromDocuments([doc(id)], hashEmbeddings(), place)));
    expect(await keysIn(place)).toEqual(ids);
    const other = new SeracVectorStore(hashEmbeddings(), { ...place, metric: "cosine" });
    await expect(other.addDocuments([doc("z")])).rejects.toThrow('exists with the metric "dot", not "cosine"');
    await expect(new SeracVectorStore(undefined, place).addVectors([[1]], [doc("z")])).rejects.toThrow("needs 8");
  });

  it("makes a store from texts, with metadata for each or for all", async () => {
    const place = { ...backend.newIndex(), textField: "body" };
    await SeracVectorStore.fromTexts(["x", "y"], [{ n: 1 }, { n: 2 }], hashEmbeddings(), { ...place, ids: ["a", "b"] });
    const store = await SeracVectorStore.fromTexts(["z"], { text: "all" }, hashEmbeddings(), { ...place, ids: ["c"] });
    const expected = [doc("a", "x", { n: 1 }), doc("b", "y", { n: 2 }), doc("c", "z", { text: "all" })];
    expect(await store.getByIds([..."abc"])).toEqual(expected);
    expect(await store.similaritySearch("x", 3, { text: "all" })).toEqual([expected[2]]);
    await expect(SeracVectorStore.fromTexts(["x"], [{}, {}], undefined, place)).rejects.toThrow("2 objects");
  });
});

describe("many documents", () => {
  const backend = useBackend("server");

  it("adds, gets and deletes more than one request may hold", async () => {
    const place = backend.newIndex();
    const store = new SeracVectorStore(undefined, { ...place, serac: backend.url });
    const documents = Array.from({ length: LIMITS.rowsPerWrite + 1 }, (_, at) => doc(`d${at}`));
    const ids = await store.addVectors(
      documents.map((_, at) => [1, at]),
      documents,
    );
    expect((await store.getByIds(ids)).map(({ id }) => id)).toEqual(ids);
    await store.delete({ ids: [...ids.slice(1), "unknown"] });
    expect(await keysIn(place)).toEqual(["d0"]);
  });

  it("splits a batch by its bytes", async () => {
    const place = backend.newIndex();
    const upsert = vi.fn<Serac["upsert"]>(async ({ rows }) => ({ upserted: rows.length, truncated: 0 }));
    const store = new SeracVectorStore(undefined, { ...place, serac: { ...place.serac, upsert } });
    const documents = Array.from({ length: 20 }, (_, at) => doc(`d${at}`, "語".repeat(300_000)));
    const ids = await store.addVectors(
      documents.map(() => vectorOf("a")),
      documents,
    );
    const requests = upsert.mock.calls.map(([request]) => request);
    expect(requests.flatMap(({ rows }) => rows.map(({ key }) => key))).toEqual(ids);
    for (const request of requests) expect(Buffer.byteLength(stringifyJson(request))).toBeLessThan(8.1 * 2 ** 20);
  });

  it("stops between two batches when its signal aborts", async () => {
    const place = backend.newIndex();
    const stop = new AbortController();
    const embeddings = hashEmbeddings();
    embeddings.embedDocuments
      .mockImplementationOnce(async (texts) => texts.map(vectorOf))
      .mockImplementationOnce(() => new Promise(() => stop.abort(new Error("enough"))));
    const documents = Array.from({ length: 1200 }, (_, at) => doc(`d${at}`));
    const adding = new SeracVectorStore(embeddings, place).addDocuments(documents, { signal: stop.signal });
    await expect(adding).rejects.toThrow("enough");
    expect(await keysIn(place)).toHaveLength(500);
  });
});
