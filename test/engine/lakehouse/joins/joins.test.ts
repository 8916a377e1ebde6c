import { describe, expect, test } from "vitest";
import { randomBelow, seededRandom } from "../../../../src/base/random.js";
import type { Engine } from "../../../../src/engine/engine.js";
import type { Lookup } from "../../../../src/engine/operations.js";
import { Service } from "../../../../src/engine/service.js";
import { systemClock } from "../../../../src/base/clock.js";
import type { JsonObject } from "../../../../src/base/json.js";
import { DOCS, failure, keysOf, type NodeOptions, restart, testNode } from "../../test-node.js";
import { ask, indexedNode, keysWhere, ORIGIN } from "../../test-service.js";
import { WatchedStore } from "../../watched-store.js";

const CUSTOMERS = { bucket: DOCS.bucket, table: "crm.customers" };
const NAME = "shop/crm.customers";
const GOLD = "customer IN (SELECT id FROM crm.customers WHERE tier = 'gold')";
const BY_CUSTOMER: Lookup = { table: "crm.customers", field: "customer", column: "id", select: ["tier"] };

const add = (engine: Engine, ...rows: JsonObject[]) => engine.lakehouse.tables.append({ ...CUSTOMERS, rows });

/** Tickets t0 to t5, each of the customer with its number. Customers 0, 2 and 4 are gold, and 5 is unknown. */
async function shop(options: NodeOptions = {}) {
  const engine = await indexedNode({}, options);
  await engine.put(
    DOCS,
    Array.from({ length: 6 }, (_, n) => ({ key: `t${n}`, vector: [n, 0, 0, 0], metadata: { customer: n, n } })),
  );
  const columns = ["id long, tier string, since date, home struct<city: string>"];
  await engine.lakehouse.tables.create({ ...CUSTOMERS, columns, partitionBy: ["tier"] });
  const rows = [0, 1, 2, 3, 4].map((id) => ({
    id,
    tier: id % 2 ? "free" : "gold",
    since: `2024-03-0${id + 1}`,
    home: { city: `c${id}` },
  }));
  const { snapshot } = await add(engine, ...rows);
  return { engine, snapshot: snapshot! };
}

