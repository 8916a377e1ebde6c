import { parquetMetadata } from "hyparquet";
import { describe, expect, it } from "vitest";
import { seededRandom } from "../../../src/base/random.js";
import { systemRuntime } from "../../../src/base/runtime.js";
import { definitionOf } from "../../../src/engine/lakehouse/tables/define.js";
import type { Cell } from "../../../src/tables/cell.js";
import type { DataFile } from "../../../src/tables/manifest.js";
import { loadArrow, loadParquetWasm } from "../../../src/tables/parquet/libraries.js";
import { valuesOf } from "../../../src/tables/partition-tuple.js";
import { boundSpecOf } from "../../../src/tables/table-metadata.js";
import { newTableMetadata } from "../../../src/tables/updates/new-table.js";
import { DataWriter, type DataWriterOptions } from "../../../src/tables/write/data-writer.js";
import { buildManifest } from "../../../src/tables/write/write-manifest.js";

function writerOf(columns: string, partitionBy: string[] = [], properties = {}, options: DataWriterOptions = {}) {
  const definition = definitionOf({ bucket: "b", table: "n.t", columns: [columns], partitionBy, properties });
  const metadata = newTableMetadata(definition, { uuid: crypto.randomUUID(), location: "s3://b/t", nowMs: 0 });
  const stored = new Map<string, Uint8Array>();
  const files = { write: async (path: string, bytes: Uint8Array) => void stored.set(path, bytes) };
  const target = { files, metadata, runtime: systemRuntime };
  return {
    target,
    stored,
    writer: new DataWriter(target, options),
    footerOf: (file: DataFile) => parquetMetadata(new Uint8Array(stored.get(file.file_path)!).buffer),
    rowsOf: (file: DataFile) =>
      loadArrow()
        .tableFromIPC(loadParquetWasm().readParquet(stored.get(file.file_path)!).intoIPCStream())
        .toArray(),
  };
}

const range = (count: number) => Array.from({ length: count }, (_, i) => i);
const hexOf = (bounds: DataFile["lower_bounds"]) =>
  Object.fromEntries(bounds!.map(({ key, value }) => [key, value.toString("hex")]));
function noise(count: number): string[] {
  const random = seededRandom(1);
  return range(count).map(() =>
    range(8)
      .map(() => random().toString(36))
      .join(""),
  );
}

describe("a data file", () => {
  it("has the spec's physical types, and a field id on every field", async () => {
    const { writer, footerOf } = writerOf(
      "u uuid, t time, local timestamp, at timestamptz, f fixed[2], b binary, d decimal(20, 2), m map<string, list<int>>",
    );
    await writer.write(range(8).map(() => [null]));
    const [{ file }] = await writer.finish();
    const elements = footerOf(file).schema.slice(1);
    expect(elements.map((e) => [e.name, e.field_id, e.type, e.type_length, e.logical_type])).toMatchObject([
      ["u", 1, "FIXED_LEN_BYTE_ARRAY", 16, { type: "UUID" }],
      ["t", 2, "INT64", undefined, { type: "TIME", isAdjustedToUTC: false, unit: "MICROS" }],
      ["local", 3, "INT64", undefined, { type: "TIMESTAMP", isAdjustedToUTC: false, unit: "MICROS" }],
      ["at", 4, "INT64", undefined, { type: "TIMESTAMP", isAdjustedToUTC: true, unit: "MICROS" }],
      ["f", 5, "FIXED_LEN_BYTE_ARRAY", 2, undefined],
      ["b", 6, "BYTE_ARRAY", undefined, undefined],
      ["d", 7, "FIXED_LEN_BYTE_ARRAY", 9, { type: "DECIMAL", precision: 20, scale: 2 }],
      ["m", 8, undefined, undefined, { type: "MAP" }],
      ["key_value", undefined, undefined, undefined, undefined],
      ["key", 9, "BYTE_ARRAY", undefined, { type: "STRING" }],
      ["value", 10, undefined, undefined, { type: "LIST" }],
      ["list", undefined, undefined, undefined, undefined],
      ["element", 11, "INT32", undefined, undefined],
    ]);
    expect(new Set(footerOf(file).row_groups[0].columns.map((c) => c.meta_data!.codec))).toEqual(new Set(["ZSTD"]));
  });

  it("has metrics over all its row groups, also within structs", async () => {
    const { writer, footerOf } = writerOf("n int, b binary, u uuid, s struct<x double>", [], {}, { bufferBytes: 1 });
    const uuid = (digit: string) => `${digit.repeat(8)}-0000-0000-0000-00000000000${digit}`;
    await writer.write([
      [5, -3, null],
      [`01${"ff".repeat(40)}`, "00".repeat(40), null],
      [uuid("7"), null, uuid("1")],
      [[NaN], null, [2]],
    ]);
    const [{ file }] = await writer.finish();
    expect(hexOf(file.lower_bounds)).toEqual({
      1: "fdffffff",
      2: "00".repeat(32),
      3: uuid("1").replaceAll("-", ""),
      5: "0000000000000040",
    });
    expect(hexOf(file.upper_bounds)).toMatchObject({ 1: "05000000", 2: "02", 3: uuid("7").replaceAll("-", "") });
    expect(file.null_value_counts).toEqual([1, 2, 3, 5].map((key) => ({ key, value: 1 })));
    expect(file.nan_value_counts).toEqual([{ key: 5, value: 1 }]);
    // Parquet's own bounds would hide the NaN.
    const hasBounds = footerOf(file).row_groups.map(({ columns }) => !!columns[3].meta_data!.statistics);
    expect(hasBounds).toEqual([false, true, true]);
  });

  it("has no upper bound if one row group has none", async () => {
    const { writer } = writerOf("b binary", [], {}, { bufferBytes: 1 });
    await writer.write([["01", "ff".repeat(40)]]);
    expect((await writer.finish())[0].file.upper_bounds).toEqual([]);
  });

  it("has no bounds for UUIDs that Iceberg's Java library would order the other way", async () => {
    const { writer, footerOf } = writerOf("u uuid");
    await writer.write([["7", "8"].map((digit) => `${digit}0000000-0000-4000-8000-000000000000`)]);
    const [{ file }] = await writer.finish();
    expect([file.lower_bounds, file.upper_bounds]).toEqual([[], []]);
    expect(footerOf(file).row_groups[0].columns[0].meta_data!.statistics).toBeUndefined();
  });

  it("follows the table's properties", async () => {
    const { writer, footerOf } = writerOf("a int, b int, c int", [], {
      "write.data.path": "s3://b/elsewhere/",
      "write.parquet.compression-codec": "snappy",
      "write.metadata.metrics.default": "counts",
      "write.metadata.metrics.column.b": "none",
      "write.metadata.metrics.column.c": "full",
    });
    await writer.write([[1], [2], [3]]);
    const [{ file }] = await writer.finish();
    expect(file.file_path).toMatch(/^s3:\/\/b\/elsewhere\/[^/]+\.parquet$/);
    expect(footerOf(file).row_groups[0].columns[0].meta_data!.codec).toBe("SNAPPY");
    expect(file.value_counts!.map(({ key }) => key)).toEqual([1, 3]);
    expect(hexOf(file.lower_bounds)).toEqual({ 3: "03000000" });
  });
});

