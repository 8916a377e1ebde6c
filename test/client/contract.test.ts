// What holds for a client of a server and for the embedded library alike.
import { describe, expect, it, vi } from "vitest";
import { parseJson } from "../../src/base/json.js";
import { type Metadata, type Serac, SeracError } from "../../src/client/index.js";
import type { OperationName } from "../../src/contract/endpoints.js";
import { type ChatCall, chatServer } from "../support/chat-server.js";
import { sharedTinyModel } from "../support/origins.js";
import { all, KINDS, SERACS } from "./seracs.js";

const modelFolder = sharedTinyModel();
const NAME = { bucket: "shop", index: "notes" };
const FILES = { bucket: "files" };
const KEYS = ["a", "b", "c", "d", "e"];

async function filled(serac: Serac) {
  await serac.createIndex({ ...NAME, dimension: 2, metric: "euclidean" });
  await serac.upsert({ ...NAME, rows: KEYS.map((key, x) => ({ key, vector: [x, 1], metadata: { x } })) });
  await serac.createBucket(FILES);
  return serac;
}

describe.each(KINDS)("the %s", (kind) => {
  const fresh = async () => filled(await SERACS[kind]());

  it("keeps 64-bit integers, float32 vectors and any name of a field, and takes Dates", async () => {
    const serac = await fresh();
    const id = 2n ** 63n - 1n;
    const odd = parseJson('{"__proto__": {"admin": true}, "constructor": 1, "toJSON": "x"}') as Metadata;
    const vector = Float32Array.of(0.1, -1e-30);
    await serac.upsert({
      ...NAME,
      rows: [{ key: "z", vector, metadata: { ...odd, id, small: 7n, at: "2026-01-02" } }],
    });
    const where = "id = :id AND at > :since";
    const params = { id, since: new Date("2026-01-01") };
    const [hit] = (await serac.query({ ...NAME, where, params, includeVectors: true })).hits;
    expect(new Map(Object.entries(hit.metadata))).toEqual(
      new Map(Object.entries({ ...odd, id, small: 7, at: "2026-01-02" })),
    );
    expect(Float32Array.from(hit.vector!)).toEqual(vector);
    expect(await serac.count({ ...NAME, where, params: { ...params, id: id - 1n } })).toEqual({ count: 0 });
  });

  it("shares no object with its caller", async () => {
    const serac = await fresh();
    const row = { key: "z", vector: Float32Array.of(9, 9), metadata: { tags: ["old"] } };
    const body = Uint8Array.of(1, 2, 3);
    const writes = [serac.upsert({ ...NAME, rows: [row] }), serac.putObject({ ...FILES, key: "z", body })];
    const request = { ...NAME, where: "_key = 'z'", includeVectors: true };
    const pages = serac.paginate("query", request);
    row.vector.fill(0);
    row.metadata.tags.push("new");
    body.fill(0);
    request.where = "false";
    await Promise.all(writes);

    const stored = [{ metadata: { tags: ["old"] }, vector: [9, 9] }];
    const hits = await all(pages);
    expect(hits).toMatchObject(stored);
    (hits[0].metadata.tags as string[]).push("new");
    for await (const chunk of (await serac.getObject({ ...FILES, key: "z" })).body) chunk.fill(0);
    expect((await serac.query({ ...request, where: "_key = 'z'" })).hits).toMatchObject(stored);
    expect(await (await serac.getObject({ ...FILES, key: "z" })).bytes()).toEqual(Uint8Array.of(1, 2, 3));
  });

  it("gives the items of all pages, and asks for no page too many", async () => {
    const serac = await fresh();
    const table = { bucket: "lake", table: "shop.orders" };
    await serac.createTable({ ...table, columns: ["key string"] });
    await serac.appendRows({ ...table, rows: KEYS.map((key) => ({ key })) });
    await serac.createBucket({ bucket: "more" });
    await serac.createIndex({ ...NAME, index: "other", dimension: 2 });
    for (const key of KEYS) await serac.putObject({ ...FILES, key, body: "" });

    const keyed = KEYS.map((key) => ({ key }));
    expect(await all(serac.paginate("query", { ...NAME, vector: [0, 1], topK: 2 }))).toMatchObject(keyed);
    expect(await all(serac.paginate("scanTable", { ...table, limit: 2 }))).toEqual(keyed);
    expect(await all(serac.paginate("listObjects", { ...FILES, limit: 2, after: "a" }))).toMatchObject(keyed.slice(1));
    expect(await all(serac.paginate("listIndexes", { limit: 1 }))).toMatchObject([NAME, { index: "other" }]);
    expect(await all(serac.paginate("listBuckets", { limit: 1 }))).toMatchObject([FILES, { bucket: "more" }]);
    await expect(all(serac.paginate("count" as "query", NAME))).rejects.toThrow('"count" has no pages');

    const seen: string[] = [];
    for await (const { key } of serac.paginate("listObjects", { ...FILES, limit: 2 })) {
      if (seen.push(key) === 2) await serac.deleteObject({ ...FILES, key: "c" });
    }
    expect(seen).toEqual(["a", "b", "d", "e"]);
  });

  it("stores any kind of body, and reads it back once", async () => {
    const serac = await fresh();
    const name = { ...FILES, key: "k" };
    await serac.putObject({ ...name, body: new Blob(["<p>é</p>"], { type: "text/html" }) });
    const page = await serac.getObject(name);
    expect(page).toMatchObject({ contentType: "text/html", size: 9 });
    expect(await page.text()).toBe("<p>é</p>");
    await expect(page.bytes()).rejects.toThrow("only once");

    await serac.putObject({ ...name, body: Buffer.from("a view of a pool").subarray(2, 6) });
    const blob = await (await serac.getObject(name)).blob();
    expect([await blob.text(), blob.type]).toEqual(["view", "application/octet-stream"]);
    await serac.putObject({ ...name, body: "", contentType: "text/plain", contentEncoding: "br" });
    const empty = await serac.getObject(name);
    expect(empty).toMatchObject({ contentType: "text/plain", contentEncoding: "br", size: 0 });
    expect(await empty.text()).toBe("");
  });

  it("sends nothing for a signal that is aborted, and lets one signal serve many calls", async () => {
    const serac = await fresh();
    const reason = new Error("no longer needed");
    await expect(serac.deleteIndex(NAME, { signal: AbortSignal.abort(reason) })).rejects.toBe(reason);
    const { signal } = new AbortController();
    const listens = vi.spyOn(signal, "addEventListener");
    const counts = await Promise.all(Array.from({ length: 12 }, () => serac.count(NAME, { signal })));
    expect(counts.at(-1)).toEqual({ count: 5 });
    expect(listens).toHaveBeenCalledOnce();
  });

  it("stops the chat model when the loop is left, the signal is aborted, or it is closed", async () => {
    const chat = await chatServer((call: ChatCall) => call.write("The pool", " was"));
    const serac = await SERACS[kind]({ modelFolder, chat: { url: chat.url, model: "stand-in" } });
    await serac.createIndex(NAME);
    await serac.upsert({ ...NAME, rows: [{ key: "a", text: "The pool was full." }] });
    const question = { ...NAME, text: "pool", minRelevance: 0 };
    const interrupt = async (stop: () => unknown, signal?: AbortSignal) => {
      for await (const { type } of serac.streamAnswer(question, { signal })) if (type === "text") await stop();
    };

    for await (const { type } of serac.streamAnswer(question)) if (type === "text") break;
    await chat.calls[0].closed;
    const stop = new AbortController();
    await expect(interrupt(() => stop.abort(), stop.signal)).rejects.toMatchObject({ name: "AbortError" });
    await chat.calls[1].closed;
    await expect(interrupt(() => serac.close())).rejects.toThrow("has been closed");
    await chat.calls[2].closed;
  });

  it("lets a call finish before it closes, drops an unread download, and then refuses", async () => {
    const serac = await fresh();
    const unread = await serac.exportArrow(NAME);
    let isWritten = false;
    void serac.upsert({ ...NAME, rows: [{ key: "z", vector: [1, 1] }] }).then(() => (isWritten = true));
    await Promise.all([serac.close(), serac.close()]);
    await expect.poll(() => isWritten).toBe(true);
    await expect(unread.bytes()).rejects.toThrow("has been closed");
    await expect(serac.count(NAME)).rejects.toMatchObject({ code: "invalid", message: "this Serac has been closed" });
  });
});

