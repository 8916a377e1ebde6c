import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { type Json, type JsonObject, stringifyJson } from "../../src/base/json.js";
import { parseJsonFilter } from "../../src/query/json-filter.js";
import { LIMITS } from "../../src/vectors/limits.js";
import { atEveryStage, DOCS, failure, keysOf, nodeWithIndex, numberedRows, putAndFlush } from "../engine/test-node.js";

const isNumber = (value: Json): value is number | bigint => typeof value === "number" || typeof value === "bigint";

// MongoDB's rules, written from the filter and the metadata alone. The generators below fix the operands' types.
function matches(filter: JsonObject, metadata: JsonObject): boolean {
  return Object.entries(filter).every(([name, condition]) => {
    if (name === "$and") return (condition as JsonObject[]).every((each) => matches(each, metadata));
    if (name === "$or") return (condition as JsonObject[]).some((each) => matches(each, metadata));
    const values = Object.hasOwn(metadata, name) ? [metadata[name]] : [];
    const tests = typeof condition === "object" ? Object.entries(condition!) : [["$eq", condition] as const];
    return tests.every(([operator, operand]) =>
      operator === "$exists" ? values.length > 0 === operand : holds(operator, operand, values.flat()),
    );
  });
}

function holds(operator: string, operand: Json, items: Json[]): boolean {
  if (operator === "$ne" || operator === "$nin") return !holds(operator === "$ne" ? "$eq" : "$in", operand, items);
  return items.some((item) => {
    if (operator === "$eq" || operator === "$in") return [operand].flat().includes(item);
    if (operator === "$startsWith") return typeof item === "string" && item.startsWith(operand as string);
    if (!isNumber(item) || !isNumber(operand)) return false;
    return { $lt: item < operand, $lte: item <= operand, $gt: item > operand, $gte: item >= operand }[operator];
  });
}

const field = fc.constantFrom("a", "A", "a.b", "__proto__", "constructor", "key", "", 'q"\ud800');
const number = fc.constantFrom<Json>(-1, 0, 0.5, 1, 2, 2 ** 53 - 1, 2n ** 53n + 1n, 2n ** 63n, -(2n ** 63n), 1e300);
const text = fc.constantFrom("", "a", "ab", "A", "1", "true", "😀", "\ud83d");
const scalar = fc.oneof(number, text, fc.boolean());
const few = <T>(item: fc.Arbitrary<T>, minLength = 1) => fc.array(item, { minLength, maxLength: 3 });
const objectOf = (entry: fc.Arbitrary<[string, Json]>, minLength = 1) =>
  few(entry, minLength).map((entries): JsonObject => Object.fromEntries(entries));

const stored = fc.oneof(
  { weight: 4, arbitrary: scalar },
  few(text, 0),
  few(number),
  few(fc.oneof(scalar, fc.constantFrom<Json>(null, [1], { a: 1 }))),
  fc.constantFrom<Json>(null, {}, { b: 1, a: "a" }),
);
const test = fc.oneof(
  fc.tuple(fc.constantFrom("$eq", "$ne"), scalar),
  fc.tuple(fc.constantFrom("$in", "$nin"), few(scalar)),
  fc.tuple(fc.constantFrom("$lt", "$lte", "$gt", "$gte"), number),
  fc.tuple(fc.constant("$exists"), fc.boolean()),
  fc.tuple(fc.constant("$startsWith"), text),
);
const condition = fc.tuple(
  field,
  fc.oneof(
    scalar,
    objectOf(test),
    test.map((entry) => Object.fromEntries([entry])),
  ),
);
const { filter } = fc.letrec<{ filter: JsonObject }>((self) => ({
  filter: fc.oneof(
    { maxDepth: 2 },
    condition.map((entry) => Object.fromEntries([entry])),
    objectOf(fc.oneof(condition, fc.tuple(fc.constantFrom("$and", "$or"), few(self("filter"))))),
  ),
}));

