import { describe, expect, test } from "vitest";
import { SeracError } from "../../../src/base/errors.js";
import type { Json, JsonObject } from "../../../src/base/json.js";
import { matchesRow } from "../../../src/query/match-row.js";
import { oneOf } from "../../../src/query/predicate.js";
import { parseWhere } from "../../../src/query/sql/where.js";
import { collectValues } from "../../../src/query/tables/collect-values.js";
import { type RowPlace, type ScanRequest, scanTable } from "../../../src/query/tables/scan-table.js";
import { TableFields } from "../../../src/query/tables/table-fields.js";
import { cellToJsonOf } from "../../../src/tables/json/cell-to-json.js";
import { jsonToCellOf } from "../../../src/tables/json/json-to-cell.js";
import type { PinnedTable } from "../../../src/tables/pinned-table.js";
import type { PrimitiveType } from "../../../src/tables/schema.js";
import { CaseMaker, COLUMNS } from "../sql/random-cases.js";
import { NOW_MS, tableOf } from "../sql/table.js";
import { fieldsOf, heldTable } from "./held-table.js";
import { TABLE_COLUMNS, toTableRow, withColons } from "./random-table.js";

const bind = (table: PinnedTable, where: string, params: JsonObject = {}) =>
  parseWhere(where, params)(new TableFields("shop/a.t", table.fields), NOW_MS);

/** The first column of the matching rows. */
async function scanned(table: PinnedTable, request: Omit<ScanRequest, "columnIds">) {
  const { report, batches } = await scanTable(table, { ...request, columnIds: [table.fields[0]!.id] });
  const values = [];
  let last: RowPlace | undefined;
  for await (const { task, positions, columns } of batches) {
    values.push(...columns[0]!);
    last = { path: task.path, position: positions.at(-1)! };
  }
  return { values, last, report };
}

