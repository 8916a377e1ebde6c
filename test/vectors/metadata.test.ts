import fc from "fast-check";
import { expect, it } from "vitest";
import { type Json, type JsonObject, parseJson, stringifyJson } from "../../src/base/json.js";
import type { Engine } from "../../src/engine/engine.js";
import { atEveryStage, DOCS, listEveryRow, nodeWithIndex, numberedRows, putAndFlush } from "../engine/test-node.js";

const FIELDS = [
  ...["__proto__", "constructor", "toJSON", "key", "KEY", "vector", "_extra", "_pos", "a.b", "a_b", "a b"],
  ...["Title", "title", "", "0", "ß", "SS", "😀", "\ud800", 'q"\\', "\0", "x".repeat(300)],
];
const text = fc.oneof(
  fc.string({ unit: "binary", maxLength: 6 }),
  fc.constantFrom("", "\ud800", "a\udc00", "\0", "null", "{}", "12345678901234567890"),
);
const number = fc.oneof(
  fc.integer(),
  // JSON has one zero. Its integers above 2^53 read back as bigints, which are drawn separately.
  fc
    .double({ noNaN: true, noDefaultInfinity: true })
    .map((n) => (Math.abs(n) >= 2 ** 53 && Math.abs(n) < 1e21 ? 1 : n + 0)),
);
const bigint = fc.oneof(fc.bigInt(2n ** 53n, 2n ** 64n), fc.bigInt(-(2n ** 63n), -(2n ** 53n)));
const objectOf = (value: fc.Arbitrary<Json>, maxLength: number) =>
  fc.array(fc.tuple(fc.constantFrom(...FIELDS), value), { maxLength }).map((entries) => Object.fromEntries(entries));
const { value } = fc.letrec<{ value: Json }>((self) => ({
  value: fc.oneof(
    { maxDepth: 3 },
    fc.oneof(text, number, bigint, fc.boolean(), fc.constant(null)),
    fc.oneof(fc.array(text, { maxLength: 3 }), fc.array(number, { maxLength: 3 })),
    fc.array(self("value"), { maxLength: 3 }),
    objectOf(self("value"), 2),
  ),
}));

/** Fields in any order, types told apart, and names such as `constructor` treated like the rest. */
function canonical(json: Json | undefined): unknown {
  if (typeof json !== "object" || json === null) return json;
  if (Array.isArray(json)) return json.map(canonical);
  return {
    fields: Object.keys(json)
      .sort()
      .map((name) => [name, canonical(json[name])]),
  };
}

/** Writes a third of the rows into each of two segments and the log, and reads them at every stage. */
async function expectRoundTrip(all: (JsonObject | undefined)[]) {
  const rows = numberedRows(0, all.length).map((row, i) => ({ ...row, metadata: all[i] }));
  const third = Math.floor(rows.length / 3);
  const engine = await nodeWithIndex({}, { settings: { maxFileBytes: 4000 } });
  await putAndFlush(engine, rows.slice(0, third));
  await putAndFlush(engine, rows.slice(third, 2 * third));
  await engine.put(DOCS, rows.slice(2 * third));
  await atEveryStage(engine, async (node, stage) => {
    const { hits } = await node.search(DOCS, { vector: [0, 0, 0, 0], topK: all.length, returnMetadata: true });
    for (const found of [await listEveryRow(node, { metadata: true }), hits]) {
      expect(
        found.map((row) => canonical(row.metadata)),
        stage,
      ).toStrictEqual(all.map(canonical));
    }
  });
}

it.each([1, 2, 3])("gives any metadata back as it was put, through log, flush and merge (seed %i)", (seed) =>
  expectRoundTrip(fc.sample(fc.option(objectOf(value, 6), { nil: undefined }), { seed, numRuns: 150 })),
);

it.each<[string, Json[]]>([
  ["text", ["", "plain", "\0", "\uffff", "😀", "é".repeat(70_000)]],
  ["text that begins with a byte order mark", ["\ufeffmarked", "\ufeff"]],
  ["numbers", [0, -1.5, 2 ** 53 - 1, Number.MAX_VALUE, Number.MIN_VALUE, 1e21]],
  ["booleans", [false, true]],
  ["lists of text", [["a", ""], [], [""], ["b", "b"]]],
  ["lists of text with a byte order mark", [["\ufeffa"], ["b"]]],
  ["lists of numbers", [[1], [], [0, 0.1], []]],
])("keeps %s in a typed column", (_, values) =>
  expectRoundTrip([...values, ...values, ...values].flatMap((field) => [{ field }, undefined, {}])),
);

it("keeps a field whose type changes from flush to flush", () =>
  expectRoundTrip(([1, 2, "one", "two", [true], null] as Json[]).map((field) => ({ field }))));

it("gives a number above 2^53 back as the same JSON text", async () => {
  const json = '{"float":100000000000000000000,"id":18446744073709551615,"wide":1e+21}';
  const engine = await nodeWithIndex();
  await engine.put(DOCS, [
    { key: "k", vector: [1, 2, 3, 4], metadata: { float: 1e20, id: 2n ** 64n - 1n, wide: 1e21 } },
  ]);
  await atEveryStage(engine, async (node) => {
    const [{ metadata }] = await node.get(DOCS, ["k"], { metadata: true });
    expect(parseJson(stringifyJson(metadata))).toEqual(parseJson(json));
  });
});

it("names the columns so that engines which ignore case can tell them apart", async () => {
  const engine = await nodeWithIndex();
  const metadata = Object.fromEntries(FIELDS.map((field) => [field, "text"]));
  await putAndFlush(engine, [{ key: "k", vector: [1, 2, 3, 4], metadata }]);
  const { columns } = (await engine.status(DOCS)).table;
  const names = ["key", "vector", "_extra", "_pos", ...columns.map(({ name }) => name.toLowerCase())];
  expect(new Set(names).size).toBe(names.length);
  expect(names.filter((name) => !/^[\p{L}\p{N}_]+$/u.test(name))).toEqual([]);
  expect(columns.map(({ field }) => field)).toEqual(expect.arrayContaining(["Title", "title", "key", "a.b", ""]));
});

it("shares no object with the caller, on the way in or out", async () => {
  const engine = await nodeWithIndex();
  const row = { key: "k", vector: Float32Array.of(1, 2, 3, 4), metadata: { tags: ["a"] } };
  const stored = structuredClone(row);
  const read = async (node: Engine) => (await node.get(DOCS, ["k"], { vector: true, metadata: true }))[0];
  await engine.put(DOCS, [row]);
  row.vector.fill(9);
  row.metadata.tags.push("b");
  await atEveryStage(engine, async (node) => {
    const got = await read(node);
    got.vector!.fill(7);
    got.metadata!.tags = [];
    expect(await read(node)).toEqual(stored);
  });
});
