import { describe, expect, test } from "vitest";
import { type Json, parseJson, stringifyJson } from "../../../src/base/json.js";
import { seededRandom } from "../../../src/base/random.js";
import { columnTypeFor } from "../../../src/query/tables/column-type.js";
import type { Cell } from "../../../src/tables/cell.js";
import { cellToJsonOf } from "../../../src/tables/json/cell-to-json.js";
import { columnIdsOf, flattenFields, leafFieldsOf, rowToJsonOf } from "../../../src/tables/json/flat-fields.js";
import { jsonToCellOf, jsonToRowOf } from "../../../src/tables/json/json-to-cell.js";
import { shortestFloat } from "../../../src/tables/json/shortest-float.js";
import type { IcebergType, NestedField } from "../../../src/tables/schema.js";
import { cellToJson, toCell } from "../../../src/vectors/fields/column-types.js";

const field = (id: number, name: string, type: IcebergType, required = false): NestedField => ({
  id,
  name,
  type,
  required,
});
const struct = (...fields: NestedField[]): IcebergType => ({ type: "struct", fields });
const list = (element: IcebergType, required = false): IcebergType => ({
  type: "list",
  "element-id": 90,
  element,
  "element-required": required,
});
const map = (key: IcebergType, value: IcebergType): IcebergType => ({
  type: "map",
  "key-id": 91,
  key,
  "value-id": 92,
  value,
  "value-required": false,
});
const toCellOf = (type: IcebergType, json: Json) => jsonToCellOf(type)(json, () => "it");

const IN_AN_INDEX_TOO: [IcebergType, Cell, Json][] = [
  ["int", -(2 ** 31), -2147483648],
  ["long", 5n, 5],
  ["long", 2n ** 63n - 1n, 9223372036854775807n],
  ["float", Math.fround(0.1), 0.1],
  ["float", -Infinity, "-Infinity"],
  ["double", NaN, "NaN"],
  ["decimal(9, 2)", -5n, "-0.05"],
  ["decimal(38, 0)", 10n ** 38n - 1n, "9".repeat(38)],
  ["date", -1, "1969-12-31"],
  ["date", -719162, "0001-01-01"],
  ["time", 34_200_250_000n, "09:30:00.250"],
  ["timestamp", -1n, "1969-12-31T23:59:59.999999Z"],
  ["timestamptz", 1_709_164_800_500_000n, "2024-02-29T00:00:00.500Z"],
  ["uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"],
  ["fixed[2]", "00ff", "00ff"],
  ["binary", "", ""],
  [list("long", true), [1n, 2n ** 60n], [1, 2n ** 60n]],
];

describe("spelling", () => {
  test.each<[IcebergType, Cell, Json]>([
    ...IN_AN_INDEX_TOO,
    ["date", 2 ** 31 - 1, "+5881580-07-11"],
    ["date", -719529, "-000001-12-31"],
    ["timestamp", 2n ** 63n - 1n, "+294247-01-10T04:00:54.775807Z"],
    ["timestamptz_ns", 1n, "1970-01-01T00:00:00.000000001Z"],
    ["unknown", null, null],
    [list("date"), [0, null], ["1970-01-01", null]],
    [struct(field(1, "__proto__", "int"), field(2, "b", "string")), [1, null], parseJson('{"__proto__":1,"b":null}')],
    [map("string", "int"), [["__proto__", 1]], parseJson('{"__proto__":1}')],
    [map("long", "boolean"), [[2n ** 60n, true]], { "1152921504606846976": true }],
    [map("boolean", "int"), [[false, null]], { false: null }],
    [map("double", "int"), [[0.5, 1]], { "0.5": 1 }],
    [map(list("int"), "int"), [[[1], 2]], [{ key: [1], value: 2 }]],
  ])("a cell and its JSON give each other: case %#", (type, cell, json) => {
    expect(stringifyJson(cellToJsonOf(type)(cell))).toBe(stringifyJson(json));
    expect(toCellOf(type, json)).toEqual(cell);
  });

  test.each(IN_AN_INDEX_TOO)("an index's declared column keeps the spelling: case %#", (type, _, json) => {
    const declared = columnTypeFor(type)!;
    expect(cellToJson(declared, toCell(declared, json)!)).toEqual(json);
  });

  test("what a declared column cannot hold stays undeclared", () => {
    const types = [list("long"), list(list("int", true), true), map("string", "int"), "variant"] as const;
    expect(types.map(columnTypeFor)).toEqual([undefined, undefined, undefined, undefined]);
  });

  test("any float comes back from a spelling of at most nine digits", () => {
    const random = seededRandom(1);
    const floats = new Float32Array(Uint32Array.from({ length: 20_000 }, () => random() * 2 ** 32).buffer);
    const wrong = [...floats].filter((value) => {
      const short = shortestFloat(value);
      return Number.isFinite(value) && (Math.fround(short) !== value || Number(short.toPrecision(9)) !== short);
    });
    expect(wrong).toEqual([]);
    const written = [4.1, 1e-10, 3.14159, 16777216, 1e38];
    expect(written.map((value) => shortestFloat(Math.fround(value)))).toEqual(written);
  });

  test("a variant is refused by name", () => {
    expect(() => cellToJsonOf("variant")("x")).toThrow("type variant");
  });
});

