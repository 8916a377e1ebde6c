import { describe, expect, it } from "vitest";
import type { Engine } from "../../src/engine/engine.js";
import type { NamePage, NamePageRequest } from "../../src/vectors/catalog/list-roots.js";
import {
  definitionOf,
  DOCS,
  failure,
  keysOf,
  listEveryRow,
  nodeWithIndex,
  numberedRows,
  putAndFlush,
  storedKeys,
  testNode,
} from "../engine/test-node.js";

const secondNode = (engine: Engine) => testNode({ store: engine.parts.vectors.store });
const outcomesOf = async (tasks: Promise<unknown>[]) =>
  (await Promise.allSettled(tasks)).map((outcome) => (outcome.status === "fulfilled" ? "done" : outcome.reason.code));

async function pagesOf<T>(list: (request: NamePageRequest) => Promise<NamePage<T>>, request: NamePageRequest) {
  const pages = [await list(request)];
  while (pages.at(-1)!.next !== undefined) pages.push(await list({ ...request, after: pages.at(-1)!.next }));
  return pages.map((page) => page.items);
}

it.each(["", "ab", "../x", "a/b/c", "Docs", "-docs", "docs.", "docs\n", "x".repeat(64)])(
  "refuses the name %j for a bucket and for an index, and stores nothing",
  async (name) => {
    const engine = await nodeWithIndex();
    const before = await storedKeys(engine.parts.vectors.store);
    const index = { ...DOCS, index: name };
    const tasks = [engine.buckets.create(name), engine.indexes.create(index, definitionOf()), engine.status(index)];
    expect(await outcomesOf(tasks)).toEqual(["invalid", "invalid", "invalid"]);
    expect(await storedKeys(engine.parts.vectors.store)).toEqual(before);
  },
);

describe("a bucket", () => {
  it("is created by one of two rivals", async () => {
    const engine = await testNode();
    const nodes = [engine, await secondNode(engine)];
    expect((await outcomesOf(nodes.map((node) => node.buckets.create("shop")))).sort()).toEqual(["conflict", "done"]);
  });

  it("cannot be deleted until it is empty, and comes back without its attributes", async () => {
    const engine = await nodeWithIndex();
    const other = await secondNode(engine);
    await engine.buckets.update("shop", (attributes) => ({ ...attributes, tags: { team: "a" } }));
    await expect(other.buckets.delete("shop")).rejects.toMatchObject(failure("conflict", "not empty"));
    expect((await other.buckets.get("shop")).attributes.tags).toEqual({ team: "a" });
    await engine.dropIndex(DOCS);
    await other.buckets.delete("shop");
    const uses = [
      engine.buckets.get("shop"),
      engine.buckets.delete("shop"),
      engine.indexes.create(DOCS, definitionOf()),
    ];
    expect(await outcomesOf(uses)).toEqual(["not_found", "not_found", "not_found"]);
    await engine.buckets.create("shop");
    expect((await other.buckets.get("shop")).attributes.tags).toEqual({});
    expect((await other.indexes.list("shop", { limit: 5 })).items).toEqual([]);
  });

  it("is never deleted from under an index that is being created, whichever starts first", async () => {
    const seen = new Set<string>();
    for (let lead = -60; lead <= 60; lead++) {
      const engine = await testNode();
      await engine.buckets.create("shop");
      const after = async (turns: number) => {
        while (turns-- > 0) await Promise.resolve();
      };
      const outcomes = await outcomesOf([
        after(lead).then(() => engine.buckets.delete("shop")),
        after(-lead).then(() => engine.indexes.create(DOCS, definitionOf())),
      ]);
      const state = await outcomesOf([engine.buckets.get("shop"), engine.indexes.get(DOCS)]);
      expect(state).toEqual(outcomes[0] === "done" ? ["not_found", "not_found"] : ["done", "done"]);
      seen.add(outcomes.join());
    }
    expect([...seen].sort()).toEqual(["conflict,done", "done,not_found"]);
  });
});

