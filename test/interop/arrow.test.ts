import { readdirSync, readFileSync } from "node:fs";
import { join } from "node:path";
import { isDeepStrictEqual } from "node:util";
import { describe, expect, it } from "vitest";
import type { Json, JsonObject } from "../../src/base/json.js";
import { api, PATH } from "../api/v1/fixtures.js";
import { countRefusals, readFile } from "../ingest/columnar/read-input.js";
import { testFolder } from "../support/engines.js";
import { runPython } from "./support/python.js";

const SCRIPT = "arrow_files.py";
const LONG_TEXT = "longer than the twelve bytes of a view";

/** The columns of the script's `typed_table`: the type, the first value and the last. */
const TYPED: [name: string, type: string | undefined, first?: Json, last?: Json][] = [
  ["__proto__", "string", "\ufeffé😀", ""],
  ["large", "string", "a", LONG_TEXT],
  ["view", "string", "a", LONG_TEXT],
  ["flag", "boolean", true, false],
  ["int8", "long", -128, 127],
  ["uint16", "long", 0, 65535],
  ["uint32", "long", 1, 2 ** 32 - 1],
  ["int64", "long", -(2n ** 63n), 2 ** 53 - 1],
  ["uint64", undefined, 1, 2n ** 64n - 1n],
  ["half", "double", 1.5, "-Infinity"],
  ["float", "double", 0.1, 3.4028235e38],
  ["double", "double", "NaN", 5e-324],
  ["dec32", "decimal(5,2)", "-0.05", "999.99"],
  ["dec128", "decimal(38,10)", "-1234567890123456789012345678.0123456789", "1.0000000000"],
  ["dec256", undefined, String(10n ** 49n), "-1"],
  ["date32", "date", "0001-01-01", "9999-12-31"],
  ["date64", "date", "1969-12-31", "2024-02-29"],
  ["seconds", "timestamp", "1969-12-31T23:59:59Z", "9999-12-31T23:59:59Z"],
  ["millis", "timestamp", "1969-12-31T23:59:59.999Z", "2024-03-01T09:30:00.250Z"],
  ["micros", "timestamp", "0001-01-01T00:00:00Z", "2024-03-01T09:30:00.000001Z"],
  ["nanos", "timestamp", "1969-12-31T23:59:59.999999999Z", "2024-03-01T09:30:00.000001Z"],
  ["time32", "string", "00:00:00", "09:30:00.250"],
  ["time64", "string", "00:00:00.000000001", "23:59:59"],
  ["duration", "string", "PT-1.5S", "PT100S"],
  ["uuid", "string", "00000000-0000-0000-0000-000000000001", "ffffffff-ffff-ffff-ffff-ffffffffffff"],
  ["floats", "list<double>", [0.5, "NaN", null], []],
  ["halves", "list<double>", [0.5, 2 ** -24], [-2, 65504]],
  ["grid", undefined, [[1], [], null, [2n ** 62n, 3]], [[]]],
  ["tags", "list<string>", ["a", "b"], ["c"]],
  ["struct", undefined, { "a.b": 0.1, ["__proto__"]: { waits: ["PT60S"] } }, {}],
  ["map", undefined, { constructor: [1], b: [] }, {}],
  ["by_number", undefined, { 7: "x" }, {}],
  ["nothing", undefined],
  ["dictionary", "string", "x", "y"],
];

async function written<Output>(action: string) {
  const folder = testFolder();
  const output = await runPython<Output>(SCRIPT, { action, folder });
  const read = (name: string) => readFile(join(folder, name));
  return { folder, output, names: readdirSync(folder), read };
}

