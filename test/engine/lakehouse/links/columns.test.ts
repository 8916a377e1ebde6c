import { describe, expect, it } from "vitest";
import type { JsonObject } from "../../../../src/base/json.js";
import { Service } from "../../../../src/engine/service.js";
import { field, list, struct } from "../../../tables/scan/built-table.js";
import { DOCS, failure, storedKeys } from "../../test-node.js";
import { ask, keysFor, keysWhere } from "../../test-service.js";
import { FLOATS, followingNode, indexedRows, inOrder, ModelTable, reviews, SOURCE, TINY } from "./model-table.js";

/** Its lists may hold nulls, as those of Spark do. */
async function linkedNested() {
  const table = new ModelTable({
    id: "string",
    v: FLOATS,
    tags: list(101, "string"),
    prices: list(102, "decimal(5, 2)"),
    scores: list(103, "float"),
    home: struct(field(104, "city", "string"), field(105, "geo", struct(field(106, "lat", "double")))),
  });
  table.append([
    { id: "a", v: [1, 2], tags: ["2024-03-01"], prices: [150n, 225n], scores: [0.5, NaN], home: ["Oslo", [1.5]] },
    { id: "b", v: [2, 1], tags: ["2024-03-01T00:00:00Z", null], prices: [null, 1000n], home: [null, null] },
    { id: "c", v: [3, 1], scores: [Infinity], home: [null, [null]] },
    { id: "d", v: [4, 1] },
  ]);
  const node = await followingNode(table);
  await node.links.link({ ...DOCS, source: SOURCE, vector: "v", key: ["id"] });
  await node.links.sync(DOCS);
  return node;
}

describe("the columns of a linked index", () => {
  it("are filtered as the table's are, before and after a flush", async () => {
    const { engine } = await linkedNested();
    const wanted = {
      "'2024-03-01' = ANY(tags)": "a",
      "1.5 = ANY(prices)": "a",
      "3 < ANY(prices)": "b",
      "NOT 10 = ANY(prices)": "acd",
      "1 < ANY(scores)": "ac",
      "'NaN'::double = ANY(scores)": "a",
      "home IS NULL": "d",
      "home IS NOT NULL": "abc",
      "home.geo IS NULL": "bd",
      "home.geo.lat IS NULL": "bcd",
      "v IS NULL": "",
      "v IS NOT NULL": "abcd",
    };
    for (const prepare of [() => {}, () => engine.flush(DOCS)]) {
      await prepare();
      const found: JsonObject = {};
      for (const where of Object.keys(wanted)) found[where] = (await keysWhere(engine, where)).join("");
      expect(found).toEqual(wanted);
      expect(await keysFor(engine, { filter: { home: { $exists: false } } })).toEqual(["d"]);
    }
    await expect(keysWhere(engine, "home = 'Oslo'")).rejects.toMatchObject(failure("invalid", "type struct"));
    await expect(keysWhere(engine, "1 = ANY(v)")).rejects.toMatchObject(failure("invalid", "type vector"));
  });

  it("can be selected, a struct by its fields and the vector as the hit's", async () => {
    const { engine } = await linkedNested();
    expect(await ask(engine, { where: "id < 'c'", select: ["home", "v"] })).toEqual({
      hits: [
        { key: "a", metadata: { "home.city": "Oslo", "home.geo.lat": 1.5 }, vector: [1, 2] },
        { key: "b", metadata: { home: {} }, vector: [2, 1] },
      ],
    });
  });

  it("hold any value once the link has ended", async () => {
    const { engine, links } = await linkedNested();
    await links.unlink(DOCS);
    await new Service(engine).upsert({ ...DOCS, rows: [{ key: "e", vector: [1, 1], metadata: { prices: ["free"] } }] });
    expect(await keysWhere(engine, "'free' = ANY(prices)")).toEqual(["e"]);
  });
});

describe("a column that is added", () => {
  it("leaves the index in place, and is written only to the rows that have a value", async () => {
    const table = new ModelTable({ id: "string", text: "string", n: "int", price: "decimal(5, 2)" });
    // As in a file that was added to the table, and has had the column all along.
    table.append(reviews(0, 10), [{ id: "old", text: "old", price: 150n }]);
    const { fields } = table;
    table.changeColumn("price", "drop");
    const { engine, links, embedded, store } = await followingNode(table, { tuning: TINY });
    await links.link({ ...DOCS, source: SOURCE, text: "text", key: ["id"] });
    await links.sync(DOCS);
    embedded();
    const logEntries = await storedKeys(store, /\.log$/);

    table.fields = fields;
    table.append([{ id: "new", text: "new", price: 1000n }]);
    expect(await links.sync(DOCS)).toMatchObject({ state: "synced", texts: { embedded: 12, reused: 1 } });
    expect(await storedKeys(store, /\.log$/)).toEqual([...logEntries, expect.any(String)]);
    await engine.flush(DOCS);
    expect([await keysWhere(engine, "price = 1.5"), await keysWhere(engine, "price > 2")]).toEqual([["old"], ["new"]]);

    table.changeColumn("price", "drop");
    await links.sync(DOCS);
    expect([await indexedRows(engine), embedded()]).toEqual([inOrder(table.rows), ["new"]]);
  });
});