describe("an index", () => {
  it("is created by one of two rivals, with that one's definition", async () => {
    const engine = await testNode();
    await engine.buckets.create("shop");
    const nodes = [engine, await secondNode(engine)];
    const outcomes = await outcomesOf(
      nodes.map((node, i) => node.indexes.create(DOCS, definitionOf({ dimension: i + 1 }))),
    );
    expect(outcomes.toSorted()).toEqual(["conflict", "done"]);
    expect((await engine.indexes.get(DOCS)).definition.dimension).toBe(outcomes.indexOf("done") + 1);
  });

  it.each([0, 1.5, 4097, NaN])("cannot have %d dimensions", async (dimension) => {
    await expect(nodeWithIndex({ dimension })).rejects.toMatchObject(failure("invalid", `not ${dimension}`));
  });

  it("that is missing is told from a missing bucket", async () => {
    const engine = await nodeWithIndex();
    await expect(engine.status({ ...DOCS, index: "other" })).rejects.toMatchObject(
      failure("not_found", 'index "other"'),
    );
    await expect(engine.status({ ...DOCS, bucket: "other" })).rejects.toMatchObject(
      failure("not_found", "no vector bucket"),
    );
  });

  it("keeps its attributes through a flush by a node that has not seen them", async () => {
    const engine = await nodeWithIndex();
    await engine.put(DOCS, numberedRows(0, 3));
    await (await secondNode(engine)).indexes.update(DOCS, (attributes) => ({ ...attributes, tags: { team: "a" } }));
    await engine.optimize(DOCS);
    expect((await engine.indexes.get(DOCS)).attributes.tags).toEqual({ team: "a" });
  });

  const USES = Object.entries<(node: Engine, vector: number[]) => Promise<unknown>>({
    put: (node, vector) => node.put(DOCS, [{ key: "new", vector }]),
    delete: (node) => node.delete(DOCS, ["absent"]),
    get: (node) => node.get(DOCS, ["row-00000"], {}),
    search: (node, vector) => node.search(DOCS, { vector, topK: 5 }),
    status: (node) => node.status(DOCS),
    optimize: (node) => node.optimize(DOCS),
  });
  async function droppedBehindAReader() {
    const engine = await nodeWithIndex();
    const other = await secondNode(engine);
    await putAndFlush(engine, numberedRows(0, 5));
    await engine.put(DOCS, numberedRows(5, 10));
    await listEveryRow(other);
    await engine.dropIndex(DOCS);
    return { engine, other };
  }

  it.each(USES)("that was dropped is gone for another node's %s", async (_, use) => {
    const { engine, other } = await droppedBehindAReader();
    await expect(use(other, [1, 2, 3, 4])).rejects.toMatchObject(failure("not_found", '"docs"'));
    await expect(engine.dropIndex(DOCS)).rejects.toMatchObject(failure("not_found"));
    expect(other.parts.vectors.arenas.usedBytes).toBe(0);
  });

  it.each(USES)("that was made again with another dimension is the one for another node's %s", async (name, use) => {
    const { engine, other } = await droppedBehindAReader();
    await engine.indexes.create(DOCS, definitionOf({ dimension: 2 }));
    await use(other, [1, 2]);
    for (const node of [engine, other]) expect(keysOf(await listEveryRow(node))).toEqual(name === "put" ? ["new"] : []);
  });

  it("that was made again refuses rows of the old dimension from a node that knew only the old one", async () => {
    const { engine, other } = await droppedBehindAReader();
    await engine.indexes.create(DOCS, definitionOf({ dimension: 2 }));
    await expect(other.put(DOCS, numberedRows(0, 1))).rejects.toMatchObject(failure("invalid", "needs 2"));
  });
});

describe("a listing", () => {
  it("of buckets gives full pages past long runs of tombstones", async () => {
    const { buckets } = await testNode();
    const names = Array.from({ length: 150 }, (_, i) => `b-${100 + i}`);
    const kept = ["b-140", "b-141", "b-190", "b-191"];
    for (const name of names) await buckets.create(name);
    for (const name of names) if (!kept.includes(name)) await buckets.delete(name);
    const pages = await pagesOf((request) => buckets.list(request), { limit: 2 });
    expect(pages.map((page) => page.map(({ name }) => name))).toEqual([kept.slice(0, 2), kept.slice(2)]);
  });

  it("of indexes gives each once, by prefix too, when one name begins another", async () => {
    const engine = await nodeWithIndex();
    await engine.buckets.create("shop-2");
    await engine.indexes.create({ bucket: "shop-2", index: "docs-9" }, definitionOf());
    const others = ["docs-2", "docs.a", "docs.json", "docs2", "dropped", "zzz"];
    for (const index of others) await engine.indexes.create({ ...DOCS, index }, definitionOf());
    await engine.dropIndex({ ...DOCS, index: "dropped" });
    const namesFrom = async (prefix: string) =>
      (await pagesOf((request) => engine.indexes.list("shop", request), { prefix, limit: 1 }))
        .flat()
        .map(({ index }) => index)
        .sort();
    expect(await namesFrom("d")).toEqual(["docs", "docs-2", "docs.a", "docs.json", "docs2"]);
    expect(await namesFrom("docs.j")).toEqual(["docs.json"]);
    expect(await namesFrom("../")).toEqual([]);
  });
});
