import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { expect, it, vi } from "vitest";
import type { JsonObject } from "../../../src/base/json.js";
import { Reporter } from "../../../src/cli/reporter.js";
import { seracOn } from "../../../src/client/methods.js";
import { EngineBackend } from "../../../src/library/engine-backend.js";
import { send } from "../../../src/cli/tables/append.js";
import { type FileRowOptions, rowsForTable } from "../../../src/cli/tables/file-rows.js";
import { FileBuilder } from "../../../src/tables/parquet/file-builder.js";
import { parseColumns } from "../../../src/tables/write/column-syntax.js";
import { testEngine, testFolder } from "../../support/engines.js";

const COLUMNS =
  "id long not null, Note string, total decimal(9, 2), day date, paid boolean, opens time, tags list<int>";

function fieldsOf(columns: string) {
  let id = 0;
  return parseColumns(columns, () => ++id);
}

async function read(name: string, content: string | Uint8Array, options: FileRowOptions = {}, columns = COLUMNS) {
  const path = join(testFolder(), name);
  writeFileSync(path, content);
  const notices: string[] = [];
  const reporter = new Reporter({ write: (text) => notices.push(text) });
  const rows: JsonObject[] = [];
  for await (const batch of rowsForTable({ path, files: [path] }, fieldsOf(columns), options, reporter))
    rows.push(...batch);
  return { rows, notices };
}

it("reads a spreadsheet's CSV by the table's types", async () => {
  const csv =
    "\ufeffOrders\r\n\r\nID; note ;Total;Day;Paid;Opens;Tags\r\n1;007;1.234,50;01.02.2024;yes;9:30 PM;[1]\r\n2;N/A;N/A;13.02.2024;0;;\r\n";
  expect((await read("orders.csv", csv)).rows).toEqual([
    { id: 1, Note: "007", total: "1234.50", day: "2024-02-01", paid: true, opens: "21:30:00", tags: [1] },
    { id: 2, Note: "N/A", total: null, day: "2024-02-13", paid: false },
  ]);
});

it("takes a file without a header by position, and leaves out what it is told to", async () => {
  expect((await read("a.csv", "1,x\n2,y\n", { headerLine: 0 })).rows[1]).toEqual({ id: 2, Note: "y" });
  expect((await read("a.jsonl", '{"id":"1","note":404,"x":1}', { ignore: ["x"] })).rows).toEqual([
    { id: 1, Note: "404" },
  ]);
});

it("points out the columns that stay empty", async () => {
  const { notices } = await read("a.csv", "id,note,total\n1,a,\n");
  expect(notices).toEqual(['warning: no row has a value in column "total", nor in 4 others\n']);
});

it("says so when it cuts a time to the microsecond", async () => {
  const { rows, notices } = await read("a.jsonl", '{"at":"2024-03-01T09:30:00.123456789+01:00"}', {}, "at timestamptz");
  expect(rows).toEqual([{ at: "2024-03-01T08:30:00.123456Z" }]);
  expect(notices.join()).toContain('column "at" has times finer than the microsecond');
});

it("says so when a spreadsheet has shortened a whole number", async () => {
  const { notices } = await read("a.csv", "id,x\n1.23457E+15,1.5E+12\n", {}, "id long, x double");
  expect(notices).toEqual([expect.stringContaining('column "id" has numbers like 1.23457E+15')]);
});

it("loses nothing of a Parquet file", async () => {
  const columns = "b binary, x double, m map<string, int>, d decimal(9, 3)";
  const builder = new FileBuilder(fieldsOf(columns), "snappy");
  builder.addRowGroup([
    ["00ff", ""],
    [NaN, null],
    [[["a", null]], []],
    [1234n, null],
  ]);
  expect((await read("a.parquet", builder.finish().bytes, {}, columns)).rows).toEqual([
    { b: "00ff", x: "NaN", m: { a: null }, d: "1.234" },
    { b: "", m: {} },
  ]);
});

it.each([
  ["id,day\n1,01/02/2024\n", 'line 2, column "day": "01/02/2024" may have its day or its month first'],
  ["id,total\n1,2.50\n2,2.505\n", 'line 3, column "total", is "2.505"'],
  ["id,note\n1,a\n,b\n", 'line 3, column "id", is required'],
  ["id,totl\n1,2\n", 'the nearest name is "total"'],
  ["id,note,NOTE\n1,a,b\n", 'two values for "Note"'],
])("refuses %j", (csv, message) => expect(read("a.csv", csv)).rejects.toThrow(message));

it("commits an input of many requests as one snapshot, or not at all", async () => {
  const engine = await testEngine();
  const { lakehouse } = engine;
  const serac = seracOn(new EngineBackend({ engineFor: async () => engine, opened: async () => engine }));
  const table = { bucket: "lake", table: "shop.orders" };
  await lakehouse.tables.create({ ...table, columns: ["id int"] });
  const staged = vi.spyOn(lakehouse.tables, "stagePart");
  async function* batches(last: JsonObject) {
    yield [1, 2, 3, 4].map((id) => ({ id }));
    yield [last];
  }
  await expect(send(serac, table, batches({ id: "x" }), new Reporter(), 20)).rejects.toThrow('is "x"');
  expect(await send(serac, table, batches({ id: 5 }), new Reporter(), 20)).toMatchObject({ appended: 5, files: 3 });
  expect(staged).toHaveBeenCalledTimes(4);
  expect((await lakehouse.tables.history(table)).snapshots).toMatchObject([{ summary: { "total-records": "5" } }]);
});
