import { describe, expect, test } from "vitest";
import { parseJson, type JsonObject } from "../../../src/base/json.js";
import { NEVER, testsOf } from "../../../src/query/predicate.js";
import { parseWhere } from "../../../src/query/sql/where.js";
import { columnOf, NOW_MS, tableOf } from "./table.js";

type Cases = readonly (readonly [where: string, keys: string, params?: JsonObject])[];

function check(table: ReturnType<typeof tableOf>, cases: Cases) {
  expect(cases.map(([where, , params]) => [where, table.passing(where, params)])).toEqual(
    cases.map(([where, keys]) => [where, keys]),
  );
}

describe("logic", () => {
  const numbers = columnOf([1, 2, 3, null, undefined, "2"]);

  test("a field compares from either side", () => {
    check(numbers, [
      ["x = 2", "b"],
      ["x == 2", "b"],
      ["x != 2", "a c"],
      ["x <= 2", "a b"],
      ["2 < x", "c"],
      ["2 >= x", "a b"],
      ["x>-1.5e0", "a b c"],
      ["x BETWEEN 2 AND 3", "b c"],
      ["x not between 2 and 3", "a"],
      ["2 BETWEEN x AND 5", "a b"],
    ]);
  });

  test("NULL, a missing field and a value of another type pass neither a comparison nor its negation", () => {
    check(numbers, [
      ["NOT (x = 1)", "b c"],
      ["x = 1 OR NOT x = 1", "a b c"],
      ["x = NULL OR NOT x = NULL", ""],
      ["NOT (x = 1 AND NULL)", "b c"],
      ["x IS NULL", "d e"],
      ["x IS NOT NULL", "a b c f"],
      ["x IS DISTINCT FROM 2", "a c d e f"],
      ["x IS NOT DISTINCT FROM NULL", "d e"],
      ["x > 1 IS NOT TRUE", "a d e f"],
      ["(x > 1) IS FALSE", "a"],
      ["(x > 1) IS UNKNOWN", "d e f"],
    ]);
  });

  test("NOT binds tighter than AND, and AND than OR", () => {
    check(numbers, [
      ["x = 1 OR x = 2 AND x = 3", "a"],
      ["NOT x = 1 AND x < 3", "b"],
      ["x BETWEEN 1 AND 2 AND x > 1", "b"],
    ]);
  });

  test("IN takes a list or an array, and NOT IN with a NULL passes nothing", () => {
    check(numbers, [
      ["x IN (1, 3, NULL)", "a c"],
      ["x IN (1, '2')", "a f"],
      ["x NOT IN (1, 3)", "b"],
      ["x NOT IN (1, NULL)", ""],
      ["x IN :ids", "a b", { ids: [1, 2] }],
      ["x IN (:ids, 3)", "a c", { ids: [1] }],
      ["x = ANY(:ids)", "b", { ids: [2] }],
      ["x <> ALL(:ids)", "a c", { ids: [2] }],
      ["x IN :ids", "", { ids: [] }],
      ["x NOT IN (:ids)", "a b c d e f", { ids: [] }],
    ]);
  });

  test("constants compare with each other, so a parameter can switch a condition off", () => {
    check(numbers, [
      [":c IS NULL OR x = :c", "a b c d e f", { c: null }],
      [":c IS NULL OR x = :c", "b", { c: 2 }],
      [":ids IS NULL OR x IN :ids", "c", { ids: [3] }],
      [":all OR x = 1", "a", { all: false }],
      ["1 = 1 AND 'ab' LIKE 'a%' AND 2 IN (1, 2) AND now() > '2024-01-01' AND 'nan'::double > 1 AND x = 1", "a"],
      ["9007199254740993 = 9007199254740992", ""],
    ]);
  });

  test("a boolean field is a condition by itself", () => {
    check(columnOf([true, false, null]), [
      ["x", "a"],
      ["NOT x", "b"],
      ["x IS NOT TRUE", "b c"],
      ["x IS FALSE", "b"],
      ["x <> FALSE", "a"],
    ]);
  });
});

