import { describe, expect, it } from "vitest";
import type { Json } from "../../src/base/json.js";
import type { CheckOptions } from "../../src/ingest/check-rows.js";
import type { ColumnType } from "../../src/vectors/fields/column-types.js";
import { readCsv, readFolder, refusal } from "./read-input.js";

/** Reads the cells as column "v". */
async function readColumn(cells: string[], options?: CheckOptions, separator = "\t") {
  const lines = [["id", "v", "text"], ...cells.map((cell, id) => [id, cell, "words"])];
  const input = await readCsv(lines.map((line) => line.join(separator)).join("\n"), options);
  return { ...input, values: input.loaded.map(({ metadata }) => metadata?.v) };
}

const as = (type: ColumnType): CheckOptions => ({ columns: [{ name: "v", type }] });
const cellsOf = (text: string) => text.split("|");

describe("a column's type", () => {
  it.each<[string, (Json | undefined)[]]>([
    ["1|-2| 3 |4.0|1e3|+5|−6|.5|１.５", [1, -2, 3, 4, 1000, 5, -6, 0.5, 1.5]],
    ["9007199254740993|1.5|0.30000000000000004|1.000000000000000056e-01", [9007199254740993n, 1.5, 0.1 + 0.2, 0.1]],
    ["1,234.5|1,234|12,34,567|1'000", [1234.5, 1234, 1234567, 1000]],
    ["1.234,5|1.234|1\u00a0234,5|0,5", [1234.5, 1234, 1234.5, 0.5]],
    ["1.234|2.500", [1.234, 2.5]],
    ["5|(12)|0.5-", [5, -12, -0.5]],
    ["1||NA|n/a|NULL|NaN|\\N|-|#DIV/0!", [1, ...Array<undefined>(8).fill(undefined)]],
    ["1|inf|-Infinity", [1, "Infinity", "-Infinity"]],
    ["TRUE|false|None", [true, false, undefined]],
    ['["a", "b"]|[]', [["a", "b"], []]],
    [
      "2017-03-14|2017/3/4|14 Mar 2017|March 4th, 2017|Tue, 14-MAR-2017",
      cellsOf("2017-03-14|2017-03-04|2017-03-14|2017-03-04|2017-03-14"),
    ],
    ["01/02/2017|03/14/2017", ["2017-01-02", "2017-03-14"]],
    ["01.02.2017|14.03.2017", ["2017-02-01", "2017-03-14"]],
    ["05/05/2017", ["2017-05-05"]],
    [
      "3/14/2017 12:05 AM|2017-03-14 09:30:00.25+01:00|2017-03-14",
      ["2017-03-14T00:05:00Z", "2017-03-14T08:30:00.250Z", "2017-03-14T00:00:00Z"],
    ],
  ])("is found for %s", async (cells, values) => {
    expect(await readColumn(cellsOf(cells))).toMatchObject({ values, doubts: [] });
  });

  it.each([
    "02134|10001",
    "+14155551234|+442071234567",
    "555 123 456",
    "192.168.100.200",
    "12345678901234567890|1",
    "0.12345678901234567890123|1",
    "1e999|1e-999",
    "NA|None|Texas",
    "NA|None",
    "(212)|(415)",
    "1.5|2,5",
    "2017-02-28|2017-02-30",
    "1.2.10|1.2.11",
    "yes|no",
  ])("stays text, with nothing lost, for %s", async (cells) => {
    expect((await readColumn(cellsOf(cells))).values).toEqual(cellsOf(cells));
  });

  it("is decided by the last row too, and a warning names that row", async () => {
    const { values, doubts } = await readColumn([...Array<string>(20_000).fill("1.50"), "about 5"]);
    expect(values[0]).toBe("1.50");
    expect(doubts).toEqual([expect.stringMatching(/because of "about 5" at .*line 20002; .*--column "v:double"/)]);
  });

  it("is decided by all the files of a folder", async () => {
    const { loaded } = await readFolder({
      "1.csv": "day,zip,text\n01/02/2017,10001,a\n",
      "2.tsv": "day\tzip\ttext\n14/02/2017\t02134\tb\n",
    });
    expect(loaded[0].metadata).toEqual({ day: "2017-02-01", zip: "10001" });
  });

  it.each<[ColumnType, string, (Json | undefined)[]]>([
    ["string", "1|NA|01/02/2017", ["1", "NA", "01/02/2017"]],
    ["long", "007|(12)|3.0|NA", [7, -12, 3, undefined]],
    ["double", "1|NaN|inf", [1, undefined, "Infinity"]],
    ["decimal(30,2)", "1,234.5|1234567890123456789012.34", ["1234.50", "1234567890123456789012.34"]],
    ["boolean", "Y|no|1", [true, false, true]],
    [
      "date",
      "3/14/17|1/2/69|42808|20170314|2017-03-14 00:00",
      cellsOf("2017-03-14|1969-01-02|2017-03-14|2017-03-14|2017-03-14"),
    ],
    ["timestamp", "42808.5", ["2017-03-14T12:00:00Z"]],
    ["list<long>", "[1, 2]", [[1, 2]]],
  ])("can be declared %s", async (type, cells, values) => {
    expect((await readColumn(cellsOf(cells), as(type))).values).toEqual(values);
  });

  it.each<[ColumnType, string]>([
    ["long", "1.5"],
    ["double", "about 5"],
    ["date", "2017-03-14 09:30"],
    ["decimal(4,2)", "0.125"],
  ])("declared %s refuses %s by line and column", async (type, cell) => {
    await expect(readColumn(["", cell], as(type))).rejects.toMatchObject(refusal('line 3, column "v": the row has'));
  });
});