describe("a data writer", () => {
  it("rolls files at the target size, and keeps the rows in order", async () => {
    const { writer, rowsOf, stored } = writerOf("n int, text string", [], {}, { targetFileBytes: 20_000 });
    await writer.write([range(2000), noise(2000)]);
    const files = (await writer.finish()).map(({ file }) => file);
    expect(files.length).toBeGreaterThan(3);
    for (const file of files.slice(0, -1)) {
      expect(file.file_size_in_bytes).toBeGreaterThanOrEqual(20_000);
      expect(file.file_size_in_bytes).toBeLessThan(40_000);
      expect(file.split_offsets!.length).toBeGreaterThan(1);
      expect(stored.get(file.file_path)).toHaveLength(file.file_size_in_bytes);
    }
    expect(files.flatMap(rowsOf).map(({ n, text }) => [n, text])).toEqual(noise(2000).map((text, n) => [n, text]));
  });

  it("writes files before its end when many partitions outgrow its buffer", async () => {
    const { writer, rowsOf, target } = writerOf("n int, text string", ["truncate(50, n)"], {}, { bufferBytes: 8000 });
    const numbers = range(1000).map((i) => (i * 389) % 1000);
    await writer.write([numbers, noise(1000)]);
    expect(writer.written.reduce((sum, { file }) => sum + file.record_count, 0)).toBeGreaterThan(500);
    const files = (await writer.finish()).map(({ file }) => file);
    for (const file of files) {
      const [first] = valuesOf(boundSpecOf(target.metadata, 0), file.partition);
      expect(new Set(rowsOf(file).map(({ n }) => n - (n % 50)))).toEqual(new Set([first]));
    }
    expect(
      files
        .flatMap(rowsOf)
        .map(({ n }) => n)
        .sort((a, b) => a - b),
    ).toEqual(range(1000));
  });

  it("tells apart partitions that look alike, and finds a source within a struct", async () => {
    const { writer, target } = writerOf("a string, s struct<n int, b string>", ["a", "s.b"]);
    const structs: Cell[] = [[0, "null"], null, [0, "bc"], [0, "c"], [1, null]];
    await writer.write([["null", null, "a", "ab", null], structs]);
    const spec = boundSpecOf(target.metadata, 0);
    const files = (await writer.finish()).map(({ file }) => [...valuesOf(spec, file.partition), file.record_count]);
    // They are written side by side, and may end in any order.
    expect(files.map((file) => JSON.stringify(file)).sort()).toEqual([
      '["a","bc",1]',
      '["ab","c",1]',
      '["null","null",1]',
      "[null,null,2]",
    ]);
  });

  it("gives files that survive the way out of a worker thread", async () => {
    const { writer, target } = writerOf("d decimal(9, 2)", ["d"]);
    await writer.write([[1420n]]);
    const [{ file }] = structuredClone(await writer.finish());
    const entry = { status: 1, snapshot_id: 1n, sequence_number: 1, file_sequence_number: 1, data_file: file } as const;
    expect(buildManifest(target, 0, [entry]).manifest.partitions![0].lower_bound).toEqual(Buffer.of(5, 140));
  });

  it.each<[string, string[], Cell, string]>([
    ["s struct<a int not null>", [], [null], 'column "s" holds optional struct'],
    ["m map<string, int>", [], [[null, 1]], 'column "m" holds optional map'],
    ["f fixed[2]", [], "00", 'column "f" holds optional fixed[2]'],
    ["n int", ["truncate(10, n)"], -(2 ** 31), "gives -2147483650, which is outside the range of int"],
  ])("refuses a value that does not fit %s %s", async (columns, partitionBy, cell, message) => {
    const { writer, stored } = writerOf(columns, partitionBy);
    await expect(writer.write([[cell]])).rejects.toThrow(message);
    expect(stored.size).toBe(0);
  });

  it.each([
    ["1", 'version 1, and Serac writes rows to version 2 only; upgrade it by setting the property "format-version"'],
    ["3", "version 3, and Serac writes rows to version 2 only; write to it with an engine that keeps row lineage"],
  ])("refuses a table of version %s, with the way out", (version, message) => {
    expect(() => writerOf("n int", [], { "format-version": version })).toThrow(message);
  });
});
