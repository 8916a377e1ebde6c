import { describe, expect, test } from "vitest";
import type { Json } from "../../../src/base/json.js";
import { matchesRow } from "../../../src/query/match-row.js";
import { ALWAYS } from "../../../src/query/predicate.js";
import { Where } from "../../../src/query/sql/where.js";
import { collectValues } from "../../../src/query/tables/collect-values.js";
import { TableFields } from "../../../src/query/tables/table-fields.js";
import { fieldsOf, heldTable } from "../tables/held-table.js";
import { columnOf, NOW_MS } from "./table.js";

describe("syntax", () => {
  test.each([
    ["crm.customers", { parts: ["crm", "customers"] }],
    ["9-sales.crm.customers c", { bucket: "9-sales", parts: ["crm", "customers"] }],
    ["sales/a.b.c AS c", { bucket: "sales", parts: ["a", "b", "c"] }],
    ["prod:crm.customers-- note\n", { catalog: "prod", parts: ["crm", "customers"] }],
    ['/* note */ "a.b".`x y`."say ""hi"""', { bucket: "a.b", parts: ["x y", 'say "hi"'] }],
  ])("FROM %s names a table", (from, table) => {
    expect(new Where(`x IN (select DISTINCT id from ${from})`, {}).subqueries.map((each) => each.table)).toEqual([
      table,
    ]);
  });

  test("a subquery within another belongs to that one", () => {
    const text = "x = ANY (SELECT a FROM n.t WHERE b IN (SELECT c FROM n.u)) OR y <> ALL (SELECT d FROM n.v)";
    const shape = new Where(text, {}).subqueries.map(({ column, inner }) => [
      column.name,
      inner.map((each) => each.column.name),
    ]);
    expect(shape).toEqual([
      ["a", ["c"]],
      ["d", []],
    ]);
  });

  test.each([
    ["x IN (SELECT * FROM n.t)", "selects one column"],
    ["x IN (SELECT a, b FROM n.t)", "selects one column"],
    ["x IN (SELECT a + 1 FROM n.t)", "selects one column"],
    ["x IN (SELECT a::int FROM n.t)", "cast to varchar"],
    ["x IN (SELECT max(a) FROM n.t)", "aggregates are not supported"],
    ["x IN (SELECT a)", "expected FROM"],
    ["x IN (SELECT a FROM t)", 'table "t" has no namespace'],
    ["x IN (SELECT a FROM (SELECT a FROM n.t))", "expected a table"],
    ["x IN (SELECT a FROM n.t JOIN n.u ON b = c)", "joins are not supported"],
    ["x IN (SELECT a FROM n.t t, n.u)", "joins are not supported"],
    ["x IN (SELECT a FROM n.t WHERE t.b = y)", "correlated subqueries"],
    ["x IN (SELECT a FROM n.t UNION SELECT a FROM n.u)", "UNION"],
    ["x IN (SELECT a FROM n.t LIMIT 5)", "LIMIT"],
    ["x IN (SELECT a FROM n.t WHERE b GROUP BY a)", "GROUP BY"],
    ["x IN (SELECT a FROM n.t VERSION AS OF 5)", "takes no time or version"],
    ["x IN (SELECT a FROM n.t WHERE b = :gone)", 'params has no "gone"'],
    ["x IN (SELECT a FROM n.t", 'expected ")"'],
    ["x IN (WITH w AS (SELECT 1) SELECT a FROM w)", "supported only as"],
    ["x = (SELECT a FROM n.t)", "supported only as"],
    ["NOT EXISTS (SELECT a FROM n.t)", "supported only as"],
    ["x > ALL (SELECT a FROM n.t)", "takes only IN"],
    [Array(65).fill("x IN (SELECT a FROM n.t)").join(" OR "), "more than 64 subqueries"],
    ["x IN (SELECT a FROM n.t WHERE ".repeat(10_000), "nested more than 32"],
  ])("refusal %#", (where, words) => {
    expect(() => new Where(where, {})).toThrow(words);
  });
});

