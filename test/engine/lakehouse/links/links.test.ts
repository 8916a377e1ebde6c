import { describe, expect, it } from "vitest";
import { DocumentService } from "../../../../src/engine/document-service.js";
import type { Engine } from "../../../../src/engine/engine.js";
import type { LinkRequest } from "../../../../src/engine/lakehouse/links/operations.js";
import { Service } from "../../../../src/engine/service.js";
import { MemoryStore } from "../../../../src/storage/memory-store.js";
import { standInModels } from "../../../support/stand-ins.js";
import { SteppedClock } from "../../stepped-clock.js";
import { DOCS, failure, keysOf, listEveryRow, storedKeys, testNode } from "../../test-node.js";
import { ask, keysFor, keysWhere } from "../../test-service.js";
import { gate, WatchedStore } from "../../watched-store.js";
import { followingNode, ModelTable, newEmbedder, reviews, SOURCE, until, vectorOf } from "./model-table.js";

const LINK = { ...DOCS, source: SOURCE, text: "text", key: ["id"] };
const POLL_MS = 5000;

async function nodeWithTable(columns: string, rows: object[], options: Parameters<typeof testNode>[0] = {}) {
  const embedder = newEmbedder();
  const engine = await testNode({ models: standInModels(embedder), ...options });
  const { tables, links } = engine.lakehouse;
  await tables.create({ ...SOURCE, columns: [columns] });
  const append = (more: object[]) => tables.append({ ...SOURCE, rows: more.map((row) => ({ ...row })) });
  if (rows.length > 0) await append(rows);
  return { engine, tables, links, embedder, append, store: engine.parts.vectors.store };
}

const countIn = async (engine: Engine) => (await engine.status(DOCS)).rows;