describe("pruning never drops a row", () => {
  test.each([1, 2])("random conditions pass the rows that they pass in an index, with seed %i", async (seed) => {
    const maker = new CaseMaker(seed);
    const rows = maker.rows(48, false);
    const index = tableOf(Object.fromEntries(rows.map(({ key, metadata }) => [key, metadata])), { columns: COLUMNS });
    const { table } = heldTable(
      fieldsOf(TABLE_COLUMNS),
      rows.map((row) => [toTableRow(row)]),
    );
    let pruned = 0;
    for (let i = 0; i < 500; i++) {
      const { where, params } = maker.case();
      const { values, report } = await scanned(table, { predicate: bind(table, withColons(where), params) });
      expect(values.join(" "), where).toBe(index.passing(withColons(where), params));
      if (report.files.planned < rows.length) pruned++;
    }
    expect(pruned).toBeGreaterThan(200);
  });

  const NANOS = ["1969-12-31T23:59:59.999999999Z", "1970-01-01T00:00:00Z", "1970-01-01T00:00:00.000000999Z"];
  test.each<[PrimitiveType, Json[], string[]]>([
    ["int", [-(2 ** 31), 0, 1, 2 ** 31 - 1], ["0.5", "2147483648", "-2147483649", "1e30", "'NaN'::double"]],
    [
      "float",
      [0.1, 4.1, -0, 16777216, "NaN", "-Infinity"],
      ["0.10000000149", "4.0999999", "16777217", "1e39", "1e-50"],
    ],
    ["decimal(3, 1)", [-99.9, 0, 99.9], ["100", "-100", "99.85", "'-inf'::double"]],
    ["date", ["1969-12-31", "1970-01-01"], ["'1969-12-31 12:00'", "'1970-01-01 00:00:00.000001'"]],
    ["timestamp_ns", NANOS, ["'1970-01-01 00:00:00.000001'", "'0001-01-01'", "'9999-01-01'"]],
    ["time", ["00:00:00", "09:30:00", "09:30:00.5", "09:30:00.500001"], ["'09:30'", "'09:30:00.5'", "'9'"]],
    [
      "uuid",
      ["0a000000-0000-0000-0000-000000000000", "f79c3e09-677c-4bbd-a479-3f349cb785e7"],
      ["'1'", "'F79C3E09-677C-4BBD-A479-3F349CB785E7'"],
    ],
    ["binary", ["", "00", "00ff", "ff"], ["'0'", "'FF'", "'0x00'"]],
    ["string", ["", "2024-01-01", "😀", "ｱ"], ["DATE '2024-01-01'", "'\ud83d'"]],
    ["boolean", [true, false], []],
  ])("every comparison of a %s, at its edges", async (type, given, others) => {
    const values = [...given, null].map((value) => cellToJsonOf(type)(jsonToCellOf(type)(value, String)));
    const fields = [...fieldsOf("n int"), { id: 2, name: "x", type, required: false }];
    const { table } = heldTable(
      fields,
      values.map((x, n) => [{ n, x }]),
    );
    const constants = [...values.map((value) => (typeof value === "string" ? `'${value}'` : `${value}`)), ...others];
    const checks = constants.flatMap((constant) => [
      ...["=", "<>", "<", "<=", ">", ">="].map((operator) => `x ${operator} ${constant}`),
      `x NOT IN (${constant}, ${constants[0]})`,
    ]);
    for (const where of checks.flatMap((check) => [check, `(${check}) IS NOT TRUE`])) {
      const predicate = bind(table, where);
      const expected = values.flatMap((x, n) => (matchesRow(predicate, { key: "", metadata: { x } }) ? [n] : []));
      expect((await scanned(table, { predicate })).values, where).toEqual(expected);
    }
  });

  test("a set too large to list still prunes, by ranges", async () => {
    const { table } = heldTable(
      fieldsOf("n long"),
      [-1, 0, 3, 139_998, 140_000].map((n) => [{ n }]),
    );
    const condition = oneOf(Array.from({ length: 70_000 }, (_, i) => 2 * i));
    const { values, report } = await scanned(table, {
      predicate: { kind: "test", field: "n", reading: "number", scope: "value", condition },
    });
    expect([values, report.files.read]).toEqual([[0n, 139_998n], 3]);
  });
});