describe("an ambiguous column", () => {
  it.each<[string, string, string, CheckOptions, Json]>([
    ["01/02/2017", "\t", "--date-order dmy or --date-order mdy", { dateOrder: "mdy" }, "2017-01-02"],
    ["01.02.2017", "\t", "--date-order dmy or --date-order mdy", { dateOrder: "dmy" }, "2017-02-01"],
    ["1,234", "\t", "--decimal point or --decimal comma", { decimal: "point" }, 1234],
    ["1.234", ";", "--decimal point or --decimal comma", { decimal: "comma" }, 1234],
  ])("of %s is refused until a flag settles it", async (cell, separator, flags, options, value) => {
    await expect(readColumn([cell], {}, separator)).rejects.toThrow(new RegExp(`line 2, column "v": .*${flags}`));
    expect((await readColumn([cell], options, separator)).values).toEqual([value]);
  });

  it("of numbers follows the other columns", async () => {
    expect((await readCsv("a;b;text\n1.234;0,5;x\n")).loaded[0].metadata).toEqual({ a: 1234, b: 0.5 });
    await expect(readCsv('ids,b,text\n"1,2",0.5,x\n')).rejects.toThrow("other numbers have a decimal point");
  });

  it("of dates in both orders is refused", async () => {
    await expect(readColumn(["14/03/2017", "03/14/2017"])).rejects.toThrow(/line 3.*another order than "14\/03\/2017"/);
    await expect(readColumn(["14/03/2017"], { dateOrder: "mdy" })).rejects.toThrow("than --date-order mdy says");
  });
});

it("never makes one key of two", async () => {
  const keysOf = async (cells: string) =>
    (await readColumn(cellsOf(cells), { key: " V" })).loaded.map(({ key }) => key);
  for (const cells of ["1.1|1.10", "7|007", "1|NA", "1000|1e3", "true|TRUE"]) {
    expect(await keysOf(cells)).toEqual(cellsOf(cells));
  }
  expect(await keysOf("1.0|2.0")).toEqual(["1", "2"]);
});

it("warns of labels that differ only in how they are typed", async () => {
  const { doubts } = await readColumn(["Radar", "Public", "radar."]);
  expect(doubts).toEqual([expect.stringContaining('has "Radar" and also "radar." at')]);
});
