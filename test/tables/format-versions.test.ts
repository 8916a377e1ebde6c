import { crc32, gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { type JsonObject, parseJson, stringifyJson } from "../../src/base/json.js";
import { MemoryStore } from "../../src/storage/memory-store.js";
import { AVRO_CODECS } from "../../src/tables/avro/codecs.js";
import { encodeAvroFile } from "../../src/tables/avro/container.js";
import { recordOf, requiredField } from "../../src/tables/avro/schema.js";
import { storeFiles } from "../../src/tables/files/store-files.js";
import { deserializeBound, type PrimitiveValue, serializeBound } from "../../src/tables/primitive-value.js";
import { pinIceberg } from "../../src/tables/scan/pin-iceberg.js";
import type { PrimitiveType } from "../../src/tables/schema.js";
import {
  boundSpecOf,
  decodeTableMetadata,
  encodeTableMetadata,
  parseTableMetadata,
  type TableMetadata,
} from "../../src/tables/table-metadata.js";
import { field, parquetOf, rowsOf } from "./scan/built-table.js";

const LOCATION = "memory://store/t";
const SNAPSHOT_ID = 2n ** 63n - 1n;
const [ID, PART] = [field(1, "id", "int"), field(2, "part", "long")];
/** No more than the first version of the spec required. */
const OLDEST: JsonObject = {
  "format-version": 1,
  location: LOCATION,
  "last-updated-ms": 5,
  "last-column-id": 2,
  schema: parseJson(stringifyJson({ type: "struct", fields: [ID, PART] })),
  "partition-spec": [{ name: "part", transform: "identity", "source-id": 2 }],
  "current-snapshot-id": SNAPSHOT_ID,
  snapshots: [{ "snapshot-id": SNAPSHOT_ID, "timestamp-ms": 5, manifests: [`${LOCATION}/m.avro`] }],
};

const rewritten = (metadata: TableMetadata): unknown =>
  parseJson(Buffer.from(encodeTableMetadata(metadata)).toString());
const asVersion = (version: number, more: JsonObject): JsonObject => ({
  ...Object(rewritten(parseTableMetadata("m", OLDEST))),
  "format-version": version,
  "table-uuid": "u",
  "last-sequence-number": 0,
  snapshots: [],
  "current-snapshot-id": -1,
  refs: {},
  ...more,
});

describe("metadata as DuckDB's COPY writes it", () => {
  it("takes the last sequence number, which it lacks, from its snapshots", () => {
    const snapshots = [{ "snapshot-id": 1, "sequence-number": 3, "timestamp-ms": 5, "manifest-list": "l.avro" }];
    const json = asVersion(2, { snapshots, "sort-orders": [] });
    delete json["last-sequence-number"];
    expect(parseTableMetadata("m", json)["last-sequence-number"]).toBe(3);
  });
});

describe("metadata of version 1", () => {
  it("gains what later versions require, also from gzip, and is written back with what version 1 requires", () => {
    const metadata = decodeTableMetadata("m", gzipSync(stringifyJson(OLDEST)));
    expect(metadata).toMatchObject({
      "last-partition-id": 1000,
      "partition-specs": [{ "spec-id": 0, fields: [{ "field-id": 1000 }] }],
      refs: { main: { "snapshot-id": SNAPSHOT_ID, type: "branch" } },
      snapshots: [{ "sequence-number": 0 }],
    });
    expect(rewritten(metadata)).toMatchObject(OLDEST);
    expect(rewritten(metadata)).not.toHaveProperty("last-sequence-number");
    expect(decodeTableMetadata("m", encodeTableMetadata(metadata))).toEqual(metadata);
  });

  it("leads to its rows without a manifest list, counts or sequence numbers", async () => {
    const files = storeFiles(new MemoryStore());
    const { bytes } = await parquetOf([ID], [[7]]);
    await files.write(`${LOCATION}/d.parquet`, bytes);
    const dataFile = recordOf("r2", [
      requiredField(100, "file_path", "string"),
      requiredField(101, "file_format", "string"),
      requiredField(102, "partition", recordOf("r102", [requiredField(1000, "part", "long")])),
      requiredField(103, "record_count", "long"),
      requiredField(104, "file_size_in_bytes", "long"),
      requiredField(105, "block_size_in_bytes", "long"),
    ]);
    const schema = recordOf("e", [
      requiredField(0, "status", "int"),
      requiredField(1, "snapshot_id", "long"),
      requiredField(2, "data_file", dataFile),
    ]);
    const entryOf = (status: number, name: string): object => ({
      status,
      snapshot_id: 3n,
      data_file: {
        file_path: `${LOCATION}/${name}`,
        file_format: "PARQUET",
        partition: { p1000: 2n ** 60n + 1n },
        record_count: 1,
        file_size_in_bytes: bytes.length,
        block_size_in_bytes: 0,
      },
    });
    const records = [entryOf(0, "d.parquet"), entryOf(2, "removed.parquet")];
    await files.write(
      `${LOCATION}/m.avro`,
      encodeAvroFile(JSON.stringify(schema), { metadata: {}, records }, () => 0),
    );
    const table = pinIceberg({ files, metadataLocation: "m", metadata: parseTableMetadata("m", OLDEST) });
    expect(await rowsOf(table)).toEqual([[7, 2n ** 60n + 1n]]);
    expect(table).toMatchObject({ tableId: LOCATION, snapshotId: "9223372036854775807" });
  });
});

describe("metadata", () => {
  it("keeps a ref of any name, and fields that it does not know", () => {
    const refs = parseJson('{"__proto__": {"snapshot-id": 1, "type": "tag"}}');
    const metadata = parseTableMetadata("m", asVersion(2, { refs, novel: [1], properties: null }));
    expect(Object.keys(metadata.refs)).toEqual(["__proto__"]);
    expect(stringifyJson(rewritten(metadata))).toContain(stringifyJson(refs));
    expect(rewritten(metadata)).toMatchObject({ novel: [1], properties: {} });
  });

  it("may have spaces around a type's parameters", () => {
    const fields = ["decimal( 9 ,2 )", "fixed[ 3 ]"].map((type, id) => ({ id, name: `c${id}`, required: true, type }));
    expect(parseTableMetadata("m", asVersion(2, { schemas: [{ type: "struct", fields }] })).schemas).toMatchObject([
      { fields },
    ]);
  });

  it("keeps a partition field of several sources as it was written", () => {
    const fields = [{ name: "z", transform: "bucket[4]", "field-id": 1000, "source-ids": [1, 2] }];
    const specs = [{ "spec-id": 0, fields }];
    const metadata = parseTableMetadata("m", asVersion(3, { "partition-specs": specs }));
    expect(boundSpecOf(metadata, 0).sourceTypes).toEqual(["unknown"]);
    expect(rewritten(metadata)).toHaveProperty("partition-specs", specs);
  });

  it.each<[JsonObject, string, string]>([
    [{ "format-version": 4 }, "unsupported", "format version 4"],
    [
      { schemas: [{ type: "struct", fields: [{ id: 1, name: "i", required: true, type: "interval" }] }] },
      "unsupported",
      '"interval"',
    ],
    [{ "current-schema-id": 9 }, "corrupt", "lacks its current schema"],
    [{ "current-snapshot-id": 9 }, "corrupt", "lacks its current snapshot"],
    [{ refs: { x: { type: "tag" } } }, "corrupt", "refs.x.snapshot-id"],
  ])("with %j is %s", (more, code, words) => {
    const refusal = expect.objectContaining({ code, message: expect.stringContaining(words) });
    expect(() => parseTableMetadata("m", asVersion(2, more))).toThrow(refusal);
  });
});

describe("a bound", () => {
  it.each<[PrimitiveType, PrimitiveValue, string]>([
    ["boolean", true, "01"],
    ["float", -0, "00000080"],
    ["long", -2n, "feffffffffffffff"],
    ["timestamp_ns", 1n, "0100000000000000"],
    ["decimal(9, 2)", -129n, "ff7f"],
    ["decimal(9, 2)", 128n, "0080"],
    ["string", "\ufeffa", "efbbbf61"],
    ["uuid", "f79c3e09-677c-4bbd-a479-3f349cb785e7", "f79c3e09677c4bbda4793f349cb785e7"],
  ])("of the type %s holds %s as %s", (type, value, hex) => {
    expect(Buffer.from(serializeBound(type, value)).toString("hex")).toBe(hex);
    expect(deserializeBound(type, Buffer.from(hex, "hex"))).toBe(value);
  });

  it.each<[PrimitiveType, string, PrimitiveValue | undefined]>([
    ["long", "feffffff", -2n],
    ["double", "0000c03f", 1.5],
    ["timestamp", "01000000", 86_400_000_000n],
    ["int", "0100", undefined],
    ["string", "61c3", undefined],
  ])("of the type %s that was written narrower, or cut short, as %s is %s", (type, hex, value) => {
    expect(deserializeBound(type, Buffer.from(hex, "hex"))).toBe(value);
  });
});

describe("an Avro block", () => {
  it("in Snappy is checked against its checksum", () => {
    const block = Buffer.from([6, 4, 97, 98, 1, 2, 0, 0, 0, 0]);
    expect(() => AVRO_CODECS.get("snappy")!(block)).toThrow("checksum");
    block.writeUInt32BE(crc32("ababab"), 6);
    expect(String(AVRO_CODECS.get("snappy")!(block))).toBe("ababab");
  });
});