describe("an index linked to a table of the catalog", () => {
  it("filters and selects every column by its type, before and after a flush", async () => {
    const columns =
      "id long, text string, at timestamptz, price decimal(20, 2), share float, tags list<string>, " +
      "who struct<name string, age int>, extra map<string, int>, __proto__ string";
    const first = {
      id: 2n ** 60n + 1n,
      text: "a red kettle",
      at: "2026-03-01T10:00:00.000001Z",
      price: "90071992547409.93",
      share: 0.1,
      tags: ["x", "y"],
      who: { name: "Ann", age: 40 },
      extra: { a: 1 },
      ["__proto__"]: "p",
    };
    const second = { id: 2n ** 60n, text: "a blue cup", at: "2026-03-01T10:00:00Z", price: "9.50", share: "NaN" };
    const { engine, links, tables } = await nodeWithTable(columns, [first, second]);
    await links.link(LINK);
    await links.sync(DOCS);
    const key = String(first.id);
    const { who: _, ...flat } = first;

    for (const stage of ["in the log", "flushed"]) {
      for (const where of [
        `id = ${first.id}`,
        "at > timestamp '2026-03-01 11:00:00+01:00'",
        "price > 90071992547409.92",
        "share = 0.1",
        `"who.age" >= 40`,
        "__proto__ = 'p'",
      ])
        expect(await keysWhere(engine, where), `${where}, ${stage}`).toEqual([key]);
      const { hits } = await ask(engine, { text: "kettle", mode: "keyword" });
      expect(hits.map(({ metadata }) => metadata)).toEqual([{ ...flat, "who.name": "Ann", "who.age": 40 }]);
      expect(await keysFor(engine, { text: "a red kettle", topK: 1 })).toEqual([key]);
      await engine.flush(DOCS);
    }
    await tables.deleteRows({ ...SOURCE, where: "price < 10" });
    expect(await links.sync(DOCS)).toMatchObject({ rows: 1, texts: { embedded: 2 } });
  });

  it("takes vectors and keywords from two columns, and embeds queries with the model that is named", async () => {
    const rows = ["one", "two"].map((id) => ({ id, text: `number ${id}`, v: Array.from(vectorOf(id)) }));
    const { engine, links, embedder } = await nodeWithTable("id string, text string, v list<double>", rows);
    await links.link({ ...LINK, vector: "v", model: embedder.model });
    await links.sync(DOCS);
    expect(await keysFor(engine, { text: "two", mode: "vector", topK: 1 })).toEqual(["two"]);
    expect(await keysFor(engine, { text: "one", mode: "keyword" })).toEqual(["one"]);
    expect(embedder.calls).toEqual([]);
  });

  it("follows a branch, and a table that was renamed once it is pointed at the new name", async () => {
    const { engine, links, tables, embedder } = await nodeWithTable("id string, text string, n int", reviews(0, 2));
    await tables.setRef("branch", { ...SOURCE, name: "draft" });
    await tables.append({ ...SOURCE, branch: "draft", rows: [{ id: "d", text: "draft" }] });
    await links.link({ ...LINK, source: { ...SOURCE, ref: "draft" } });
    expect((await links.sync(DOCS)).rows).toBe(3);
    const source = await tables.rename({ ...SOURCE, to: "sales.opinions" });
    expect((await links.status(DOCS)).state).toBe("failed");
    expect(await links.link({ ...LINK, source })).toMatchObject({ state: "behind", lag: { files: 1 } });
    await links.sync(DOCS);
    expect([keysOf(await listEveryRow(engine)), embedder.calls.flat().length]).toEqual([["r0", "r1"], 3]);
  });

  it("refuses bad input, and makes nothing", async () => {
    const { links, store } = await nodeWithTable("id string, text string, n int, v list<float>, m map<int, int>", []);
    const refusals: [Partial<LinkRequest>, string, string][] = [
      [{ text: undefined }, "invalid", 'needs a "text" column'],
      [{ text: "txet" }, "invalid", 'the nearest name is "text"'],
      [{ text: "n" }, "invalid", "the text must be a string"],
      [{ vector: "text" }, "invalid", "a list of float or double"],
      [{ vector: "v" }, "invalid", 'give the "dimension"'],
      [{ vector: "v", dimension: 5000 }, "invalid", "from 1 to 4096"],
      [{ key: ["m"] }, "invalid", "a key must be of a primitive type"],
      [{ key: ["id", "id"] }, "invalid", "twice"],
      [{ model: "other" }, "invalid", "no model named"],
      [{ dimension: 7 }, "invalid", "makes 4 dimensions, not 7"],
      [{ language: "elvish" }, "invalid", "no language"],
      [{ index: "No" }, "invalid", "index name"],
      [{ source: { ...SOURCE, table: "sales.absent" } }, "not_found", "absent"],
      [{ source: { ...SOURCE, ref: "absent" } }, "not_found", "absent"],
    ];
    for (const [change, code, words] of refusals)
      await expect(links.link({ ...LINK, ...change })).rejects.toMatchObject(failure(code, words));
    expect(await storedKeys(store)).toEqual([]);
  });

  it("can be asked for again, but not with other settings, nor of an ordinary index", async () => {
    const { engine, links, store } = await nodeWithTable("id string, text string", []);
    await Promise.all([links.link(LINK), links.link(LINK)]);
    expect(await links.sync(DOCS)).toMatchObject({ state: "synced", rows: 0, synced: { id: null } });
    expect(await storedKeys(store, /^vectors\/links/)).toHaveLength(1);
    await expect(links.link({ ...LINK, key: [] })).rejects.toMatchObject(failure("conflict", 'another "key"'));
    const plain = { ...DOCS, index: "plain" };
    await new Service(engine).createIndex(plain);
    await expect(links.link({ ...LINK, ...plain })).rejects.toMatchObject(failure("conflict", "exists already"));
    await expect(links.sync(plain)).rejects.toMatchObject(failure("not_found", "follows no table"));
  });

  it("refuses every write of a caller until it is unlinked, on any node", async () => {
    const { engine, links, store, embedder } = await nodeWithTable("id string, text string, n int", reviews(0, 2));
    await links.link(LINK);
    await links.sync(DOCS);
    const other = await testNode({ store, models: standInModels(embedder) });
    const [service, documents] = [new Service(other), new DocumentService(other)];
    await other.objects.buckets.create("files");
    const rows = [{ key: "mine", text: "mine" }];
    const writes = [
      () => service.upsert({ ...DOCS, rows }),
      () => service.replace({ ...DOCS, where: "true", rows }),
      () => service.update({ ...DOCS, keys: ["r0"], set: { n: 5 } }),
      () => service.delete({ ...DOCS, keys: ["r0"] }),
      () => service.delete({ ...DOCS, where: "true" }),
      () => other.put(DOCS, [{ key: "mine", vector: vectorOf("mine") }]),
      () => documents.prepareDocuments(DOCS),
      () => documents.deleteDocument({ ...DOCS, origin: "/files", source: "a.txt" }),
      () => other.policies.setEmbeddingPolicy({ bucket: "files", vectorBucket: DOCS.bucket, index: DOCS.index }),
    ];
    for (const write of writes) await expect(write()).rejects.toMatchObject(failure("conflict", "follows a table"));
    expect(embedder.calls.flat()).not.toContain("mine");

    await links.unlink(DOCS);
    await other.put(DOCS, [{ key: "mine", vector: vectorOf("mine") }]);
    expect(keysOf(await listEveryRow(engine))).toEqual(["mine", "r0", "r1"]);
    expect(await storedKeys(store, /^vectors\/link/)).toEqual([]);
  });

  it("lets a server stop during a sync, and another node go on at once", async () => {
    const { engine, links, store, embedder } = await nodeWithTable("id string, text string, n int", reviews(0, 2));
    const embedding = gate();
    embedder.before = () => (embedding.open(), gate().opened);
    await links.link(LINK);
    const syncing = links.sync(DOCS);
    await embedding.opened;
    links.hurry();
    await expect(syncing).rejects.toMatchObject(failure("unavailable", "the server is stopping"));
    await engine.close();

    const next = (await testNode({ store, models: standInModels(newEmbedder()) })).lakehouse.links;
    expect(await next.status(DOCS)).toMatchObject({ state: "behind", lastError: undefined });
    expect((await next.sync(DOCS)).rows).toBe(2);
  });

  it("goes with its index", async () => {
    const { engine, links, store } = await nodeWithTable("id string, text string, n int", reviews(0, 2));
    await links.link(LINK);
    await links.sync(DOCS);
    expect(await storedKeys(store, /^vectors\/link/)).toHaveLength(3);
    await engine.dropIndex(DOCS);
    expect(await storedKeys(store, /^vectors\/link/)).toEqual([]);
  });
});

