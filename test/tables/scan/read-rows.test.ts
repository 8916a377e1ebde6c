import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { SeracError } from "../../../src/base/errors.js";
import { seededRandom } from "../../../src/base/random.js";
import type { ByteRange } from "../../../src/storage/store.js";
import type { Cell } from "../../../src/tables/cell.js";
import { writeParquet } from "../../../src/tables/parquet/write-parquet.js";
import type { RowBatch } from "../../../src/tables/pinned-table.js";
import { decodeHybrid } from "../../../src/tables/scan/parquet/hybrid.js";
import { mappingByName } from "../../../src/tables/scan/parquet/name-mapping.js";
import { readParquetRows, type RowRequest } from "../../../src/tables/scan/parquet/read-rows.js";
import type { IcebergType } from "../../../src/tables/schema.js";
import { field, list, parquetOf, struct } from "./built-table.js";

const ID = field(1, "id", "int");
const TEXT = field(2, "text", "string");

async function read(bytes: Uint8Array, request: RowRequest, sizeBytes = bytes.length) {
  const [ranges, batches]: [ByteRange[], RowBatch[]] = [[], []];
  const readRange = async (range: ByteRange): Promise<Uint8Array> => {
    ranges.push(range);
    return bytes.subarray(range.offset, range.offset + range.length);
  };
  for await (const batch of readParquetRows({ path: "f", sizeBytes, read: readRange }, request)) batches.push(batch);
  const rows = batches.flatMap(({ positions, columns }) =>
    positions.map((_, row) => columns.map((cells) => cells[row])),
  );
  return { ranges, batches, rows };
}

function cellsOf(type: IcebergType): fc.Arbitrary<Cell> {
  const some = (item: fc.Arbitrary<Cell>): fc.Arbitrary<Cell> => fc.array(item, { maxLength: 3 });
  const present = (): fc.Arbitrary<Cell> => {
    if (typeof type === "string") return type === "float" ? fc.float() : fc.string();
    if (type.type === "struct") return fc.tuple(...type.fields.map((one) => cellsOf(one.type)));
    return some(type.type === "list" ? cellsOf(type.element) : fc.tuple(fc.string(), cellsOf(type.value)));
  };
  return fc.option(present(), { freq: 4 });
}

describe("the rows of a Parquet file", () => {
  it("keep every null and empty list at every depth, whichever rows are skipped", async () => {
    const value = struct(
      field(4, "v", list(5, "float")),
      field(6, "deep", list(7, list(8, struct(field(9, "s", "string"))))),
    );
    const fields = [
      field(1, "m", { type: "map", "key-id": 2, key: "string", "value-id": 3, value, "value-required": false }),
    ];
    const marked = fc.array(fc.tuple(cellsOf(fields[0]!.type), fc.boolean()), { minLength: 1, maxLength: 12 });
    const property = fc.asyncProperty(marked, async (cells) => {
      const { bytes } = await parquetOf(
        fields,
        cells.map(([cell]) => [cell]),
        5,
      );
      const skip = cells.flatMap(([, isSkipped], position) => (isSkipped ? position : []));
      expect((await read(bytes, { fields, skip })).rows).toEqual(
        cells.flatMap(([cell, isSkipped]) => (isSkipped ? [] : [[cell]])),
      );
    });
    await fc.assert(property, { seed: 3, numRuns: 40 });
  });

  it("are found by name when ids are ignored, after the constants", async () => {
    const { bytes } = await parquetOf(
      [ID, TEXT, field(3, "a.b", struct(field(4, "__proto__", "int")))],
      [[1, "x", [2]]],
    );
    const fields = [
      field(1, "a.b", struct(field(2, "__proto__", "long"))),
      field(3, "id", "int"),
      field(4, "text", "string"),
    ];
    const request = {
      fields,
      nameMapping: mappingByName(fields),
      ignoreFieldIds: true,
      constants: new Map([[4, "given"]]),
    };
    expect((await read(bytes, request)).rows).toEqual([[[2n], 1, "given"]]);
    const upper = [field(1, "TEXT", "string")];
    const byUpper = { fields: upper, nameMapping: mappingByName(upper), ignoreFieldIds: true };
    expect((await read(bytes, byUpper)).rows).toEqual([[null]]);
    expect((await read(bytes, { ...byUpper, ignoreCase: true })).rows).toEqual([["x"]]);
  });

  it.each<[IcebergType, IcebergType, Cell]>([
    ["long", "int", 1n],
    ["double", "float", 1],
    ["int", "string", 1],
    ["decimal(9, 2)", "decimal(9, 1)", 1n],
    ["decimal(9, 2)", "int", 1n],
    ["time", "timestamp", 1n],
    [list(2, "int"), "int", [1]],
    ["int", struct(field(2, "x", "int")), 1],
  ])("are refused if a stored %j is asked for as %j", async (stored, type, cell) => {
    const { bytes } = await parquetOf([field(1, "c", stored)], [[cell]]);
    const refusal = { code: "unsupported", message: expect.stringMatching(/"f" stores the .* "c" as/) };
    await expect(read(bytes, { fields: [field(1, "c", type)] })).rejects.toMatchObject(refusal);
  });

  it("come in one request from a small file, and in few requests and bounded batches from a large one", async () => {
    expect((await read((await parquetOf([ID], [[1]])).bytes, { fields: [ID] })).ranges).toHaveLength(1);
    const [count, dimensions, random] = [3000, 384, seededRandom(1)];
    const vectors = Array.from({ length: count }, () =>
      Array.from({ length: dimensions }, () => Math.fround(random())),
    );
    const vector = field(2, "v", list(3, "float"));
    const columns = [
      { field: ID, values: vectors.map((_, id) => id) },
      { field: vector, values: vectors },
    ];
    const { bytes } = await writeParquet(count, columns, { rowGroupRows: 1000 });

    let turns = 0;
    const timer = setInterval(() => turns++, 0);
    const whole = await read(bytes, { fields: [vector] }).finally(() => clearInterval(timer));
    expect(whole.rows.every(([cell], row) => vectors[row]!.every((x, i) => Array.isArray(cell) && cell[i] === x))).toBe(
      true,
    );
    expect([whole.rows.length, whole.ranges.length]).toEqual([count, 2]);
    expect(Math.max(...whole.batches.map(({ positions }) => positions.length))).toBeLessThan(1000);
    expect(turns).toBeGreaterThan(0);

    const { ranges } = await read(bytes, { fields: [ID] });
    expect(ranges.reduce((sum, { length }) => sum + length, 0)).toBeLessThan(bytes.length / 10);
    await expect(read(bytes.subarray(0, -1), { fields: [ID] }, bytes.length)).rejects.toThrow("is shorter than");
    await expect(read(bytes, { fields: [ID] }, bytes.length - 1)).rejects.toThrow("is longer than");
  });
});