describe("files that pyarrow and DuckDB write", () => {
  it("give every type exactly, in each format and compression", async () => {
    const { names, read } = await written("typed");
    const entriesAt = (at: 2 | 3) => TYPED.flatMap((column) => (column.length > 2 ? [[column[0], column[at]]] : []));
    expect(names).toHaveLength(12);
    for (const name of names) {
      const { columns, rows } = await read(name);
      expect(columns, name).toEqual(TYPED.map(([name, type]) => ({ name, type })));
      expect(rows.map(Object.entries), name).toEqual([entriesAt(2), [], entriesAt(3)]);
    }
  });

  it("give every row, over many pages and in each encoding", async () => {
    const { names, read, output } = await written<JsonObject[]>("long");
    expect(names).toHaveLength(17);
    for (const name of names) {
      const { rows, sizes } = await read(name);
      expect(isDeepStrictEqual(rows, output), name).toBe(true);
      expect(Math.max(...sizes)).toBe(1000);
    }
  });

  it("give the types that only one writer has, or name the column that cannot be kept", async () => {
    const { read } = await written("special");
    const times = ["0001-01-01T00:00:00Z", "9999-12-31T01:02:03.456789Z"];
    for (const name of ["int96.parquet", "int96-hinted.parquet"]) {
      expect((await read(name)).rows, name).toEqual([
        { at: times[0], tags: ["a"], nested: { times, note: "{" } },
        { at: times[1], tags: [], nested: { times: [], note: "b" } },
      ]);
    }
    expect((await read("int96-nanos.parquet")).rows).toEqual([{ at: "1969-12-31T23:59:59.999999999Z" }, {}]);
    expect((await read("duckdb.parquet")).rows).toEqual([
      {
        id: "00000000-0000-4000-8000-000000000001",
        doc: '{"a": 1}',
        kind: "b",
        price: "12.5",
        vector: [1, 2],
        opened: "2024-03-01T08:30:00Z",
        closes: "24:00:00",
        counts: { a: 1 },
      },
    ]);
    expect((await read("layouts.arrow")).rows).toEqual([
      { span: "P1M-2DT0.000000003S", hundreds: "1200" },
      {},
      { span: "PT0S" },
    ]);
    expect((await read("deltas.arrow")).rows).toEqual([{ word: "a" }, { word: "b" }, { word: "c" }]);
    await expect(read("runs.arrow")).rejects.toThrow('column "runs" has the type run-end encoded');
    await expect(read("views.arrow")).rejects.toThrow('column "views" has the type list view');
    await expect(read("interval.parquet")).rejects.toThrow(`column "span" has Parquet's type INTERVAL`);
    await expect(read("wide-deltas.parquet")).rejects.toThrow("DuckDB wrote it with parquet_version V2");
    await expect(read("infinite.parquet")).rejects.toThrow(/row 2, column "until": .* outside the years/);
    await expect(read("binary.parquet")).rejects.toThrow('column "photo" has the type binary');
    await expect(read("binary.arrow")).rejects.toThrow('column "photo" has the type binary');
  });

  it("are read or refused by name once they are damaged", async () => {
    const { folder } = await written("typed");
    for (const name of ["lz4.arrow", "zstd.arrow", "zstd.parquet", "v2.parquet"]) {
      const path = join(folder, name);
      expect(await countRefusals(readFileSync(path), path, 32), name).toBeGreaterThan(4);
    }
  });
});

describe("the bulk routes", () => {
  it("load pyarrow's stream, and get an error through to a client that sends everything first", async () => {
    const { url, get } = await api({ dimension: 384 });
    const request = { action: "load", url: `${url}/v1${PATH}/load`, dimension: 384 };
    expect(await runPython(SCRIPT, { ...request, rows: 1200 })).toEqual({ upserted: 1200, truncated: 0 });
    expect(await runPython(SCRIPT, { ...request, rows: 30_000, badRow: 1501 })).toMatchObject({
      status: 400,
      error: { message: expect.stringMatching(/row 1501, column "key": .*\(1500 rows were stored before it\)/) },
    });
    expect((await get(PATH)).body.rows).toBe(1500);
  });

  it("export a stream that pyarrow validates and DuckDB queries", async () => {
    const types = { id: "long", price: "decimal(9,2)", day: "date", opened: "timestamp", tags: "list<string>" };
    const columns = Object.entries(types).map(([name, type]) => ({ name, type }));
    const { url, post } = await api({ dimension: 2, schema: { columns } });
    const typed = { id: 2n ** 53n + 1n, price: "-1.50", day: "2024-02-29", opened: "1970-01-01T00:00:00.000001Z" };
    const rows = [
      { key: "a", vector: [0.5, 2], metadata: { ...typed, tags: ["é"], Title: "A", title: "a", key: "mine" } },
      { key: "b", vector: [1, 0] },
    ];
    await post(`${PATH}/upsert`, { rows });
    const sql = `select key, vector, id, price::text, day::text, epoch_us(opened), tags, _extra from t order by key`;
    expect(await runPython(SCRIPT, { action: "export", url: `${url}/v1${PATH}/export`, sql })).toEqual({
      types: {
        key: "string",
        vector: "fixed_size_list<item: float>[2]",
        id: "int64",
        price: "decimal128(9, 2)",
        day: "date32[day]",
        opened: "timestamp[us, tz=UTC]",
        tags: "list<element: string not null>",
        Title: "string",
        title: "string",
        _extra: "string",
      },
      duckdb: [
        ["a", [0.5, 2], 2n ** 53n + 1n, "-1.50", "2024-02-29", 1, ["é"], '{"key":"mine"}'],
        ["b", [1, 0], null, null, null, null, null, null],
      ],
    });
  });
});
