import fc from "fast-check";
import { parquetMetadata } from "hyparquet";
import { describe, expect, it } from "vitest";
import { asBuffer } from "../../../src/base/bytes.js";
import type { ByteRange } from "../../../src/storage/store.js";
import { describeLayout, locateVectorPages } from "../../../src/tables/parquet/layout.js";
import { decodeColumn, decodeRowGroup } from "../../../src/tables/parquet/read-column.js";
import { type CellValue, type Column, writeParquet } from "../../../src/tables/parquet/write-parquet.js";
import type { PrimitiveValue } from "../../../src/tables/primitive-value.js";
import type { IcebergType, PrimitiveType } from "../../../src/tables/schema.js";
import { KEY, VECTOR } from "../test-table.js";

const cut = (bytes: Uint8Array, { offset, length }: ByteRange): Uint8Array => bytes.subarray(offset, offset + length);

function readBack(bytes: Uint8Array, fieldId: number): Promise<unknown[]> {
  const { footer, chunks } = describeLayout(bytes);
  const parts = (chunks.get(fieldId) ?? []).map((range) => cut(bytes, range));
  return decodeColumn(cut(bytes, footer), fieldId, parts);
}

const listOf = (element: IcebergType, required = true): IcebergType => ({
  type: "list",
  "element-id": 1000,
  element,
  "element-required": required,
});

function column(type: IcebergType, values: readonly CellValue[], id = 5, name = "c"): Column {
  return { field: { id, name, required: false, type }, values };
}

function vectors(
  rows: number,
  dimension: number,
): { field: typeof VECTOR; values: { dimension: number; floats: Float32Array } } {
  // Starts inside its buffer, as a view of WASM memory does.
  const floats = new Float32Array(rows * dimension + 3).map((_, i) => i).subarray(3);
  return { field: VECTOR, values: { dimension, floats } };
}

function storedFloats(bytes: Uint8Array, rows: number, dimension: number): Buffer {
  const pages = locateVectorPages(bytes, VECTOR.id, dimension);
  return Buffer.concat(
    pages.map(({ firstRow, offset }, i) =>
      cut(bytes, { offset, length: ((pages[i + 1]?.firstRow ?? rows) - firstRow) * dimension * 4 }),
    ),
  );
}

const text = fc.oneof(fc.string({ unit: "binary" }), fc.constantFrom("", "\uFEFF", "\uFEFFa", "\0"));
const long = fc.bigInt({ min: -(2n ** 63n), max: 2n ** 63n - 1n });
const decimal = (precision: number): [PrimitiveType, fc.Arbitrary<bigint>] => {
  const highest = 10n ** BigInt(precision) - 1n;
  return [`decimal(${precision}, 1)`, fc.bigInt({ min: -highest, max: highest })];
};
const PRIMITIVES: [PrimitiveType, fc.Arbitrary<PrimitiveValue>][] = [
  ["string", text],
  ["double", fc.oneof(fc.double(), fc.constantFrom(0, -0, NaN, Infinity))],
  ["float", fc.float()],
  ["boolean", fc.boolean()],
  ["int", fc.integer()],
  ["date", fc.integer()],
  ["long", long],
  ["timestamptz", long],
  ...[1, 9, 10, 18, 19, 38].map(decimal),
];
const CELLS = PRIMITIVES.flatMap(([type, value]): [string, IcebergType, fc.Arbitrary<CellValue>][] => [
  [type, type, value],
  [`list of ${type}`, listOf(type), fc.array(value, { maxLength: 3 })],
  [`list of optional ${type}`, listOf(type, false), fc.array(fc.option(value), { maxLength: 3 })],
]);