describe("a damaged Parquet file", () => {
  const fields = [ID, TEXT, field(3, "v", list(4, "float"))];
  const written = parquetOf(fields, [
    [1, "a", [1, 2]],
    [2, null, []],
    [3, "a", null],
  ]);

  it("is corrupt wherever it is cut, and with other rows than its table records", async () => {
    const { bytes } = await written;
    for (let length = 0; length < bytes.length; length += 7) {
      const reading = read(bytes.subarray(0, length), { fields, recordCount: 3 }, bytes.length);
      await expect(reading).rejects.toMatchObject({ code: "corrupt", objectKey: "f" });
    }
    await expect(read(bytes, { fields, recordCount: 4 })).rejects.toThrow("has 3 rows; its table records 4");
  });

  it("is not one whose recorded size alone is wrong", async () => {
    const { bytes } = await written;
    expect((await read(bytes, { fields, recordCount: 3 }, bytes.length + 9)).rows).toHaveLength(3);
    await expect(read(bytes, { fields, recordCount: 4 }, bytes.length + 9)).rejects.toThrow("is shorter than");
  });

  it("gives all its rows or an error that names it, whichever byte is changed", async () => {
    const { bytes } = await written;
    const pruning = {
      fields,
      filter: {
        kind: "or",
        operands: [
          { kind: "null", fieldId: 2 },
          { kind: "and", operands: [] },
        ],
      },
    } as const;
    const outcomes = new Set<unknown>();
    for (let at = 0; at < bytes.length; at++) {
      for (const flip of [0x01, 0xff]) {
        const reading = read(bytes.with(at, bytes[at]! ^ flip), { fields, recordCount: 3, pruning });
        const named = (error: unknown): unknown =>
          error instanceof SeracError && error.message.includes('"f"') ? error.code : error;
        outcomes.add(await reading.then(({ rows }) => rows.length, named));
      }
    }
    expect(outcomes).toEqual(new Set([3, "corrupt", "unsupported"]));
  });
});

describe("Parquet's runs", () => {
  it("are decoded at every width", () => {
    for (let width = 1; width <= 32; width++) {
      const values = [0, 1, 2 ** width - 1, 2 ** (width - 1), 0, 2 ** width - 1, 1, 0];
      const packed = values.reduceRight((bits, value) => (bits << BigInt(width)) | BigInt(value), 0n);
      const bytes = Array.from({ length: width }, (_, i) => Number((packed >> BigInt(8 * i)) & 255n));
      const output = new Uint32Array(10);
      // A repeated run that claims two billion values.
      decodeHybrid(Buffer.from([3, ...bytes, 0xfe, 0xff, 0xff, 0xff, 0x0f, 1, 0, 0, 0]), width, output);
      expect([...output]).toEqual([...values, 1, 1]);
    }
  });
});