describe("names and parameters", () => {
  test("names keep their letter case, and may be words of SQL or hold any character", () => {
    const names = ["imageId", "imageid", "a.b", "größe", "価格", "__proto__", "constructor"];
    names.push("date", "timestamp", "year", "text", "interval", "array", "all", "case", "select", "now", "escape");
    const table = tableOf(Object.fromEntries(names.map((name) => [`k${name}`, { [name]: 1 }])));
    for (const name of names)
      for (const where of [`${name} = 1`, `1 = ${name}`, `"${name}" IN (1)`, `\`${name}\` = 1`, `${name} IS NOT NULL`])
        expect(table.passing(where), where).toBe(`k${name}`);
    expect(tableOf({ a: { 'say "hi"': 1, not: 2 } }).passing('"say ""hi""" = 1 AND "not" = 2')).toBe("a");
  });

  test("_key means the row's key, and so does key unless a field has that name", () => {
    check(tableOf({ a: {}, ab: {}, b: {} }), [
      ["key = 'a'", "a"],
      ["_key LIKE 'a%'", "a ab"],
      ["key NOT IN ('a', 'b')", "ab"],
      ["key IS NULL", ""],
    ]);
    check(tableOf({ a: { key: "b", _key: "b" }, b: {} }), [
      ["key = 'b'", "a"],
      ["_key = 'b'", "b"],
    ]);
  });

  test("a parameter is a value, never SQL, and comments and strings hold no parameters", () => {
    check(columnOf(["x' OR '1'='1", ":p", "it's"]), [
      ["x = :p", "a", { p: "x' OR '1'='1" }],
      ["x = ':p' -- :missing", "b"],
      ["x /* a /* nested */ :comment */ =\n\t'it''s'", "c"],
      ["x = :__proto__", "c", parseJson('{"__proto__": "it\'s"}') as JsonObject],
    ]);
  });

  test("a field that no row has is NULL, with a warning, even where the result does not depend on it", () => {
    const fields = tableOf({ a: { customer: "acme" } }).resolver();
    expect(parseWhere("FALSE AND custmer = 'acme'", {})(fields, NOW_MS)).toBe(NEVER);
    expect(fields.warnings).toEqual([expect.stringContaining('the nearest name is "customer"')]);
  });
});

describe("numbers", () => {
  test.each([undefined, "long"])("integers past 2^53 are exact when the type is %s", (type) => {
    check(columnOf([2n ** 53n, 2n ** 53n + 1n, -(2n ** 63n), 2], type), [
      ["x = 9007199254740993", "b"],
      ["x = 9007199254740993.0", "b"],
      ["x < :n", "a c d", { n: 2n ** 53n + 1n }],
      ["x = -9223372036854775808", "c"],
      ["x BETWEEN 1.5 AND 2.5", "d"],
      ["x <> 2.5", "a b c d"],
      ["x < 'nan'::double AND x > '-inf'::double", "a b c d"],
    ]);
  });

  test("a large number equals the one that was put, in whichever way JSON wrote it", () => {
    check(columnOf([10n ** 20n, 1e30, 0.1]), [
      ["x = 1e20", "a"],
      ["x = :n", "a", { n: 1e20 }],
      ["x = 1e30", "b"],
      ["x = .10", "c"],
    ]);
  });

  test("NaN equals itself and lies above infinity", () => {
    check(columnOf([-0, "NaN", "Infinity", "-Infinity"], "double"), [
      ["x = 'NaN'", "b"],
      ["x > 'inf'::double", "b"],
      ["x > 0", "b c"],
      ["x <> 'nan'::double", "a c d"],
      ["x = 0", "a"],
    ]);
  });

  test("a decimal is compared exactly, also with more digits than its scale", () => {
    check(columnOf(["0.10", "-0.10", "12345678901234567890.12"], "decimal(22,2)"), [
      ["x = 0.1", "a"],
      ["x = :p", "c", { p: "12345678901234567890.12" }],
      ["x >= 0.1000000000000000000001", "c"],
      ["x < -0.099", "b"],
      ["x <= -0.101", ""],
      ["x IN (0.101, -1e-1)", "b"],
    ]);
  });

  test("casts convert constants and parameters", () => {
    check(columnOf([3, -3, 1.24, "7", true]), [
      ["x = 2.5::int", "a"],
      ["x = CAST(:p AS bigint)", "b", { p: "-2.5" }],
      ["x = '1.235'::decimal(4,2)", "c"],
      ["x = 7::varchar", "d"],
      ["x = 'T'::boolean", "e"],
      ["x IN :p::int[]", "a b", { p: ["3", "-3", null] }],
    ]);
  });
});