describe("a Parquet column", () => {
  it.each(CELLS)("gives back any %s and null exactly, from its own bytes", async (_, type, cell) => {
    const cells = fc.array(fc.option(cell, { freq: 3 }), { minLength: 1, maxLength: 40, size: "max" });
    const property = fc.asyncProperty(cells, async (values) => {
      const { bytes } = await writeParquet(values.length, [vectors(values.length, 2), column(type, values)]);
      expect(await readBack(bytes, 5)).toEqual(values);
    });
    await fc.assert(property, { seed: 2, numRuns: 20, examples: [[[null]], [[null, null]]] });
  });

  it("survives many pages, and more distinct values than a dictionary holds", async () => {
    const rows = Array.from({ length: 70_000 }, (_, i) => i);
    const columns = [
      column(
        "string",
        rows.map((i) => (i % 7 ? `a value that is long enough, number ${i}` : null)),
        5,
        "a",
      ),
      column(
        "double",
        rows.map((i) => (i % 1000) + 0.5),
        6,
        "b",
      ),
      column(
        "long",
        rows.map((i) => BigInt(i) - 2n ** 40n),
        7,
        "c",
      ),
      column(
        "boolean",
        rows.map((i) => (i % 5 ? i % 3 === 0 : null)),
        8,
        "d",
      ),
      column(
        listOf("string"),
        rows.map((i) => (i % 4 ? Array<string>(i % 3).fill(`t${i}`) : null)),
        9,
        "e",
      ),
    ];
    const { bytes } = await writeParquet(rows.length, columns);
    for (const { field, values } of columns) expect(await readBack(bytes, field.id)).toEqual(values);
  });

  it("is found by field id among 300 others, whatever their names", async () => {
    const odd = ["__proto__", "a.b", "a", "A", "c.list.element", "constructor", "\uFEFFbom", "名前", "with space"];
    const names = [...odd, ...Array.from({ length: 291 }, (_, i) => `c${i}`)];
    const columns = names.map((name, i) => column("string", [name, null], 10 + i, name));
    const { bytes } = await writeParquet(2, [column(listOf("string"), [["x"], []]), ...columns]);
    for (const { field, values } of columns.slice(0, 12)) expect(await readBack(bytes, field.id)).toEqual(values);
    expect(await readBack(bytes, 5)).toEqual([["x"], []]);
  });

  it("is all null in a file that lacks it", async () => {
    const { bytes } = await writeParquet(2, [vectors(2, 1)]);
    expect(await readBack(bytes, 99)).toEqual([null, null]);
  });

  it("is reported as corrupt when its bytes are short, missing or garbled", async () => {
    const { bytes } = await writeParquet(1, [{ field: KEY, values: ["a"] }]);
    const layout = describeLayout(bytes);
    const [footer, chunk] = [cut(bytes, layout.footer), cut(bytes, layout.chunks.get(1)![0]!)];
    const damage = { code: "corrupt", message: expect.stringContaining("data/f") };
    for (const chunks of [[], [chunk.subarray(1)], [new Uint8Array(chunk.length)]]) {
      await expect(decodeColumn(footer, 1, chunks, "data/f")).rejects.toMatchObject(damage);
    }
    await expect(decodeColumn(footer.subarray(1), 1, [chunk], "data/f")).rejects.toMatchObject(damage);
  });
});

describe("the vector column", () => {
  it.each([
    [1, 1],
    [1, 4096],
    [1_100_000, 1],
    [50_000, 7],
    [1500, 784],
    [300, 4096],
    [600, 1023],
  ])("keeps each of %i rows of dimension %i where its page says", async (rows, dimension) => {
    const { field, values } = vectors(rows, dimension);
    const { bytes } = await writeParquet(rows, [{ field, values }]);
    const { byteLength } = values.floats;
    expect(storedFloats(bytes, rows, dimension).equals(asBuffer(values.floats))).toBe(true);
    expect(bytes.length).toBeLessThan(byteLength * (dimension < 100 ? 1.04 : 1.003) + 1500);
  });

  it("decodes across row groups too", async () => {
    const rows = 1_100_000;
    const { bytes } = await writeParquet(rows, [vectors(rows, 1)]);
    expect(describeLayout(bytes).chunks.get(VECTOR.id)).toHaveLength(2);
    const decoded = (await readBack(bytes, VECTOR.id)) as number[][];
    expect(decoded).toHaveLength(rows);
    expect(decoded.findIndex(([value], row) => value !== row + 3)).toBe(-1);
  });

  it("is not located under another dimension, id or type", async () => {
    const { bytes } = await writeParquet(2, [{ field: KEY, values: ["a", "b"] }, vectors(2, 4)]);
    expect(() => locateVectorPages(bytes, VECTOR.id, 3)).toThrow("its dimension is not 3");
    expect(() => locateVectorPages(bytes, 77, 4)).toThrow("no column with field id 77");
    expect(() => locateVectorPages(bytes, KEY.id, 4)).toThrow("not stored as plain, uncompressed floats");
  });
});

describe("row groups", () => {
  it.each([
    [10, 1, 3],
    [10, 5, 3],
    [10, 11, 3],
    [40_000, 17_000, 2],
    [1000, 300, 784],
  ])("cut %i rows every %i, and are read one by one", async (rows, rowGroupRows, dimension) => {
    const cells = Array.from({ length: rows }, (_, row) => (row % 3 ? BigInt(row) : null));
    const vector = vectors(rows, dimension);
    const { bytes } = await writeParquet(rows, [vector, column("decimal(20, 2)", cells)], { rowGroupRows });
    const layout = describeLayout(bytes);
    const [footer, chunks] = [cut(bytes, layout.footer), layout.chunks.get(5)!];
    expect(chunks).toHaveLength(Math.ceil(rows / rowGroupRows));
    for (const [group, range] of chunks.entries()) {
      const expected = cells.slice(group * rowGroupRows, (group + 1) * rowGroupRows);
      expect(await decodeRowGroup(footer, 5, group, cut(bytes, range))).toEqual(expected);
      expect(await decodeRowGroup(footer, 99, group, new Uint8Array())).toEqual(expected.map(() => null));
    }
    expect(await readBack(bytes, 5)).toEqual(cells);
    expect(storedFloats(bytes, rows, dimension).equals(asBuffer(vector.values.floats))).toBe(true);
    await expect(decodeRowGroup(footer, 5, chunks.length, bytes)).rejects.toThrow(`has no group ${chunks.length}`);
  });

  it.each([0, 2.5, NaN, 1])("of %d rows are refused for 40,000 rows", async (rowGroupRows) => {
    await expect(writeParquet(40_000, [vectors(40_000, 1)], { rowGroupRows })).rejects.toThrow("from 2 up");
  });
});

