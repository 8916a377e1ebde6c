import { describe, expect, it } from "vitest";
import { readDeletionVector } from "../../../src/tables/delta/deletion-vector.js";
import { readSnapshot } from "../../../src/tables/delta/log-replay.js";
import { pinDelta } from "../../../src/tables/delta/pin-delta.js";
import { parseTextValue } from "../../../src/tables/delta/text-values.js";
import type { PinnedTable } from "../../../src/tables/pinned-table.js";
import type { PrimitiveValue } from "../../../src/tables/primitive-value.js";
import { fieldIdsOf, type PrimitiveType } from "../../../src/tables/schema.js";
import { add, column, metaData, protocol, writtenLog } from "./written-log.js";

async function pin(...actions: object[]): Promise<PinnedTable> {
  const table = await writtenLog([protocol("columnMapping"), ...actions]);
  return pinDelta(table, await readSnapshot(table));
}

const struct = (...fields: object[]): object => ({ type: "struct", fields });
const mapped = (id: number, name: string): object => ({
  "delta.columnMapping.id": id,
  "delta.columnMapping.physicalName": name,
});
const BY_NAME = { configuration: { "delta.columnMapping.mode": "name" } };

describe("a schema", () => {
  it("keeps its field ids through new columns, column mapping and renames, and never reuses one", async () => {
    const plain = await pin(metaData([column("a", "long"), column("s", struct(column("a", "long")))]));
    const [a, s, inner] = fieldIdsOf(plain.fields);
    // Links store these ids, so they may not change between releases either.
    expect(a).toBe(783661270);
    const fields = [
      column("a", "string", mapped(4, "col-new")),
      column("t", struct(column("b", "long", mapped(3, "a"))), mapped(2, "s")),
      column("renamed", "long", mapped(1, "a")),
    ];
    const ids = fieldIdsOf((await pin(metaData(fields, BY_NAME))).fields);
    expect(ids.slice(1)).toEqual([s, inner, a]);
    expect(new Set(ids).size).toBe(4);
  });

  it.each<[object, string, string]>([
    [
      metaData([column("s", struct(column("x", "interval day")))]),
      "unsupported",
      'column "s.x" of the type "interval day"',
    ],
    [
      metaData([column("a", "string", { "delta.typeChanges": [{ fromType: "long", toType: "string" }] })]),
      "unsupported",
      'from "long" to "string"',
    ],
    [
      metaData([
        column("a", "decimal(6,3)", { "delta.typeChanges": [{ fromType: "decimal(6,2)", toType: "decimal(6,3)" }] }),
      ]),
      "unsupported",
      "changed the type",
    ],
    [metaData([], { format: { provider: "orc" } }), "unsupported", 'format "orc"'],
    [metaData([], { configuration: { "delta.columnMapping.mode": "position" } }), "unsupported", 'by "position"'],
    [metaData([column("a", "long")], BY_NAME), "corrupt", "no physical name"],
    [metaData([], { partitionColumns: ["day"] }), "corrupt", 'partition column "day"'],
    [metaData([], { schemaString: "{" }), "corrupt", "is malformed"],
  ])("is refused with what cannot be read (%#)", async (action, code, message) => {
    await expect(pin(action)).rejects.toMatchObject({ code, message: expect.stringContaining(message) });
  });
});

it.each<[PrimitiveType, string, PrimitiveValue | undefined]>([
  ["int", "2147483648", undefined],
  ["long", "-9223372036854775808", -(2n ** 63n)],
  ["float", "0.1", Math.fround(0.1)],
  ["double", "-Infinity", -Infinity],
  ["double", "0x10", undefined],
  ["decimal(5, 2)", "1E+2", 10000n],
  ["decimal(5, 2)", "0.001", undefined],
  ["timestamptz", "1970-01-01 00:00:01.5", 1_500_000n],
  ["timestamptz", "1970-01-01T01:00:00+01:00", 0n],
  ["binary", "\u0001é", "01c3a9"],
  ["binary", "\\u0000\\u00FF", "00ff"],
])("reads the %s partition value %j", (type, text, value) => {
  expect(parseTextValue(type, text)).toBe(value);
});

describe("planning", () => {
  it.each<[string, string, string, PrimitiveValue, PrimitiveValue]>([
    ["long", "9007199254740993", "9007199254740993", 9007199254740993n, 9007199254740992n],
    ["timestamp", '"1970-01-01T00:00:00.000Z"', '"1970-01-01T00:00:00.001Z"', 1999n, 3000n],
    ["string", '"a"', '"cut"', "cut short", "d"],
    ["string", '"a"', '"cut\\ufffd"', "cut😀", "d"],
    ["decimal(20,3)", "1.2345678901234566e+16", "1.2345678901234566e+16", 12345678901234567891n, 12345679000000000000n],
    ["double", "0.1", "0.1", Math.fround(0.1), 0.11],
    ["date", '"1970-01-02"', '"1970-01-03"', 2, 0],
  ])("allows for how the bounds of a %s are rounded", async (type, min, max, within, without) => {
    const stats = `{"numRecords":2,"minValues":{"c":${min}},"maxValues":{"c":${max}},"nullCount":{"c":0}}`;
    const table = await pin(
      metaData([column("x", type, mapped(1, "c"))], BY_NAME),
      add("f", { stats }),
      add("g", { stats: "{" }),
    );
    const fieldId = table.fields[0].id;
    const countOf = async (value: PrimitiveValue): Promise<number> =>
      (await table.plan({ kind: "in", fieldId, values: [value] })).tasks.length;
    expect([await countOf(within), await countOf(without)]).toEqual([2, 1]);
    expect((await table.plan({ kind: "null", fieldId })).tasks).toMatchObject([{ recordCount: undefined }]);
  });

  it("goes by partition values, of which an empty one is null and a wrong one is named", async () => {
    const schema = metaData([column("Day", "date")], { partitionColumns: ["day"] });
    const at = (path: string, day: string | null): object => add(path, { partitionValues: { day } });
    const table = await pin(schema, at("c", null), at("b", ""), at("a", "2020-01-01"));
    const filter = { kind: "null", fieldId: table.fields[0].id } as const;
    expect((await table.plan(filter)).tasks.map(({ path }) => path.at(-1))).toEqual(["b", "c"]);
    await expect((await pin(schema, at("a", "soon"))).plan(filter)).rejects.toThrow(
      '"soon" in column "Day", which is no date',
    );
  });
});

it("finds a deletion vector's file as the protocol's example does, and refuses a damaged or unknown one", async () => {
  const table = await writtenLog();
  const read = (storageType: string, pathOrInlineDv: string): Promise<unknown> =>
    readDeletionVector(table, "f", { storageType, pathOrInlineDv, offset: 1, sizeInBytes: 40, cardinality: 6 });
  const objectKey = `${table.folder}/ab/deletion_vector_d2c639aa-8816-431a-aaf6-d3fe2512ff61.bin`;
  await expect(read("u", "ab^-aqEH.-t@S}K{vb[*k^")).rejects.toMatchObject({ code: "corrupt", objectKey });
  await expect(read("i", "0000000000")).rejects.toThrow("wrong magic number");
  await expect(read("i", "~")).rejects.toThrow("not in Z85");
  await expect(read("x", "")).rejects.toMatchObject({ code: "unsupported" });
});
