import { describe, expect, it } from "vitest";
import { definitionOf } from "../../../src/engine/lakehouse/tables/define.js";
import type { CreateTableRequest } from "../../../src/engine/lakehouse/tables/requests.js";
import { fieldIdsOf } from "../../../src/tables/schema.js";
import { currentSchema, defaultSpec, type TableMetadata } from "../../../src/tables/table-metadata.js";
import { applyUpdates } from "../../../src/tables/updates/apply-updates.js";
import { newTableMetadata } from "../../../src/tables/updates/new-table.js";
import { formatType, parseColumns } from "../../../src/tables/write/column-syntax.js";
import type { ColumnChange } from "../../../src/tables/write/evolve-schema.js";
import { formatPartitionTerm, parsePartitionTerm } from "../../../src/tables/write/partition-syntax.js";
import { type Alteration, planAlteration } from "../../../src/tables/write/plan-alteration.js";

const tableOf = (columns: string, rest: Partial<CreateTableRequest> = {}) =>
  newTableMetadata(definitionOf({ bucket: "b", table: "n.t", columns: [columns], ...rest }), {
    uuid: crypto.randomUUID(),
    location: "s3://b/t",
    nowMs: 0,
  });
const altered = (table: TableMetadata, ...alterations: Alteration[]) =>
  alterations.reduce((base, one) => applyUpdates(base, planAlteration(base, one)!.updates, { nowMs: 1 }), table);
const columnsOf = (table: TableMetadata) => formatType(currentSchema(table)).slice("struct<".length, -1);
const specOf = (table: TableMetadata) =>
  defaultSpec(table).fields.map((f) => `${f["field-id"]} ${f.name} ${f.transform}`);

describe("the syntax of columns", () => {
  it.each([
    ["id BIGINT NOT NULL,name:text", "id long not null, name string"],
    ["d numeric( 9 , 2 ), e decimal(5), f fixed(4)", "d decimal(9, 2), e decimal(5, 0), f fixed[4]"],
    ["s VARCHAR(20)", "s string"],
    ["v array<real required>", "v list<float not null>"],
    ["m map<string,struct<a:int,b list<uuid>> not null>", "m map<string, struct<a int, b list<uuid>> not null>"],
    [
      '"unit ""price"", net" double, __proto__ bool, 名前 string',
      '"unit ""price"", net" double, __proto__ boolean, 名前 string',
    ],
    ["list list<int>, not int, Title string, title string", "list list<int>, not int, Title string, title string"],
  ])("reads %s", (text, expected) => {
    expect(columnsOf(tableOf(text))).toBe(expected);
    expect(columnsOf(tableOf(expected))).toBe(expected);
  });

  it.each([
    ["id", "needs a type at its end"],
    ["unit price double", 'needs a type at "price double"'],
    ["a int,", "needs a name at its end"],
    ["a list<int", 'needs ">" at its end'],
    ["a map<int>", 'needs "," at ">"'],
    ["a int unique", 'needs "not null", a comma or the end at "unique"'],
    ["a decimal(39, 2)", "P from 1 to 38"],
    ["a decimal", "decimal(P, S)"],
    ["a variant", "needs a type"],
    ["a int(11)", "needs a type"],
    ["a int, a long", 'two columns named "a"'],
    ["a struct<b int>, a.b int", 'two columns named "a.b"'],
    [`a ${"list<".repeat(100_000)}`, "to a depth of 64"],
  ])("refuses case %#", (text, message) => expect(() => tableOf(text)).toThrow(message));

  it("numbers every field once", () => {
    let id = 0;
    const fields = parseColumns("a map<list<int>, struct<b int>>, c int", () => ++id);
    expect(fieldIdsOf(fields).sort()).toEqual([1, 2, 3, 4, 5, 6]);
  });

  it.each(["region", "price (usd)", "day(at)", "bucket(16, a, b)", "truncate(4, name)", "identity(day(x))"])(
    "writes the partition field %s as it reads it",
    (text) => expect(formatPartitionTerm(parsePartitionTerm(text))).toBe(text),
  );
});

