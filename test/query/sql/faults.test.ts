import { describe, expect, test } from "vitest";
import type { JsonObject } from "../../../src/base/json.js";
import { randomBelow, seededRandom } from "../../../src/base/random.js";
import { parseWhere } from "../../../src/query/sql/where.js";
import { LIMITS } from "../../../src/vectors/limits.js";
import { tableOf } from "./table.js";

const table = tableOf(
  { a: { n: 1, s: "a", tags: ["a"], t: "2024-01-01", body: "text", id: 1, day: "2024-01-01", ids: [1] } },
  {
    columns: [
      { name: "id", type: "long" },
      { name: "day", type: "date" },
      { name: "ids", type: "list<long>" },
    ],
  },
  ["body"],
);
const PARAMS: JsonObject = { customer: "acme", object: {}, nested: [[1]], list: [1, null], none: null };

describe("a refusal", () => {
  test.each([
    ["", 1, "expected a condition"],
    ["n = ", 5, "expected a field or a value"],
    ["n = 1 AND AND s = 'a'", 11, "expected a field or a value"],
    ["s = '😀😀' n", 10, "expected AND, OR or the end"],
    ["(n = 1", 7, 'expected ")"'],
    ["n = 1)", 6, "closes nothing"],
    ["s = 'a", 5, "closing ' is missing"],
    ["n = 1 /* note", 7, "no closing */"],
    ["WHERE n = 1", 1, "without the word WHERE"],
    ["n = 1; DROP TABLE docs", 6, "no semicolon"],
    ["n = $1", 5, ":name"],
    ["n = 1e999", 5, "too large"],
    ["n = 0x10", 5, "no number"],
    ['s = "acme"', 5, "strings take single quotes"],
    ["s IN ('a', \"b\")", 12, "strings take single quotes"],
    ["s = t", 5, "another field"],
    ["lower(s) = 'a'", 1, "ILIKE"],
    ["year(t) = 2024", 1, "write a range"],
    ["n + 1 = 2", 1, "arithmetic on a field"],
    ["t::date = '2024-01-01'", 1, "casting a field"],
    ["t > 2024-01-01", 9, "put a date in quotes"],
    ["n IN (SELECT 1)", 14, "selects one column"],
    ["EXISTS (SELECT 1)", 1, "subqueries"],
    ["1 < n < 3", 7, "BETWEEN"],
    ["n = 1 && s = 'a'", 7, "write AND"],
    ["s NOT SIMILAR TO 'a'", 7, "write LIKE"],
    ["n = 1 ORDER BY n", 7, "ORDER BY"],
    ["s = :custmer", 5, 'params has no "custmer"; the nearest name is "customer"'],
    ["s = :toString", 5, "params has no"],
    ["s = :object", 5, "must be a string, number"],
    ["n IN :nested", 6, "must be a string, number"],
    ["s LIKE 'a!' ESCAPE '!'", 8, "ends with its escape"],
    ["s LIKE 'a' ESCAPE '!!'", 19, "one character"],
    ["t > DATE '2023-02-29'", 10, "no date or time"],
    ["t > TIMESTAMPTZ '2024-01-01 09:00 Mars/Olympus'", 17, "no time zone"],
    ["t > now() - interval '3 fortnights'", 22, "no interval"],
    ["t > now() - interval '1.5 months'", 22, "fraction of a month"],
    ["t > now() - 90", 11, "interval '90 days'"],
    ["n = 300::tinyint", 5, "cannot cast"],
    ["((n = 1) IS NULL) IS NULL", 22, "cannot hold another"],
  ])("of %j needs no index, and has position %i and the words %j", (where, position, words) => {
    expect(() => parseWhere(where, PARAMS)).toThrow(words);
    expect(table.refusal(where, PARAMS)).toContain(`(at position ${position}, `);
  });

  test.each([
    ["n = 'high'", 'field "n" holds numbers, and cannot be compared with the string "high" (at position 5, near'],
    ["id = '2024'", 'field "id" is declared long, and cannot be compared with the string "2024"'],
    ["s IN ('a', 1)", 'field "s" holds strings, and cannot be compared with the number 1'],
    ["s", "the boolean true"],
    [
      "tags = 'a'",
      "holds lists of strings, and cannot be compared with the string \"a\"; to look in a list, write 'a' = ANY(",
    ],
    ["ids = 1", "ANY("],
    ["1 = ANY(tags)", "holds lists of strings, and cannot be compared with the number 1"],
    ["s @> ['a']", "containment needs a list"],
    ["s > now()", "none in ISO date form"],
    ["t > '2024-13-45'", "no ISO date or time"],
    ["day = '2024-13-45'", "no date or time"],
    ["day LIKE '2024%'", "declared date, and cannot be compared with a LIKE pattern"],
    ["key = 1", "the key is a string"],
    ["n = :list", "write IN"],
    ["1 = 'a'", "one side is the number 1"],
    ["t > now() - interval '9000 years'", "outside the years 1 to 9999"],
    ["TRUE OR body = 'a'", 'field "body" is non-filterable in index "docs" (at position 9'],
  ])("of %j comes once the fields are known", (where, words) => {
    expect(() => parseWhere(where, PARAMS)).not.toThrow();
    expect(table.refusal(where, PARAMS)).toContain(words);
  });

  test("under a strict schema names the nearest field", () => {
    const strict = tableOf({}, { columns: [{ name: "year", type: "long" }], strict: true });
    expect(strict.refusal("key = 'a' AND yaer = 1")).toMatch(/the nearest name is "year" \(at position 15/);
  });
});

describe("limits", () => {
  const nested = (depth: number) => `${"(".repeat(depth)}n = 1${")".repeat(depth)}`;
  const numbers = (count: number) => Array.from({ length: count }, (_, i) => i);

  test("a condition at each limit is accepted, and one past it is refused", () => {
    const cases: [limit: number, where: (count: number) => string, words: string][] = [
      [LIMITS.filterDepth, nested, "nested more than 32"],
      [LIMITS.filterDepth, (count) => `${"NOT ".repeat(count)}n = 1`, "nested more than 32"],
      [LIMITS.filterConditions, (count) => Array(count).fill("n BETWEEN 0 AND 1").join(" OR "), "1000 conditions"],
      [LIMITS.filterValues, (count) => `n IN (1) AND n IN (${numbers(count - 1)})`, "10000 values"],
      [LIMITS.whereLength, (count) => "n = 1".padEnd(count), "the limit is 1048576"],
    ];
    for (const [limit, where, words] of cases) {
      expect(table.passing(where(limit))).toBe("a");
      expect(table.refusal(where(limit + 1))).toContain(words);
    }
  });

  test("parameters count against the limits", () => {
    const ids = numbers(LIMITS.filterValues);
    expect(table.passing(":ids IS NULL OR n IN :ids", { ids })).toBe("a");
    expect(table.refusal("n IN :ids OR id IN :ids", { ids })).toContain("10000 values");
    expect(table.refusal("ids @> :ids", { ids })).toContain("1000 conditions");
    expect(table.refusal(`s IN (${Array(100).fill(":p")})`, { p: "a".repeat(100_000) })).toContain("repeats");
    expect(table.refusal(`n IN :ids${"::int[]".repeat(10)}`, { ids })).toContain("casts");
    expect(table.refusal("s LIKE :p", { p: "_".repeat(70_000) })).toContain("65536 characters");
    expect(table.refusal("s LIKE :p", { p: `%${"a_".repeat(200)}%` })).toContain("256 characters");
  });

  test("no repetition overflows the stack or makes a long message", () => {
    const units = ["(", "[", "NOT ", "- ", "CAST(", "interval (", "list_has(", "n IN (", "n = ANY(", "/*", "価", "9"];
    const tails = ["::date", " + interval '1 day'", " IS NULL", " OR TRUE", "''", " -- \n"];
    const texts = [
      ...units.map((unit) => unit.repeat(1e6 / unit.length)),
      ...tails.map((tail) => `t = '2024-01-01'${tail.repeat(1e6 / tail.length)}`),
    ];
    for (const text of texts) expect(table.refusal(text).length).toBeLessThan(400);
  });
});

test("any text gives a predicate or a short refusal with a position", () => {
  const valid = [
    "n BETWEEN - 1 AND 2.5e3 OR NOT ( s ILIKE 'a!_%' ESCAPE '!' )",
    "t > now ( ) - interval '1 year 2 days' AND day <= current_date + 7 - interval 3 month",
    "id NOT IN ( 1 , :list , '2' :: decimal ( 9 , 2 ) ) AND :none IS NULL",
    "'a' = ANY ( tags ) AND ids @> ARRAY [ 1 , NULL ] OR list_contains ( tags , :customer )",
    "( key IS DISTINCT FROM CAST ( 'nan' :: double AS text ) ) IS NOT TRUE",
    "TIMESTAMP WITH TIME ZONE '0001-01-01 09:00 Asia/Tokyo' < t AND [ 1e300 ] :: float [ ] && ids",
  ].map((text) => text.match(/'[^']*'|\S+/g)!);
  const words = [...valid.flat(), "'", '"', "\ud800", "\0", "--", "/*", ":", ".", "99999999999999999999", "ALL", "<@"];
  const random = seededRandom(4);
  const pick = <Item>(items: readonly Item[]) => items[randomBelow(random, items.length)]!;
  let accepted = 0;
  for (let i = 0; i < 20_000; i++) {
    const parts = [...pick(valid)];
    for (let edits = 1 + randomBelow(random, 2); edits > 0; edits--)
      parts.splice(randomBelow(random, parts.length), pick([0, 1, 1, 2]), ...(random() < 0.8 ? [pick(words)] : []));
    const where = parts.join(random() < 0.9 ? " " : "");
    const refusal = table.refusal(where, PARAMS);
    if (refusal === "accepted") accepted += Number(["", "a"].includes(table.passing(where, PARAMS)));
    else expect(refusal, where).toMatch(/^.{10,250} \(at position \d+, .*\)$/);
  }
  expect(accepted).toBeGreaterThan(300);
});