describe("a scan", () => {
  const numbered = () =>
    heldTable(
      fieldsOf("n int, odd boolean, wide string"),
      Array.from({ length: 40 }, (_, file) =>
        Array.from({ length: 5 }, (_, i) => ({ n: file * 5 + i, odd: (file + i) % 2 === 1, wide: "x" })),
      ),
    );

  test("reads only the columns that it gives or tests, and overlaps a bounded number of files", async () => {
    const { table, reads } = numbered();
    const { values, report } = await scanned(table, { predicate: bind(table, "odd AND n >= 10") });
    expect(values).toEqual(Array.from({ length: 95 }, (_, i) => 11 + 2 * i));
    expect(report).toMatchObject({ files: { total: 40, planned: 38, read: 38 }, rows: { read: 190, matched: 95 } });
    expect(reads).toEqual({ open: 0, mostOpen: 16, fieldIds: new Set([1, 2]) });
  });

  test("stops at its limit, with few files read and none left open", async () => {
    const { table, reads } = numbered();
    expect((await scanned(table, { limit: 3 })).report.files.read).toBe(1);
    const { values, report } = await scanned(table, { limit: 12 });
    expect([values.length, report.files.read, reads.open]).toEqual([12, 5, 0]);
  });

  test.each([1, 3, 5, 7])("resumes where a page of %i ended", async (limit) => {
    const { table } = numbered();
    const predicate = bind(table, "odd OR n < 20");
    const paged = [];
    for (
      let page = await scanned(table, { predicate, limit });
      page.last;
      page = await scanned(table, { predicate, limit, after: page.last })
    )
      paged.push(...page.values);
    expect(paged).toEqual((await scanned(table, { predicate })).values);
    await expect(scanned(table, { after: { path: "other", position: 0 } })).rejects.toThrow("cannot resume");
  });

  test("that is sparse reads the other columns only of the large files that hold a match", async () => {
    const { table } = numbered();
    const wide: string[] = [];
    const large: PinnedTable = {
      ...table,
      async plan() {
        const plan = await table.plan();
        return { ...plan, tasks: plan.tasks.map((task) => ({ ...task, sizeBytes: 1e6 })) };
      },
      read(task, ids) {
        if (ids.includes(3)) wide.push(task.path);
        return table.read(task, ids);
      },
    };
    const { report, batches } = await scanTable(large, {
      predicate: bind(table, "n = 14"),
      columnIds: [3, 1],
      isSparse: true,
    });
    const found = [];
    for await (const { positions, columns } of batches) found.push({ positions, columns });
    expect(found).toEqual([{ positions: [4], columns: [["x"], [14]] }]);
    expect([wide, report.rows.read]).toEqual([["file-2"], 200]);
  });

  test("for a subquery puts strings in the order of their bytes", async () => {
    for (const terms of [
      ["", "B", "a", "ｱ"],
      ["a", "ｱ", "😀"],
    ]) {
      const { table } = heldTable(fieldsOf("s string"), [terms.toReversed().map((s) => ({ s }))]);
      const field = new TableFields("t", table.fields).find("s");
      expect((await collectValues(table, { field, asText: false, predicate: bind(table, "true") })).set.terms).toEqual(
        terms,
      );
    }
  });

  test("fails with the first damaged file, and leaves none open", async () => {
    const { table, reads } = numbered();
    const damaged: PinnedTable = {
      ...table,
      async *read(task, ids) {
        if (/[35]$/.test(task.path)) throw new SeracError("corrupt", task.path);
        yield* table.read(task, ids);
      },
    };
    await expect(scanned(damaged, {})).rejects.toThrow(/^file-3$/);
    expect(reads.open).toBe(0);
  });

  test("for a subquery refuses more distinct values than its limit, however many rows repeat them", async () => {
    const { table } = numbered();
    const collect = (name: string) =>
      collectValues(
        table,
        { field: new TableFields("t", table.fields).find(name), asText: false, predicate: bind(table, "true") },
        1000,
      );
    expect((await collect("odd")).set).toEqual({ type: "boolean", terms: [0, 1], hasNull: false });
    await expect(collect("n")).rejects.toThrow("narrow them with WHERE");
  });
});

describe("a condition on a table", () => {
  const { table } = heldTable(fieldsOf("n int, home struct<city: string>, m map<string, int>, tags list<string>"), [
    [{ n: 0, home: { city: "Oslo" }, m: {}, tags: ["a", null] }, { n: 1, home: {}, tags: [] }, { n: 2 }],
  ]);

  test.each([
    ["home.city = 'Oslo'", [0]],
    ["home.city IS NULL", [1, 2]],
    ["home IS NULL", [2]],
    ["m IS NOT NULL", [0]],
    ["'a' = ANY(tags)", [0]],
    ["NOT 'b' = ANY(tags)", [1, 2]],
  ])("%s looks into nested values", async (where, expected) => {
    expect((await scanned(table, { predicate: bind(table, where) })).values).toEqual(expected);
  });

  test.each([
    ["home.cty = 'x'", 'table "shop/a.t" has no column "home.cty"; the nearest name is "home.city" (at position 1'],
    ["_key = 'x'", 'has no column "_key"'],
    ["n = '1'", 'column "n" has the type int, and cannot be compared with the string "1"'],
    ["m = 1", 'column "m" has the type map of string to int'],
    ["tags = 'a'", "to look in a list"],
  ])("%s is refused", (where, words) => {
    expect(() => bind(table, where)).toThrow(words);
  });
});