describe("in the background", () => {
  it("a commit on the same node is followed with no poll, and the link is taken up after a restart", async () => {
    const [clock, store] = [new SteppedClock(), new MemoryStore()];
    const options = { clock, store, background: true };
    const { engine, links, append, embedder } = await nodeWithTable("id string, text string, n int", [], options);
    await links.link(LINK);
    await links.sync(DOCS);
    await clock.advance(100);
    await append(reviews(0, 2));
    await clock.advance(100);
    await until(async () => (await countIn(engine)) === 2);
    await append(reviews(2, 3));
    await engine.close();

    const next = await testNode({ ...options, models: standInModels(embedder) });
    await next.resume();
    await clock.advance(100);
    await until(async () => (await countIn(next)) === 3);
    expect(embedder.calls.flat().sort()).toEqual(["text 0", "text 1", "text 2"]);
  });

  async function polling(background: boolean) {
    const [clock, store] = [new SteppedClock(), new WatchedStore()];
    const table = new ModelTable(undefined, () => clock.now());
    const errors: unknown[] = [];
    const node = await followingNode(table, { clock, store, background, onError: (_, error) => errors.push(error) });
    await node.links.link(LINK);
    await node.links.sync(DOCS);
    await clock.advance(100);
    const requestsWithin = async (ms: number) => {
      let requests = 0;
      store.before = () => requests++;
      await clock.advance(ms);
      return requests;
    };
    return { ...node, clock, table, errors, requestsWithin };
  }

  it("a table elsewhere is polled, for one request to the store, and its lag is shown meanwhile", async () => {
    const { links, clock, table, requestsWithin } = await polling(true);
    expect(await requestsWithin(10 * POLL_MS)).toBe(10);
    table.append(reviews(0, 2), reviews(2, 4));
    await clock.advance(2000);
    expect(await links.status(DOCS)).toMatchObject({
      state: "behind",
      synced: { id: null },
      newest: { id: "0" },
      lag: { seconds: 2, files: 2 },
    });
    await clock.advance(POLL_MS);
    await until(async () => (await links.status(DOCS)).state === "synced");
    expect(await links.status(DOCS)).toMatchObject({ rows: 4, lag: { seconds: 0, files: 0 } });
  });

  it("a failure is told once, and tried less and less often", async () => {
    const { table, errors, requestsWithin } = await polling(true);
    table.isDropped = true;
    await requestsWithin(100 * POLL_MS);
    expect(await requestsWithin(100 * POLL_MS)).toBeLessThan(10);
    expect(errors).toMatchObject([{ message: "the table does not exist" }]);
  });

  it("a server takes up a link that another process made", async () => {
    const { clock, table, store } = await polling(false);
    const server = await followingNode(table, { clock, store, background: true });
    server.links.standBy();
    table.append(reviews(0, 2));
    await clock.advance(POLL_MS);
    await until(async () => (await server.links.status(DOCS)).state === "synced");
    expect(await countIn(server.engine)).toBe(2);
  });

  it("nothing happens on a node that does no such work", async () => {
    const { links, table, requestsWithin } = await polling(false);
    table.append(reviews(0, 2));
    await links.resume();
    expect(await requestsWithin(10 * POLL_MS)).toBe(0);
  });
});
