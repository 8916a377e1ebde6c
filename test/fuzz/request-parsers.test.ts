// Whatever a caller sends is understood, or refused as its mistake in a short message.
import fc from "fast-check";
import { expect, it } from "vitest";
import { parseRange } from "../../src/api/s3/conditions.js";
import { readXml } from "../../src/api/s3/read-xml.js";
import { writeXml } from "../../src/api/s3/write-xml.js";
import { decodeCursor, encodeCursor } from "../../src/query/cursor.js";
import { FieldResolver } from "../../src/query/field-resolver.js";
import { matchesRow } from "../../src/query/match-row.js";
import { parseSelector } from "../../src/query/selector.js";
import { anyText, mutation, RUNS } from "./mutations.js";

/** Undefined if `parse` refuses. */
function attempt<Result>(parse: () => Result, refusal: object = { code: "invalid" }) {
  try {
    return parse();
  } catch (error) {
    expect(error).toMatchObject(refusal);
    expect(error.message.length).toBeLessThan(1000);
    return undefined;
  }
}

const FIELDS = ["a", "b", "__proto__", "constructor", "a.b", "_key", ""];
const OPERATORS = ["$eq", "$ne", "$gt", "$gte", "$lt", "$lte", "$in", "$nin", "$exists", "$startsWith"];
const scalar = fc.oneof(
  fc.constantFrom(0, -0, 1, 1.5, 2 ** 53, 2n ** 63n, -1e308, "", "a", "ab", "\ud800", true, false, null),
  anyText,
);
const value = fc.oneof({ arbitrary: scalar, weight: 3 }, fc.array(scalar, { maxLength: 3 }));
const objectOf = (names: string[], values: fc.Arbitrary<unknown>) =>
  fc.array(fc.tuple(fc.constantFrom(...names), values), { minLength: 1, maxLength: 2 }).map(Object.fromEntries);
const { filter } = fc.letrec((tie) => ({
  filter: fc.oneof(
    { maxDepth: 4 },
    { arbitrary: objectOf(FIELDS, fc.oneof(value, objectOf(OPERATORS, value))), weight: 6 },
    { arbitrary: objectOf(["$and", "$or"], fc.array(tie("filter"), { maxLength: 2 })), weight: 3 },
    objectOf([...FIELDS, ...OPERATORS, "$and", "$not"], tie("filter")),
    fc.jsonValue(),
  ),
}));
const row = fc.record({ key: anyText, metadata: objectOf(FIELDS, value) });

function bind(selector: object) {
  const fields = new FieldResolver("rows", { dimension: 1, metric: "cosine", nonFilterableFields: [] }, []);
  return parseSelector(selector, { judgesLaterRows: true })(fields, 0);
}

it("a filter is refused or judges any row, and $and and $or join its verdicts", () => {
  let judged = 0;
  const property = fc.property(filter, filter, row, (first, second, row) => {
    const [a, b] = [first, second].map((each) => attempt(() => bind({ filter: each })));
    if (!a || !b) return;
    judged++;
    const verdicts = [matchesRow(a, row), matchesRow(b, row)];
    expect(matchesRow(bind({ filter: { $and: [first, second] } }), row)).toBe(verdicts.every(Boolean));
    expect(matchesRow(bind({ filter: { $or: [first, second] } }), row)).toBe(verdicts.some(Boolean));
  });
  fc.assert(property, { ...RUNS, numRuns: 10 * RUNS.numRuns });
  expect(judged).toBeGreaterThan(RUNS.numRuns / 10);
});

it("a cursor comes back as it was given, and a changed one is read or refused", () => {
  const cursors = fc.record({
    request: fc.integer(),
    uuid: fc.uuid(),
    slot: fc.nat(),
    nowMs: fc.nat(),
    after: anyText,
    seen: fc.array(fc.stringMatching(/^[\w-]{8}$/)),
  });
  const property = fc.property(cursors, mutation, (cursor, mutate) => {
    const text = encodeCursor(cursor);
    expect(decodeCursor(text, cursor.request, false)).toMatchObject(cursor);
    attempt(() => decodeCursor(mutate(Buffer.from(text)).toString(), cursor.request, false));
  });
  fc.assert(property, RUNS);
});

it("any key survives XML, and changed XML is read or refused", () => {
  const keys = anyText.filter((text) => text !== "" && !/[\0\ufffe\uffff]/.test(text));
  const property = fc.property(keys, mutation, (Key, mutate) => {
    const bytes = Buffer.from(writeXml("Delete", { Object: { Key } }));
    expect(readXml(bytes, "Delete").child("Object")?.string("Key")).toBe(Key);
    attempt(() => readXml(mutate(bytes), "Delete"), { code: "MalformedXML" });
  });
  fc.assert(property, RUNS);
});

it("a Range header gives whole numbers, or is ignored", () => {
  const part = fc.constantFrom("bytes=", "-", ",", " ", "0", "7", "9".repeat(400), "1e3", "0x1", ".", "\t");
  const property = fc.property(fc.array(part, { maxLength: 4 }), (parts) => {
    for (const bound of Object.values(parseRange(`bytes=${parts.join("")}`) ?? {}))
      expect(bound === undefined || (bound >= 0 && Math.floor(bound) === bound)).toBe(true);
  });
  fc.assert(property, RUNS);
});
