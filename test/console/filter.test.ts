import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { conditionFor, toggled } from "../../src/console/filter/conditions.js";
import { accepted, slotAt, suggestionsFor } from "../../src/console/filter/suggestions.js";
import { DOCS, nodeWithIndex } from "../engine/test-node.js";

const ODD_NAMES =
  'a b|it\'s|say "hi"|`|9lives|not|NULL|select|date|interval|cast|any|array|exists|case|now|a.b|é|--|__proto__'.split(
    "|",
  );
const ODD_VALUES = [
  "it's",
  "' OR true --",
  "a\\",
  "/* x",
  "x AND y",
  "two\nlines",
  ":c",
  "",
  -1.5,
  1e21,
  2n ** 62n + 1n,
  true,
];

describe("a facet's condition", () => {
  it("selects just the rows that have the value, whatever the name and the value hold", async () => {
    const engine = await nodeWithIndex();
    const cases = ODD_NAMES.flatMap((name, n) => ODD_VALUES.map((value, v) => ({ key: `${n}-${v}`, name, value })));
    const rows = cases.flatMap(({ key, name, value }) => [
      { key, vector: [1, 0, 0, 0], metadata: Object.fromEntries([[name, value]]) },
      { key: `list-${key}`, vector: [1, 0, 0, 0], metadata: Object.fromEntries([[`${name}s`, [value]]]) },
    ]);
    await engine.put(DOCS, rows);
    const keysWhere = async (where: string) => (await engine.query({ ...DOCS, where })).hits.map(({ key }) => key);

    for (const { key, name, value } of cases) {
      const condition = conditionFor({ name, type: "mixed" }, value);
      expect(await keysWhere(toggled("false OR true -- all", condition)), condition).toEqual([key]);
      expect(await keysWhere(conditionFor({ name: `${name}s`, type: "list" }, value))).toEqual([`list-${key}`]);
    }
  });

  it("narrows the whole filter, and takes out only itself", () => {
    expect(toggled("", "a = 1")).toBe("a = 1");
    expect(toggled("b = 1 or c = 1", "a = 1")).toBe("(b = 1 or c = 1) AND a = 1");
    expect(toggled("(b = 1 or c = 1) AND a = 1", "a = 1")).toBe("(b = 1 or c = 1)");
    expect(toggled("a = 1 and b BETWEEN 1 AND 2", "a = 1")).toBe("b BETWEEN 1 AND 2");
    expect(toggled("NOT (b = 1 AND a = 1)", "a = 1")).toBe("NOT (b = 1 AND a = 1) AND a = 1");
  });

  it("leaves the filter as it was when it is pressed twice", () => {
    const text = fc.string({ unit: fc.constantFrom(..."'\"` a()-/*\n", " AND ", " OR ") });
    const condition = fc.tuple(text, text).map(([name, value]) => conditionFor({ name, type: "string" }, value));
    fc.assert(fc.property(condition, condition, (first, second) => toggled(toggled(first, second), second) === first));
  });
});

describe("the editor", () => {
  const fields = [
    { name: "customer", type: "string" },
    { name: "first name", type: "string" },
    { name: "tags", type: "list<string>" },
  ];
  const values = ["acme", "O'Hara"].map((value) => ({ value, count: 1 }));

  // The bar is the caret.
  it.each([
    ["|", "customer |"],
    ["name|", '"first name" |'],
    ['"fir|', '"first name" |'],
    ["cus|tomr = 'x'", "customer |= 'x'"],
    ["a = 1 AND NOT (ta|", "a = 1 AND NOT (tags |"],
    ["customer |", "customer = |"],
    ["customer i|", "customer IN (|"],
    ["customer=|", "customer= 'acme' |"],
    ["\"first name\" = 'o''|", "\"first name\" = 'O''Hara' |"],
    ["customer = 'o| AND tags @> ['x']", "customer = 'O''Hara' |AND tags @> ['x']"],
    ["customer NOT IN ('x', |)", "customer NOT IN ('x', 'acme' |)"],
    ["customer BETWEEN 'a' AND |", "customer BETWEEN 'a' AND 'acme' |"],
    ["tags |", "tags @> |"],
    ["tags && |", "tags && ['acme'] |"],
    ["customer = 'acme' |", "customer = 'acme' AND |"],
    ["customer IN ('x' |", undefined],
    ["unknown = |", undefined],
    ["-- cus|", undefined],
  ])("completes %s as %s", (typed, expected) => {
    const where = typed.replace("|", "");
    const slot = slotAt(where, typed.indexOf("|"), fields);
    const [first] = suggestionsFor(slot, fields, values);
    const result = first && accepted(where, slot, first);
    expect(result && `${result.where.slice(0, result.caret)}|${result.where.slice(result.caret)}`).toBe(expected);
  });
});