describe("writeParquet", () => {
  it.each<[PrimitiveType, object]>([
    ["int", { type: "INT32" }],
    ["date", { type: "INT32", logical_type: { type: "DATE" } }],
    ["timestamptz", { type: "INT64", logical_type: { type: "TIMESTAMP", unit: "MICROS", isAdjustedToUTC: true } }],
    ["decimal(2, 0)", { type: "INT32" }],
    ["decimal(9, 2)", { type: "INT32", logical_type: { type: "DECIMAL", precision: 9, scale: 2 } }],
    ["decimal(10, 0)", { type: "INT64" }],
    ["decimal(18, 18)", { type: "INT64" }],
    ["decimal(19, 0)", { type: "FIXED_LEN_BYTE_ARRAY", type_length: 9 }],
    ["decimal(38, 10)", { type: "FIXED_LEN_BYTE_ARRAY", type_length: 16 }],
  ])("stores %s as the spec says", async (type, stored) => {
    const { bytes } = await writeParquet(1, [column(type, [null])]);
    expect(parquetMetadata(bytes).schema[1]).toMatchObject(stored);
  });

  it("gives every column and element its id, and compresses only primitives", async () => {
    const { bytes } = await writeParquet(1, [{ field: KEY, values: ["k".repeat(5000)] }, vectors(1, 4)]);
    const { schema, row_groups } = parquetMetadata(bytes);
    expect(schema.slice(1).map(({ name, field_id }) => [name, field_id])).toEqual([
      ["key", 1],
      ["vector", 2],
      ["list", undefined],
      ["element", 3],
    ]);
    const [key, vector] = row_groups[0]!.columns.map((chunk) => chunk.meta_data!);
    expect(key).toMatchObject({ codec: "SNAPPY", encodings: expect.arrayContaining(["RLE_DICTIONARY"]) });
    expect(String(key!.statistics!.max_value)).toMatch(/^k{1,99}l$/);
    expect(vector).toMatchObject({ codec: "UNCOMPRESSED", encodings: ["PLAIN", "RLE"] });
  });

  it("returns the same transferable bytes and plain metrics for the same input", async () => {
    const columns = [{ field: KEY, values: ["b", "a"] }, vectors(2, 3), column("long", [4, null])];
    const file = await writeParquet(2, columns);
    expect(await writeParquet(2, columns)).toEqual(file);
    expect(file.bytes.buffer.byteLength).toBe(file.bytes.length);
    expect(structuredClone(file.metrics)).toEqual(file.metrics);
    expect(file.metrics).toMatchObject({
      recordCount: 2,
      fileSizeBytes: file.bytes.length,
      columns: [
        { fieldId: 1, lowerBound: Uint8Array.of(97), upperBound: Uint8Array.of(98) },
        { fieldId: 5, valueCount: 2, nullCount: 1 },
      ],
    });
  });

  it.each<[string, number, Column]>([
    ["needs a row", 0, column("string", [])],
    ["has 1 values for 2 rows", 2, column("string", ["a"])],
    ["row 1 is null", 2, { field: KEY, values: ["a", null] }],
    ['row 0 is string "1"', 1, column("double", ["1"])],
    ["well-formed Unicode", 1, column("string", ["\uD83E"])],
    ['row 0 is number "1.5"', 1, column("long", [1.5])],
    ["row 0 is bigint", 1, column("long", [2n ** 63n])],
    ['row 0 is number "2147483648"', 1, column("int", [2 ** 31])],
    ['row 0 is number "0.5"', 1, column("date", [0.5])],
    ['row 0 is bigint "-1000"', 1, column("decimal(3, 1)", [-1000n])],
    ['row 0 is number "1"', 1, column("decimal(3, 1)", [1])],
    ["with P from 1 to 38", 1, column("decimal(39, 1)", [1n])],
    ["and S from 0 to P", 1, column(listOf("decimal(2, 3)"), [[1n]])],
    ["row 0 is list", 1, column(listOf("string"), [[1]])],
    ["has 4 floats; 2 rows of 4 need 8", 2, vectors(1, 4)],
    ["must be a required list of float", 1, { ...vectors(1, 4), field: KEY }],
  ])("refuses what it could not give back: %s", async (message, rows, bad) => {
    const refusal = { code: "invalid", message: expect.stringContaining(message) };
    await expect(writeParquet(rows, [bad])).rejects.toMatchObject(refusal);
  });
});