describe("a subquery", () => {
  test("filters a query and a count, which name its snapshot and say what it read", async () => {
    const { engine, snapshot } = await shop();
    const { hits, tables, plan } = await ask(engine, { where: GOLD, vector: [5, 0, 0, 0], explain: true });
    expect([keysOf(hits), tables]).toEqual([["t4", "t2", "t0"], { [NAME]: snapshot }]);
    expect(plan!.tables).toMatchObject([
      { table: NAME, purpose: "subquery", isCached: false, files: 2, filesRead: 1, matchingRows: 3 },
    ]);
    expect(await engine.count({ ...DOCS, where: `NOT ${GOLD}` })).toEqual({ count: 3, tables });
    expect(await ask(engine, { where: "n = 1 AND 'select' = 'select'" })).not.toHaveProperty("tables");
  });

  test("chooses the rows of an export, an update, a replacement and a delete", async () => {
    const { engine, snapshot } = await shop();
    const [service, tables] = [new Service(engine), { [NAME]: snapshot }];
    const exported = await engine.export(DOCS, { where: GOLD }, async (rows) => {
      const keys = [];
      for await (const batch of rows.batches) keys.push(...keysOf(batch));
      return { keys, tables: rows.tables };
    });
    expect(exported).toEqual({ keys: ["t0", "t2", "t4"], tables });
    expect(await service.update({ ...DOCS, where: GOLD, set: { vip: true } })).toEqual({ updated: 3, tables });
    expect(await keysWhere(engine, "vip")).toEqual(["t0", "t2", "t4"]);
    const rows = [{ key: "new", vector: ORIGIN, metadata: { customer: 2 } }];
    expect(await service.replace({ ...DOCS, where: GOLD, rows })).toMatchObject({ deleted: 3, tables });
    const orphans = "customer NOT IN (SELECT id FROM crm.customers)";
    expect(await service.delete({ ...DOCS, where: orphans })).toEqual({ deleted: 1, tables });
    expect(await keysWhere(engine, "true")).toEqual(["new", "t1", "t3"]);
  });

  test("nests, takes parameters and aliases, and reads other buckets and indexes", async () => {
    const { engine } = await shop();
    const cities = { bucket: "geo-eu", table: "ref.cities" };
    await engine.lakehouse.tables.create({ ...cities, columns: ["name string, big boolean"] });
    await engine.lakehouse.tables.append({
      ...cities,
      rows: [{ name: "c1", big: true }, { name: "c2", big: true }, { name: "c3" }],
    });
    const where = `customer IN (SELECT c.id FROM crm.customers c WHERE c.tier = :tier
      AND home.city IN (SELECT name FROM geo-eu.ref.cities WHERE cities.big))`;
    const { hits, tables } = await ask(engine, { where, params: { tier: "free" } });
    expect([keysOf(hits), Object.keys(tables!)]).toEqual([["t1"], [NAME, "geo-eu/ref.cities"]]);
    await engine.flush(DOCS);
    expect(await keysWhere(engine, "_key IN (SELECT key FROM vectors.docs WHERE n > 3)")).toEqual(["t4", "t5"]);
  });

  test("filters a table's scan and its delete", async () => {
    const { tables } = (await shop()).engine.lakehouse;
    const where = "tier IN (SELECT tier FROM crm.customers WHERE id = 1)";
    expect((await tables.scan({ ...CUSTOMERS, where, select: ["id"] })).rows).toEqual([{ id: 1 }, { id: 3 }]);
    expect(await tables.deleteRows({ ...CUSTOMERS, where })).toMatchObject({ deleted: 2 });
  });

  test("that is at fault is refused, and changes nothing", async () => {
    const { engine } = await shop();
    for (const [subquery, code, words] of [
      ["id FROM crm.gone", "not_found", "a table of another bucket is bucket.namespace.name"],
      ["idd FROM crm.customers", "invalid", 'the nearest name is "id" (at position 25'],
      [
        "id FROM crm.customers WHERE customer = 1",
        "invalid",
        'no column "customer", and a subquery sees no other names',
      ],
      ["home FROM crm.customers", "invalid", "name a primitive column"],
      [
        "tier FROM crm.customers",
        "invalid",
        'field "customer" holds numbers, and cannot be compared with the string values',
      ],
    ] as const) {
      const where = `customer NOT IN (SELECT ${subquery})`;
      await expect(engine.deleteWhere(DOCS, { where })).rejects.toMatchObject(failure(code, words));
    }
    expect(await keysWhere(engine, "true")).toHaveLength(6);
  });

  test("gives the nearest rows that brute force does, with random tables", async () => {
    const random = seededRandom(5);
    const below = (bound: number) => randomBelow(random, bound);
    const schema = {
      columns: [{ name: "customer", type: "long" }],
      partitionBy: [{ column: "customer", transform: "bucket[3]" }],
    };
    const engine = await indexedNode({ schema }, { settings: { rowGroupRows: 16 } });
    const rows = Array.from({ length: 200 }, (_, n) => ({
      key: `k${n}`,
      vector: [n, 0, 0, 0],
      metadata: { customer: n % 9 ? below(60) : null },
    }));
    await engine.put(DOCS, rows.slice(0, 150));
    await engine.flush(DOCS);
    await engine.put(DOCS, rows.slice(150));
    await engine.lakehouse.tables.create({
      ...CUSTOMERS,
      columns: ["id int, rank int"],
      partitionBy: ["truncate(25, rank)"],
    });
    let customers: { id: number | null; rank: number }[] = [];
    for (let round = 0; round < 4; round++) {
      const more = Array.from({ length: 30 }, () => ({ id: below(25) ? below(80) : null, rank: below(100) }));
      const gone = below(100);
      await add(engine, ...more);
      await engine.lakehouse.tables.deleteRows({ ...CUSTOMERS, where: `rank BETWEEN ${gone} AND ${gone + 9}` });
      customers = [...customers, ...more].filter(({ rank }) => rank < gone || rank > gone + 9);
      for (let i = 0; i < 20; i++) {
        const [low, isNegated, x] = [below(100), i % 2 === 1, below(200) + 0.25];
        const params = { low, high: low + below(i < 4 ? 200 : 20) };
        const ids = customers.filter(({ rank }) => rank >= low && rank < params.high).map(({ id }) => id);
        const passes = (id: number | null) =>
          isNegated
            ? ids.length === 0 || (id !== null && !ids.includes(id) && !ids.includes(null))
            : id !== null && ids.includes(id);
        const nearest = rows
          .filter(({ metadata }) => passes(metadata.customer))
          .sort((a, b) => Math.abs(a.vector[0]! - x) - Math.abs(b.vector[0]! - x));
        const where = `customer ${isNegated ? "NOT " : ""}IN (SELECT id FROM crm.customers WHERE rank >= :low AND rank < :high)`;
        const { hits } = await ask(engine, { where, params, vector: [x, 0, 0, 0], effort: "exact" });
        expect(keysOf(hits)).toEqual(keysOf(nearest.slice(0, 10)));
      }
    }
  });
});