it.each([1, 2, 3])("filters the log and the segments by MongoDB's rules (seed %i)", async (seed) => {
  const all = fc.sample(objectOf(fc.tuple(field, stored), 0), { seed, numRuns: 130 });
  const rows = numberedRows(0, all.length).map((row, i) => ({ ...row, metadata: all[i] }));
  const cases = fc.sample(filter, { seed, numRuns: 150 }).map((each) => ({
    filter: each,
    keys: keysOf(rows.filter((row) => matches(each, row.metadata))).join(),
  }));
  expect(new Set(cases.map(({ keys }) => keys)).size).toBeGreaterThan(40);

  const engine = await nodeWithIndex({}, { settings: { maxFileBytes: 2000 } });
  // The first flush fixes the columns' types, which most later values then do not fit.
  await putAndFlush(engine, rows.slice(0, 20));
  await engine.put(DOCS, rows);
  await atEveryStage(engine, async (node, stage) => {
    for (const { filter, keys } of cases) {
      const { hits } = await node.search(DOCS, { vector: [0, 0, 0, 0], topK: 200, filter });
      expect(keysOf(hits).join(), `${stringifyJson(filter)} ${stage}`).toBe(keys);
    }
  });
});

it.each<[string, Json, Json]>([
  ["zero and negative zero", 0, -0],
  ["negative zero and zero", -0, 0],
  ["a large double and the same integer", 1e20, 10n ** 20n],
  ["a small bigint and the same number", 5n, 5],
  ["a number and the same small bigint", 5, 5n],
  ["text with a byte order mark and itself", "\ufeffa", "\ufeffa"],
])("takes %s as equal", async (_, value, operand) => {
  const engine = await nodeWithIndex();
  await engine.put(DOCS, [{ key: "k", vector: [1, 2, 3, 4], metadata: { value } }]);
  await atEveryStage(engine, async (node, stage) => {
    const { hits } = await node.search(DOCS, { vector: [0, 0, 0, 0], topK: 1, filter: { value: operand } });
    expect(keysOf(hits), stage).toEqual(["k"]);
  });
});

describe("a bad filter", () => {
  const refusal = (words: string) => expect.objectContaining(failure("invalid", words));

  it.each<[Json, string]>([
    [null, "not null"],
    [{}, "an empty object"],
    [[{ a: 1 }], "an array"],
    ["a = 1", '"a = 1"'],
    [{ a: {} }, "no operator"],
    [{ a: null }, "not null"],
    [{ a: [1] }, "an array"],
    [{ a: { b: 1 } }, 'unknown operator "b"'],
    [{ a: { constructor: 1 } }, 'unknown operator "constructor"'],
    [{ a: { $gt: "5" } }, "needs a number"],
    [{ a: { $lt: NaN } }, "NaN"],
    [{ a: { $in: [] } }, "an empty array"],
    [{ a: { $in: 1 } }, "needs an array"],
    [{ a: { $nin: [1, null] } }, "not null"],
    [{ a: { $exists: 1 } }, "true or false"],
    [{ a: { $startsWith: 1 } }, "needs a string"],
    [{ $not: { a: 1 } }, '"$not"'],
    [{ $and: [] }, "$and needs"],
    [{ $or: { a: 1 } }, "$or needs"],
    [{ $or: [{}] }, "an empty object"],
  ])("such as %j is refused with its cause", (bad, words) => {
    expect(() => parseJsonFilter(bad)).toThrow(refusal(words));
  });

  const nested = (depth: number) => {
    let inner: Json = { a: 1 };
    for (let level = 1; level < depth; level++) inner = { $and: [inner] };
    return inner;
  };
  it.each<[string, number, (size: number) => Json]>([
    ["depth", LIMITS.filterDepth, nested],
    ["conditions", LIMITS.filterConditions, (size) => ({ $or: new Array(size).fill({ a: 1 }) })],
    ["values", LIMITS.filterValues, (size) => ({ a: { $in: [0] }, b: { $nin: new Array(size - 1).fill(1) } })],
  ])("is one past the limit on %s", (_, limit, make) => {
    expect(parseJsonFilter(make(limit))).toHaveProperty("kind");
    for (const size of [limit + 1, 100_000]) expect(() => parseJsonFilter(make(size))).toThrow(refusal(String(limit)));
  });

  it("is one on a non-filterable field, which is still stored and returned", async () => {
    const engine = await nodeWithIndex({ nonFilterableFields: ["n"] });
    await putAndFlush(engine, numberedRows(1, 2));
    const request = { vector: [0, 0, 0, 0], topK: 1, returnMetadata: true };
    await expect(
      engine.search(DOCS, { ...request, filter: { $or: [{ a: 1 }, { n: { $ne: 1 } }] } }),
    ).rejects.toMatchObject(failure("invalid", '"n" is non-filterable'));
    expect((await engine.search(DOCS, request)).hits[0].metadata).toEqual({ n: 1 });
  });
});