describe("times", () => {
  const TIMES = ["2024-03-01", "2024-03-01T01:00:00+01:00", "2024-02-29T12:00:00Z", "2024-03-01T00:00:00.000001Z"];

  test.each([undefined, "timestamp"])("offsets and fractions compare as instants when the type is %s", (type) => {
    check(columnOf(TIMES, type), [
      ["x = '2024-03-01'", "a b"],
      ["x > :t", "d", { t: "2024-02-29T19:00:00-05:00" }],
      ["x = DATE '2024-03-01'", "a b"],
      ["x < TIMESTAMP '2024-03-01 00:00:00'", "c"],
      ["x = TIMESTAMP WITH TIME ZONE '2024-03-01 01:00 Europe/Paris'", "a b"],
      ["x = '2024-03-01T23:00:00-05:00'::date", "a b"],
    ]);
  });

  test("intervals count months by the calendar, clamped to the month's end", () => {
    const cases = [
      "now() - interval '1 month'",
      "current_timestamp - interval 31 day",
      "now() - interval '31' days",
      "now() - interval :n day",
      "now() - interval :p",
      "now() + -:p::interval",
      "current_date - 31 + interval '0.5d'",
      "interval '1 year -1 month 12:00' + date '2023-03-31'",
      "'2025-04-30T12:00:00Z' + interval '1 year 2 months ago'",
    ];
    check(
      columnOf(TIMES),
      cases.map((time) => [`x = ${time}`, "c", { n: 31, p: "4 weeks 72 hours" }]),
    );
  });

  test("each binding reads the clock anew", () => {
    const bind = parseWhere("x > now() - interval '1 second'", {});
    const lowAt = (nowMs: number) => testsOf(bind(columnOf(TIMES).resolver(), nowMs))[0]!.condition;
    expect([lowAt(2000), lowAt(3000)]).toMatchObject([{ low: { term: 1e6 } }, { low: { term: 2e6 } }]);
  });

  test("strings that are not ISO take no part in a range of times, and differ from every ISO string", () => {
    check(columnOf(["2024-03-01", "2024-03-02", "soon", "2024-13-45"]), [
      ["x > '2024-03-01'", "b"],
      ["NOT x > '2024-03-01'", "a"],
      ["x <> '2024-03-01T00:00Z'", "b c d"],
      ["x NOT IN ('2024-03-01', 'soon')", "b d"],
      ["x <> DATE '2024-03-01'", "b"],
      ["x = '2024-13-45'", "d"],
      ["x > '2024-03-01'::varchar", "b c d"],
    ]);
  });

  test("a declared string is text, unless the constant is a date or timestamp", () => {
    check(columnOf(TIMES, "string"), [
      ["x = '2024-03-01'", "a"],
      ["x = DATE '2024-03-01'", "a b"],
    ]);
  });
});