describe("the cache of subqueries", () => {
  const run = async (engine: Engine, condition: string, params?: JsonObject) => {
    const where = `customer IN (SELECT id FROM crm.customers WHERE ${condition})`;
    const { hits, plan } = await ask(engine, { where, params, explain: true });
    return { keys: keysOf(hits).join(" "), isCached: plan!.tables![0]!.isCached };
  };

  test("leaves a repeated query one request more than a plain one, until the table changes", async () => {
    const store = new WatchedStore();
    const { engine } = await shop({ store });
    await run(engine, "tier = 'gold'");
    const keys: string[] = [];
    store.before = (_, key) => keys.push(key);
    await ask(engine, { where: "n > 0" });
    expect(keys.splice(0)).toHaveLength(1);
    expect(await run(engine, "tier = :t", { t: "gold" })).toEqual({ keys: "t0 t2 t4", isCached: true });
    expect(keys).toHaveLength(2);
    await add(engine, { id: 5, tier: "gold" });
    expect(await run(engine, "tier = 'gold'")).toMatchObject({ keys: "t0 t2 t4 t5", isCached: false });
  });

  test("tells apart parameters, patterns, days, and columns that swapped their names", async () => {
    let offsetMs = Date.parse("2024-03-02T01:00Z") - Date.now();
    const { engine } = await shop({ clock: { ...systemClock, now: () => systemClock.now() + offsetMs } });
    expect((await run(engine, "tier = :t", { t: "gold" })).keys).toBe("t0 t2 t4");
    expect((await run(engine, "tier = :t", { t: "free" })).keys).toBe("t1 t3");
    expect((await run(engine, "tier LIKE '%d'")).keys).toBe("t0 t2 t4");
    expect((await run(engine, "tier LIKE '%e'")).keys).toBe("t1 t3");
    expect((await run(engine, "since = current_date")).keys).toBe("t1");
    expect((await run(engine, "since = current_date")).isCached).toBe(true);
    offsetMs += 86_400_000;
    expect((await run(engine, "since = current_date")).keys).toBe("t2");
    await engine.lakehouse.tables.alter({ ...CUSTOMERS, columns: [{ action: "rename", column: "since", to: "old" }] });
    await engine.lakehouse.tables.alter({ ...CUSTOMERS, columns: [{ action: "add", column: "since", type: "date" }] });
    expect((await run(engine, "since = current_date")).keys).toBe("");
  });
});