describe("types and NULL", () => {
  /** The places of the rows of an index that pass, where `(…)` selects a table's column. */
  async function passing(
    text: string,
    [declared, held]: [string | undefined, Json[]],
    [type, values]: [string, Json[]],
    column = "v",
  ) {
    const where = new Where(text.replace("(…)", `(SELECT ${column} FROM n.t)`), {});
    const { table } = heldTable(fieldsOf(`v ${type}`), [values.map((v) => ({ v }))]);
    const subquery = where.subqueries[0]!;
    const field = new TableFields("n.t", table.fields).find("v");
    const { set } = await collectValues(table, { field, asText: subquery.asText, predicate: ALWAYS });
    const predicate = where.bind(columnOf(held, declared).resolver(), NOW_MS, new Map([[subquery, set]]));
    return held.flatMap((x, at) => (matchesRow(predicate, { key: String(at), metadata: { x } }) ? [at] : []));
  }

  test.each<[[string | undefined, Json[]], [string, Json[]], number[], number[]]>([
    [["long", [1, 2, null]], ["int", [1, 1]], [0], [1]],
    [["long", [1, 2, null]], ["int", [1, null]], [0], []],
    [["long", [1, null]], ["int", []], [], [0, 1]],
    [["long", [1, null]], ["int", [null]], [], []],
    [["long", [2n ** 53n, 2n ** 53n + 1n]], ["long", [2n ** 53n + 1n]], [1], [0]],
    [["long", [1, 2, null]], ["decimal(9,2)", [1, 2.5]], [0], [1]],
    [["long", [2, null]], ["decimal(9,2)", [2.5]], [], [0]],
    [["long", [2n ** 60n, 3]], ["double", [2 ** 60, 3.5, "NaN"]], [0], [1]],
    [["decimal(9,1)", ["1.5", "2.0", "15.0"]], ["decimal(9,3)", [1.5, 2.001]], [0], [1, 2]],
    [["decimal(9,1)", ["1.0", "0.1"]], ["long", [1]], [0], [1]],
    [["double", [0.1, "NaN", 0, 1]], ["float", [0.1, "NaN", -0]], [0, 1, 2], [3]],
    [["double", [0.1, 1]], ["decimal(9,2)", [0.1]], [0], [1]],
    [["date", ["2024-03-01", "2024-03-02"]], ["timestamptz", ["2024-03-01T01:00+01:00", "2024-03-02 12:00"]], [0], [1]],
    [["timestamp", ["2024-03-01T00:00:00Z", "2024-03-02T00:00:00Z"]], ["string", ["2024-03-01"]], [0], [1]],
    [["timestamp", ["2024-03-01T00:00:00Z", "2024-03-02T00:00:00Z"]], ["string", ["2024-03-01", "soon"]], [0], []],
    [["boolean", [true, false]], ["boolean", [true]], [0], [1]],
    [[undefined, [1, 1.5, 2, "1", [1]]], ["decimal(9,2)", [1, 1.5]], [0, 1], [2]],
    [[undefined, ["2024-03-01T00:00Z", "2024-03-02", "x"]], ["date", ["2024-03-01"]], [0], [1]],
    [[undefined, ["2024-03-01T00:00Z", "2024-03-01", 5]], ["string", ["2024-03-01"]], [1], [0]],
  ])("IN and NOT IN: case %#", async (field, column, inside, outside) => {
    expect([await passing("x IN (…)", field, column), await passing("x NOT IN (…)", field, column)]).toEqual([
      inside,
      outside,
    ]);
  });

  test("a constant can be looked for", async () => {
    expect(await passing("5 IN (…)", ["long", [1]], ["int", [5]])).toEqual([0]);
    expect(await passing("NULL NOT IN (…)", ["long", [1]], ["int", [5]])).toEqual([]);
  });

  test("strings and numbers compare only with a cast, even if the table is empty", async () => {
    await expect(passing("x IN (…)", ["string", ["1"]], ["long", []])).rejects.toThrow(
      'cannot be compared with the long values of column "v"; to compare them as strings, write SELECT column::varchar',
    );
    await expect(passing("x IN (…)", ["decimal(9,2)", []], ["string", ["1"]])).rejects.toThrow("the string values");
    expect(await passing("_key IN (…)", ["long", [7, 8]], ["long", [1]], "v::varchar")).toEqual([1]);
    expect(await passing("x IN (…)", ["string", ["1", "2"]], ["long", [1]], "CAST(v AS text) AS id")).toEqual([0]);
  });
});