describe("patterns", () => {
  test("LIKE matches by code point, and escapes only with ESCAPE", () => {
    check(columnOf(["a😀c", "abc", "a%c", "a\\c", "ac", "", "a\nc", null]), [
      ["x LIKE 'a_c'", "a b c d g"],
      ["x LIKE '%__c'", "a b c d g"],
      ["x LIKE '%a__%c%'", ""],
      ["x LIKE 'ac%c'", ""],
      ["x NOT LIKE 'a%'", "f"],
      ["x LIKE '%'", "a b c d e f g"],
      ["x LIKE 'a\\c'", "d"],
      ["x LIKE 'a!%_' ESCAPE '!'", "c"],
      ["x LIKE :p OR x NOT LIKE :p", "", { p: null }],
    ]);
  });

  test("ILIKE folds each letter by itself", () => {
    check(columnOf(["ÉCOLE", "İx", "ΟΔΟΣ", "12-Ab"]), [
      ["x ILIKE 'éc%'", "a"],
      ["x ILIKE '_X'", "b"],
      ["x ILIKE '%σ'", "c"],
      ["x ILIKE '12-aB'", "d"],
    ]);
  });

  test("a pattern with many wildcards does not backtrack", () => {
    expect(columnOf(["a".repeat(100_000)]).passing("x LIKE :p", { p: `${"%a_".repeat(5000)}%b%` })).toBe("");
  });
});

describe("lists", () => {
  const lists = columnOf([["a", "b"], ["b"], [], ["b", null], null, "a", [1]]);

  test("containment has the spellings and the NULL rules of DuckDB", () => {
    check(lists, [
      ["'a' = ANY(x)", "a"],
      ["NOT 'a' = ANY(x)", "b c e"],
      ["'b' = ALL(x)", "b c e"],
      ["list_contains(x, 'a')", "a"],
      ["'a' IN x", "a"],
      ["NOT array_contains(x, 'a')", "b c d"],
      ["x @> ['a', 'b']", "a"],
      ["ARRAY['b', NULL] <@ x", "a b d"],
      ["x @> :none", "a b c d g", { none: [] }],
      ["NOT list_has_all(x, ['a', 'b'])", "b c d"],
      ["x && :some", "a g", { some: ["a", 1] }],
      ["NOT array_has_any(['a'], x)", "b c d"],
      ["x = 'a'", "f"],
    ]);
  });

  test("two ranges on a list may be met by different elements", () => {
    expect(columnOf([[1, 9]], "list<long>").passing("5 < ANY(x) AND 2 > ANY(x)")).toBe("a");
  });
});

describe("the tree", () => {
  const table = tableOf({ a: { n: 1, s: "a" } });
  const conditions = (where: string) => testsOf(table.bind(where)).map((one) => one.condition);

  test("the ends of a window become one range, also through NOT", () => {
    const window = { kind: "range", low: { term: 1, inclusive: false }, high: { term: 5, inclusive: true } };
    expect(conditions("n >= 1 AND s = 'a' AND (n <= 5 AND n > 1)")).toEqual([window, { kind: "in", terms: ["a"] }]);
    expect(conditions("NOT (n <= 1 OR n > 5)")).toEqual([window]);
    expect(table.bind("n > 1 AND n <= 1")).toBe(NEVER);
  });

  test("a chain of a thousand equalities becomes one set", () => {
    const terms = Array.from({ length: 1000 }, (_, i) => i);
    expect(conditions(terms.map((i) => `n = ${i}`).join(" OR "))).toEqual([{ kind: "in", terms }]);
  });

  test("a pattern gives its prefix", () => {
    expect(conditions("s LIKE 'ab%'")).toEqual([{ kind: "pattern", prefix: "ab" }]);
    expect(conditions("s LIKE 'ab'")).toEqual([{ kind: "in", terms: ["ab"] }]);
    expect(conditions("s LIKE 'ab_c%' OR s ILIKE '20-x%'")).toMatchObject([{ prefix: "ab" }, { prefix: "20-" }]);
  });
});