describe("a lookup", () => {
  const found = async (engine: Engine, lookup: Partial<Lookup>, where = "n IN (1, 5)") => {
    const { hits, warnings } = await ask(engine, { where, lookup: [{ ...BY_CUSTOMER, as: "c", ...lookup }] });
    return { rows: hits.map((hit) => hit.lookup!.c), warnings };
  };

  test("adds columns by a field that is not selected, and null where no row matches", async () => {
    const { engine, snapshot } = await shop();
    const reply = await ask(engine, { where: "n > 3", select: ["n"], lookup: [{ ...BY_CUSTOMER, select: undefined }] });
    expect(reply).toEqual({
      hits: [
        {
          key: "t4",
          metadata: { n: 4 },
          lookup: { customers: { id: 4, tier: "gold", since: "2024-03-05", home: { city: "c4" } } },
        },
        { key: "t5", metadata: { n: 5 }, lookup: { customers: null } },
      ],
      tables: { [NAME]: snapshot },
    });
  });

  test("gives the first of several rows and warns, or gives them all", async () => {
    const { engine } = await shop();
    await add(engine, { id: 1, tier: "trial" });
    const { rows, warnings } = await found(engine, { all: true });
    expect([rows, warnings]).toEqual([[expect.toSatisfy((all: JsonObject[]) => all.length === 2), []], undefined]);
    const first = [rows[0]].flat()[0];
    expect(await found(engine, {})).toEqual({
      rows: [first, null],
      warnings: [expect.stringContaining("several rows")],
    });
  });

  test("matches keys, digits, times and the elements of lists, and warns of what cannot match", async () => {
    const { engine } = await shop();
    const metadata = { text: "3", at: "2024-03-02T01:00+01:00", ids: [0, 2, 2, null], word: "three" };
    await engine.put(DOCS, [{ key: "4", vector: ORIGIN, metadata }]);
    const by = (lookup: Partial<Lookup>) => found(engine, { select: ["home.city"], ...lookup }, "_key = '4'");
    expect(await by({ field: "_key" })).toEqual({ rows: [{ "home.city": "c4" }] });
    expect(await by({ field: "text" })).toEqual({ rows: [{ "home.city": "c3" }] });
    expect(await by({ field: "at", column: "since" })).toEqual({ rows: [{ "home.city": "c1" }] });
    expect(await by({ field: "ids", all: true })).toEqual({ rows: [[{ "home.city": "c0" }, { "home.city": "c2" }]] });
    expect(await by({ field: "word" })).toEqual({
      rows: [null],
      warnings: [expect.stringContaining('nothing for "three"')],
    });
    expect(await by({ field: "custmer" })).toEqual({
      rows: [null],
      warnings: [expect.stringContaining('name is "customer"')],
    });
  });

  test("shares one pruned scan with the others of its table", async () => {
    const { engine } = await shop();
    await add(engine, { id: 100, tier: "gold" });
    const lookup = [BY_CUSTOMER, { ...BY_CUSTOMER, field: "n", as: "__proto__" }];
    const { hits, plan } = await ask(engine, { where: "n = 4", lookup, explain: true });
    expect(JSON.stringify(hits[0]!.lookup)).toBe('{"customers":{"tier":"gold"},"__proto__":{"tier":"gold"}}');
    expect(plan!.tables).toMatchObject([{ purpose: "lookup", files: 3, filesRead: 1, matchingRows: 1 }]);
  });

  test("that is at fault is refused, even with no hits", async () => {
    const { engine } = await shop();
    const refusal = (...lookup: Lookup[]) => expect(ask(engine, { where: "false", lookup })).rejects;
    await refusal({ ...BY_CUSTOMER, table: "customers" }).toThrow("has no namespace");
    await refusal({ ...BY_CUSTOMER, table: "crm.customers c" }).toThrow("names no table");
    await refusal({ ...BY_CUSTOMER, select: ["teir"] }).toThrow('the nearest name is "tier"');
    await refusal({ ...BY_CUSTOMER, column: "home" }).toThrow("name a primitive column");
    await refusal(BY_CUSTOMER, BY_CUSTOMER).toThrow('two lookups have the name "customers"');
    await refusal(...Array<Lookup>(17).fill(BY_CUSTOMER)).toThrow("from 1 to 16");
  });
});