describe("reading JSON", () => {
  test.each<[IcebergType, Json, Cell]>([
    ["long", "-9223372036854775808", -(2n ** 63n)],
    ["int", "12", 12],
    ["decimal(9, 2)", 12.5, 1250n],
    ["decimal(9, 2)", "1e2", 10000n],
    ["double", "-inf", -Infinity],
    ["time", "09:30", 34_200_000_000n],
    ["timestamptz", "1970-01-01 01:00+01", 0n],
    ["timestamp", "1970-01-02", 86_400_000_000n],
    ["uuid", "F79C3E09677C4BBDA4793F349CB785E7", "f79c3e09-677c-4bbd-a479-3f349cb785e7"],
    ["binary", "0xAB", "ab"],
    [map("int", "int"), [[1, 2]], [[1, 2]]],
  ])("it accepts the usual spellings: case %#", (type, json, cell) => {
    expect(toCellOf(type, json)).toEqual(cell);
  });

  test.each<[IcebergType, Json]>([
    ["int", 2 ** 31],
    ["int", 1.5],
    ["int", ""],
    ["int", true],
    ["long", 2n ** 63n],
    ["long", 1e18],
    ["float", 1e39],
    ["double", "1.5x"],
    ["decimal(4, 2)", 100],
    ["decimal(4, 2)", "1.005"],
    ["decimal(38, 20)", 1 / 3],
    ["string", 5],
    ["string", "\ud800"],
    ["boolean", "true"],
    ["date", "2023-02-29"],
    ["date", "2024-03-01T10:00:00Z"],
    ["date", "+5881580-07-12"],
    ["time", "24:00"],
    ["timestamp", "2024-03-01T00:00:00.0000001Z"],
    ["timestamp_ns", "2263-01-01"],
    ["uuid", "f79c3e09"],
    ["binary", "abc"],
    ["fixed[2]", "00"],
    ["unknown", 1],
    [list("int"), "1"],
    [map("int", "int"), [[1]]],
  ])("it refuses a loss or a wrong form: case %#", (type, json) => {
    expect(() => toCellOf(type, json)).toThrow(`it is ${stringifyJson(json)}; `);
  });

  test("a refusal names the row, the path and the value", () => {
    const lines = list(struct(field(3, "price", "decimal(4, 2)", true), field(4, "notes", map("int", "date"))));
    const read = (row: Json) => () =>
      jsonToRowOf([field(1, "id", "long", true), field(2, "lines", lines)])(row, () => "row 3");
    expect(read({})).toThrow('row 3, column "id", is required');
    expect(read({ id: 1, line: [] })).toThrow(
      'row 3 has "line", which is no column of it; the nearest name is "lines"',
    );
    expect(read({ id: 1, lines: [{ price: 1 }, { price: 1.005 }] })).toThrow('column "lines[1].price", is 1.005; ');
    expect(read({ id: 1, lines: [{ price: 1, prize: 2 }] })).toThrow('column "lines[0]", has "prize"');
    expect(read({ id: 1, lines: [{ price: 1, notes: { 7: "x" } }] })).toThrow('"lines[0].notes[7]", is "x"');
    expect(read({ id: 1, lines: [{ price: 1, notes: { 7: null, "07": null } }] })).toThrow("is given twice");
    expect(read([1])).toThrow("row 3 is [1]; it needs an object");
  });

  test("a column that is left out has its write default, and one that is null does not", () => {
    const read = jsonToRowOf([
      { ...field(1, "constructor", "date"), "write-default": "1970-01-02" },
      {
        ...field(2, "m", map("int", struct(field(3, "x", "int")))),
        "write-default": { keys: [1], values: [{ 3: 4 }] },
      },
    ]);
    expect(read({}, String)).toEqual([1, [[1, [4]]]]);
    expect(read({ constructor: null, m: null }, String)).toEqual([null, null]);
  });
});

describe("flat fields", () => {
  const columns = [
    field(1, "a", struct(field(4, "b", "int"), field(5, "c", struct(field(6, "d", list("int")))))),
    field(2, "a.b", "string"),
    field(3, "a.b#4", "string"),
  ];

  test("the shorter path keeps a name that two spell", () => {
    expect(flattenFields(columns).map(({ name }) => name)).toEqual(["a", "a.b#4#4", "a.c", "a.c.d", "a.b", "a.b#4"]);
  });

  test("a row's metadata has its leaves, and no nulls", () => {
    const fields = leafFieldsOf(columns);
    const batch = [
      [[1, [[2]]], null],
      ["x", null],
      [null, "y"],
    ];
    const toMetadata = rowToJsonOf(fields, columnIdsOf(fields), "omit");
    expect([toMetadata(batch, 0), toMetadata(batch, 1)]).toEqual([
      { "a.b#4#4": 1, "a.c.d": [2], "a.b": "x" },
      { "a.b#4": "y" },
    ]);
  });
});
