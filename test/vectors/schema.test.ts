import { describe, expect, it } from "vitest";
import { Service } from "../../src/engine/service.js";
import { atEveryStage, DOCS, failure, listEveryRow, storedKeys, testNode } from "../engine/test-node.js";
import { ask, columns, indexedNode, keysFor, keysWhere, ORIGIN } from "../engine/test-service.js";

const EVERY_TYPE = columns({
  name: "string",
  id: "long",
  ratio: "double",
  open: "boolean",
  day: "date",
  at: "timestamp",
  price: "DECIMAL(30, 2)",
  tags: "list<string>",
  days: "list<date>",
  key: "long",
});

describe("a declared schema", () => {
  it("gives each value back in its type's one spelling, and other fields as they were put", async () => {
    const engine = await indexedNode({ schema: { columns: EVERY_TYPE } });
    const same = { name: "é", id: 2n ** 63n - 1n, ratio: "NaN", open: false, day: "0001-01-01", tags: [], key: -1 };
    const other = { note: "2024-03-01T09:30:00+01:00", nested: { a: [1] } };
    await engine.put(DOCS, [
      {
        key: "a",
        vector: ORIGIN,
        metadata: { ...same, ...other, at: "2024-03-01 09:30:00.000250+01:00", price: 19.9 },
      },
      {
        key: "b",
        vector: ORIGIN,
        metadata: { name: null, days: ["2024-02-29"], price: "-1234567890123456789012345678.01" },
      },
    ]);
    await engine.flush(DOCS);
    await engine.put(DOCS, [
      { key: "c", vector: ORIGIN, metadata: { at: "9999-12-31T23:59:59.999999Z", ratio: 1e-7 } },
    ]);
    await atEveryStage(engine, async (node, stage) => {
      expect(
        (await listEveryRow(node, { metadata: true })).map((row) => row.metadata),
        stage,
      ).toEqual([
        { ...same, ...other, at: "2024-03-01T08:30:00.000250Z", price: "19.90" },
        { days: ["2024-02-29"], price: "-1234567890123456789012345678.01" },
        { at: "9999-12-31T23:59:59.999999Z", ratio: 1e-7 },
      ]);
      expect(await keysWhere(node, "price = 19.9 AND id = 9223372036854775807 AND key = -1"), stage).toEqual(["a"]);
    });
  });

  it("lets the JSON filter compare a value as it was put", async () => {
    const engine = await indexedNode({ schema: { columns: EVERY_TYPE } });
    const prices = [9.99, 10, 10.01];
    await engine.put(
      DOCS,
      prices.map((price, i) => ({ key: `${i}`, vector: ORIGIN, metadata: { price, at: `2024-03-01T0${i}:00+01:00` } })),
    );
    await atEveryStage(engine, async (node) => {
      expect(await keysFor(node, { filter: { price: { $gt: 9.995 } } })).toEqual(["1", "2"]);
      expect(await keysFor(node, { filter: { price: { $lt: 10.005 } } })).toEqual(["0", "1"]);
      expect(await keysFor(node, { filter: { price: { $in: [10, 10.011] } } })).toEqual(["1"]);
      expect(await keysFor(node, { filter: { at: "2024-03-01T02:00+01:00" } })).toEqual(["2"]);
    });
    const empty = await indexedNode({ schema: { columns: EVERY_TYPE } });
    for (const filter of [{ id: { $ne: "1" } }, { at: { $gt: 5 } }, { name: { $in: ["a", 1] } }, { price: true }])
      await expect(keysFor(empty, { filter })).rejects.toMatchObject(failure("invalid", "is declared"));
  });

  it.each([
    [{ id: 1.5 }, '1.5 in field "id", which is declared long'],
    [{ id: 2n ** 63n }, "fits 64 bits"],
    [{ id: "7" }, '"7" in field "id"'],
    [{ day: "2023-02-29" }, 'a date such as "2024-03-01"'],
    [{ at: 1700000000 }, "declared timestamp"],
    [{ price: 1.005 }, "28 digits before the point and 2 after"],
    [{ tags: ["a", 1] }, "an array, each element a string"],
    [{ tags: "a" }, "declared list<string>"],
  ])("refuses %o, and with it the whole batch", async (metadata, words) => {
    const engine = await indexedNode({ schema: { columns: EVERY_TYPE } });
    const rows = [
      { key: "good", vector: ORIGIN },
      { key: "bad", vector: ORIGIN, metadata },
    ];
    await expect(engine.put(DOCS, rows)).rejects.toMatchObject(failure("invalid", words));
    expect(await listEveryRow(engine)).toEqual([]);
  });

  it.each([
    [{ columns: columns({ a: "varchar" }) }, "the types are string, long"],
    [{ columns: columns({ a: "decimal(39,0)" }) }, 'has the type "decimal(39,0)"'],
    [{ columns: [...columns({ a: "long" }), ...columns({ a: "date" })] }, "declared twice"],
    [{ columns: EVERY_TYPE, partitionBy: [{ column: "dya", transform: "month" }] }, 'the nearest name is "day"'],
    [{ columns: EVERY_TYPE, partitionBy: [{ column: "day", transform: "hour" }] }, "does not apply to a date"],
    [{ columns: EVERY_TYPE, partitionBy: [{ column: "tags", transform: "identity" }] }, "does not apply to a list"],
    [{ columns: EVERY_TYPE, partitionBy: [{ column: "id", transform: "bucket[0]" }] }, "the transforms are"],
    [
      { columns: EVERY_TYPE, partitionBy: ["year", "day"].map((transform) => ({ column: "at", transform })) },
      "already",
    ],
  ])("is refused, and leaves nothing behind, when it is wrong (%#)", async (schema, words) => {
    const engine = await testNode();
    await expect(new Service(engine).createIndex({ ...DOCS, dimension: 4, schema })).rejects.toMatchObject(
      failure("invalid", words),
    );
    expect(await storedKeys(engine.parts.vectors.store)).toEqual([]);
  });
});