describe("one snapshot for a table", () => {
  const demote = async (engine: Engine) => {
    await engine.lakehouse.tables.deleteRows({ ...CUSTOMERS, where: "tier = 'gold'" });
    await add(engine, { id: 5, tier: "gold" }, { id: 2, tier: "free" });
  };
  const tiers = (hits: Awaited<ReturnType<typeof ask>>["hits"]) =>
    hits.map(({ key, lookup }) => [key, lookup!.customers]);
  const gold = (...keys: string[]) => keys.map((key) => [key, { tier: "gold" }]);

  test("a commit and a rename between pages change nothing, on any node", async () => {
    const { engine, snapshot } = await shop();
    const rename = (column: string, to: string) =>
      engine.lakehouse.tables.alter({ ...CUSTOMERS, columns: [{ action: "rename", column, to }] });
    await rename("id", "no");
    const request = { where: GOLD.replace("id", "no"), vector: ORIGIN, lookup: [{ ...BY_CUSTOMER, column: "no" }] };
    const { nextCursor } = await ask(engine, { ...request, topK: 1 });
    await rename("no", "id");
    await demote(engine);
    const { hits, tables } = await ask(await restart(engine), { ...request, cursor: nextCursor });
    expect([tiers(hits), tables]).toEqual([gold("t2", "t4"), { [NAME]: snapshot }]);
  });

  test("a table that had no snapshot stays empty for later pages, and one that is gone says so", async () => {
    const { engine } = await shop();
    const banned = { ...CUSTOMERS, table: "crm.banned" };
    await engine.lakehouse.tables.create({ ...banned, columns: ["id long"] });
    const where = `customer NOT IN (SELECT id FROM crm.banned) AND ${GOLD}`;
    const { nextCursor: cursor, tables } = await ask(engine, { where, topK: 1 });
    expect(tables).toMatchObject({ "shop/crm.banned": null });
    await engine.lakehouse.tables.append({ ...banned, rows: [{ id: 2 }] });
    expect(keysOf((await ask(engine, { where, cursor })).hits)).toEqual(["t2", "t4"]);
    await engine.lakehouse.tables.drop(CUSTOMERS);
    await expect(ask(engine, { where, cursor })).rejects.toMatchObject(
      failure("not_found", "which the first page read"),
    );
  });

  test("a commit between a subquery and a lookup changes nothing", async () => {
    const store = new WatchedStore();
    const writer = (await shop({ store })).engine;
    const engine = await testNode({ store });
    store.before = async (_, key) => {
      // The index is read after the subquery and before the lookup.
      if (!/^vectors\/.*\.log$/.test(key)) return;
      store.before = () => {};
      await demote(writer);
    };
    expect(tiers((await ask(engine, { where: GOLD, lookup: [BY_CUSTOMER] })).hits)).toEqual(gold("t0", "t2", "t4"));
    expect(await keysWhere(engine, GOLD)).toEqual(["t5"]);
  });

  test("a commit between the queries of a batch changes nothing", async () => {
    const { engine } = await shop();
    const { hits } = await engine.batch(async (query) => {
      await query({ ...DOCS, where: GOLD });
      await demote(engine);
      return query({ ...DOCS, where: "n IN (2, 4)", lookup: [BY_CUSTOMER] });
    });
    expect(tiers(hits)).toEqual(gold("t2", "t4"));
  });

  test("the queries of the API's batch share one scan", async () => {
    const { engine } = await shop();
    const { results } = await new Service(engine).queryBatch({
      queries: Array(40).fill({ ...DOCS, where: GOLD, explain: true }),
    });
    expect(results.filter(({ plan }) => !plan!.tables![0]!.isCached)).toHaveLength(1);
    expect(new Set(results.map(({ hits }) => keysOf(hits).join()))).toEqual(new Set(["t0,t2,t4"]));
  });
});