describe("an alteration", () => {
  const COLUMNS =
    "id int not null, at timestamp, price decimal(9, 2), place struct<city string not null>, visits list<struct<n int>>, m map<int, float>";
  const table = tableOf(COLUMNS, { partitionBy: ["day(at)"], identifiers: ["id"] });

  it("changes columns in order, at any depth", () => {
    const columns: ColumnChange[] = [
      { action: "rename", column: "price", to: "amount" },
      { action: "widen", column: "amount", type: "decimal(18, 2)" },
      { action: "add", column: "price", type: "string" },
      { action: "add", column: "place.zip", type: "int" },
      { action: "makeOptional", column: "place.city" },
      { action: "widen", column: "visits.n", type: "long" },
      { action: "add", column: "visits.page", type: "struct<url string not null>" },
      { action: "drop", column: "visits.element.n" },
      { action: "widen", column: "m.value", type: "double" },
      { action: "add", column: '"a.b"', type: "int" },
    ];
    expect(columnsOf(altered(table, { columns }))).toBe(
      "id int not null, at timestamp, amount decimal(18, 2), place struct<city string, zip int>, " +
        "visits list<struct<page struct<url string not null>>>, m map<int, double>, price string, a.b int",
    );
  });

  it("gives a column that comes back a new id", () => {
    const dropped = altered(tableOf("a int, b int"), { columns: [{ action: "drop", column: "b" }] });
    const again = altered(dropped, { columns: [{ action: "add", column: "b", type: "int" }] });
    expect(fieldIdsOf(currentSchema(again).fields)).toEqual([1, 3]);
  });

  it.each<[ColumnChange, string]>([
    [{ action: "add", column: "x", type: "int not null" }, "cannot be added as required"],
    [{ action: "add", column: "at", type: "int" }, 'two columns named "at"'],
    [{ action: "add", column: "price.net", type: "int" }, 'the table has no struct "price"'],
    [{ action: "add", column: "at_day", type: "int" }, "as a partition field is"],
    [{ action: "drop", column: "prise" }, 'no column "prise"; the nearest name is "price"'],
    [{ action: "drop", column: "at" }, "the table is partitioned by it"],
    [{ action: "drop", column: "id" }, "it identifies the table's rows"],
    [{ action: "drop", column: "place.city" }, "the last of its struct"],
    [{ action: "drop", column: "visits.element" }, "a part of a list or a map"],
    [{ action: "makeOptional", column: "id" }, "must stay required"],
    [{ action: "rename", column: "price", to: "" }, "not empty"],
    [{ action: "widen", column: "m.key", type: "long" }, "in the key of a map"],
    [{ action: "widen", column: "id", type: "double" }, "holds int, and cannot become double"],
    [{ action: "widen", column: "price", type: "decimal(18, 4)" }, "cannot become decimal(18, 4)"],
  ])("refuses %j", (change, message) => expect(() => planAlteration(table, { columns: [change] })).toThrow(message));

  it.each([
    [["hour(price)"], "holds decimal(9, 2), which cannot be partitioned by hour"],
    [["day(at)", "month(at)"], "by both day and month"],
    [["visits.n"], "is in a list or a map"],
    [["bucket(id)"], "needs a number and then a column"],
    [["bucket(2147483648, id)"], "must be from 1 to 2147483647"],
  ])("refuses to partition by %j", (partitionBy, message) => {
    expect(() => planAlteration(table, { partitionBy })).toThrow(message);
  });

  it("keeps a partition field's id for as long as the table lives", () => {
    const later = altered(table, { partitionBy: ["month(at)"] }, { partitionBy: ["place.city", "day(at)"] });
    expect(specOf(later)).toEqual(["1002 place.city identity", "1000 at_day day"]);
  });

  it("voids a dropped partition field of version 1 in its place", () => {
    const old = tableOf(COLUMNS, { partitionBy: ["day(at)", "id"], properties: { "format-version": "1" } });
    expect(specOf(altered(old, { partitionBy: ["month(at)", "id"] }))).toEqual([
      "1000 at_day void",
      "1001 id identity",
      "1002 at_month month",
    ]);
  });

  it("moves a column's mode of metrics with its name", () => {
    const secret = tableOf("a int, b int", { properties: { "write.metadata.metrics.column.b": "none" } });
    const renamed = altered(secret, { columns: [{ action: "rename", column: "b", to: "c" }] });
    expect(renamed.properties).toEqual({ "write.metadata.metrics.column.c": "none" });
  });

  it("is no commit if it changes nothing", () => {
    expect(planAlteration(table, { partitionBy: ["days(at)"], unset: ["absent"] })).toBeUndefined();
  });
});