const cycle: Record<string, unknown> = {};
cycle.self = cycle;
const withMetadata = (metadata: unknown) => ({ ...NAME, rows: [{ key: "z", vector: [1, 1], metadata }] });

const MISTAKES: [OperationName, unknown, string][] = [
  ["query", { ...NAME, topk: 1 }, 'the nearest name is "topK"'],
  ["query", { ...NAME, vector: [1] }, "dimension"],
  ["query", { ...NAME, vector: Float32Array.of(1, NaN) }, '"vector[1]" must be a finite number, not NaN'],
  ["query", { ...NAME, where: "x > :t", params: { t: new Date("never") } }, '"params.t" is an invalid Date'],
  ["query", "text", "the request must be an object"],
  ["streamAnswer", { ...NAME, text: 5 }, '"text" must be a string'],
  ["count", { ...NAME, index: "absent" }, "absent"],
  ["createIndex", { ...NAME, dimension: 2 }, "already"],
  ["status", { ...NAME, asOf: "v1" }, '"asOf"'],
  ["status", { bucket: "shop" }, '"index" is missing'],
  ["upsert", withMetadata({ seen: new Set([1]) }), '"rows[0].metadata.seen" is of type Set'],
  ["upsert", withMetadata({ f: () => 1 }), "is a function"],
  ["upsert", withMetadata(cycle), "holds itself"],
  ["delete", { ...NAME, filter: { x: { $gte: 0 }, tenant: undefined } }, '"filter.tenant" is undefined'],
  // In a URL, these two would be the route that deletes the index.
  ["deleteTag", { ...NAME, tag: ".." }, '"tag" cannot be ".."'],
  ["deleteTag", { ...NAME, tag: "../../notes" }, '"../../notes"'],
  ["deleteTag", { ...NAME, tag: "%2e%2e" }, '"%2e%2e"'],
  ["deleteTag", { ...NAME, tag: "a/b?c#d é 😀" }, '"a/b?c#d é 😀"'],
  ["dropTable", { bucket: "lake", table: "" }, '"table" cannot be ""'],
  ["deleteObject", { ...FILES, key: "\ud800" }, "not valid Unicode"],
  ["deleteObject", { ...FILES, key: null }, '"key" must not be null'],
  ["deleteObject", { ...FILES, key: { key: "k" } }, '"key" must be a string'],
  ["putDocument", { ...NAME, source: ["a", "b"], body: "text" }, '"source" must be a string'],
  ["getObject", { ...FILES, key: "absent" }, "absent"],
  ["exportArrow", { ...NAME, where: "x >" }, "where"],
  ["listObjects", { ...FILES, limit: 0 }, '"limit"'],
  ["putObject", { ...FILES, key: "k", body: { a: 1 } }, '"body" must be a string, a Uint8Array or a Blob'],
  ["putObject", { ...FILES, key: "k", body: "", tags: { n: 1 } }, '"tags"'],
  ["putObject", { ...FILES, key: "k", body: "", size: 5 }, '"size"'],
  ["putObject", { bucket: "absent", key: "k", body: new Uint8Array(8_000_000) }, "absent"],
  ["loadArrow", { ...NAME, body: "no Arrow" }, "Arrow"],
];

it("both refuse a mistake with the same code and words, and change nothing", async () => {
  const seracs = await Promise.all(KINDS.map(async (kind) => filled(await SERACS[kind]())));
  const failureOf = async (serac: Serac, name: OperationName, request: unknown) => {
    const reply = serac[name](request as never);
    const error = await (reply instanceof Promise ? reply : all(reply)).catch((thrown: unknown) => thrown);
    return error instanceof SeracError ? { name, code: error.code, message: error.message } : { name, error };
  };
  for (const [name, request, words] of MISTAKES) {
    const [remote, embedded] = await Promise.all(seracs.map((serac) => failureOf(serac, name, request)));
    expect.soft(remote).toMatchObject({ name, message: expect.stringContaining(words) });
    expect.soft(embedded).toEqual(remote);
  }
  for (const serac of seracs) {
    expect([await serac.count(NAME), await serac.listObjects(FILES)]).toEqual([{ count: 5 }, { objects: [] }]);
  }
});