describe("a field that no row has", () => {
  it("is NULL, with a warning that names the nearest field, until a row has it", async () => {
    const engine = await indexedNode();
    await engine.put(DOCS, [
      { key: "a", vector: ORIGIN, metadata: { imageId: "x", odd: { kept: "in the overflow" } } },
    ]);
    await atEveryStage(engine, async (node, stage) => {
      for (const where of ["imageId = 'x'", `"imageId" = 'x'`, "odd IS NOT NULL"])
        expect(await ask(node, { where }), stage).toEqual({ hits: [expect.objectContaining({ key: "a" })] });
      const warnings = ['no row has a field "imageid", so it counts as NULL; the nearest name is "imageId"'];
      expect(await ask(node, { where: "imageid <> 'y'" }), stage).toEqual({ hits: [], warnings });
      expect(await ask(node, { filter: { imageid: "x" } }), stage).toEqual({ hits: [], warnings });
      expect(await keysWhere(node, "imageid IS NULL")).toEqual(["a"]);
      await expect(keysWhere(node, "imageId > 3")).rejects.toMatchObject(failure("invalid", "imageId"));
    });
  });

  it("is an error under a strict schema, in a query and in a row", async () => {
    const engine = await indexedNode({
      textField: "body",
      schema: { columns: columns({ customer: "string" }), strict: true },
    });
    await engine.put(DOCS, [{ key: "a", vector: ORIGIN, metadata: { body: "the text needs no declaration" } }]);
    const refusal = failure("invalid", 'the nearest name is "customer"');
    expect(await ask(engine, { where: "customer = 'x'" })).toEqual({ hits: [] });
    expect((await ask(engine, { where: "_key = 'a'", select: ["key"] })).hits).toEqual([{ key: "a", metadata: {} }]);
    await expect(keysWhere(engine, "custmer = 'x'")).rejects.toMatchObject(refusal);
    await expect(ask(engine, { vector: ORIGIN, select: ["custmer"] })).rejects.toMatchObject(refusal);
    await expect(engine.put(DOCS, [{ key: "b", vector: ORIGIN, metadata: { Customer: "x" } }])).rejects.toMatchObject(
      refusal,
    );
  });
});
