import { join } from "node:path";
import { Readable } from "node:stream";
import { parquetMetadata } from "hyparquet";
import { describe, expect, it } from "vitest";
import { readArrow } from "../../../src/ingest/columnar/arrow-input.js";
import { readMessages } from "../../../src/ingest/columnar/ipc-messages.js";
import { registerCodecs } from "../../../src/ingest/columnar/ipc-codecs.js";
import { float32ToJson } from "../../../src/ingest/columnar/values.js";
import { loadArrow, loadParquetWasm } from "../../../src/tables/parquet/libraries.js";
import { testFolder } from "../../support/engines.js";
import { collect, countRefusals, readBytes, readFile } from "./read-input.js";

const arrow = loadArrow();
const floatList = new arrow.List(new arrow.Field("item", new arrow.Float32(), true));

function sample(count: number) {
  const rows = Array.from({ length: count }, (_, i) => ({
    id: 2n ** 60n + BigInt(i),
    ...(i % 3 > 0 && { note: `note ${i % 7}` }),
    floats: [i, 0.5].slice(i % 3),
  }));
  const column = (name: keyof (typeof rows)[number]) => rows.map((row) => row[name] ?? null);
  const table = new arrow.Table({
    id: arrow.vectorFromArray(column("id"), new arrow.Int64()),
    note: arrow.vectorFromArray(column("note"), new arrow.Dictionary(new arrow.Utf8(), new arrow.Int8())),
    floats: arrow.vectorFromArray(column("floats"), floatList),
  });
  return { rows, stream: arrow.tableToIPC(table, "stream"), file: arrow.tableToIPC(table, "file") };
}

const CODECS = ["UNCOMPRESSED", "SNAPPY", "GZIP", "BROTLI", "LZ4", "LZ4_RAW", "ZSTD"] as const;

function toParquet(stream: Uint8Array, codec: (typeof CODECS)[number]) {
  const { Compression, Table, writeParquet, WriterPropertiesBuilder } = loadParquetWasm();
  const properties = new WriterPropertiesBuilder().setCompression(Compression[codec]).setDataPageSizeLimit(500);
  return writeParquet(Table.fromIPCStream(stream), properties.build());
}

const parquetPath = () => join(testFolder(), "input.parquet");

describe("reading Arrow", () => {
  it("cuts a large batch of a stream or a file into small ones", async () => {
    const { rows, stream, file } = sample(2500);
    const columns = [
      { name: "id", type: "long" },
      { name: "note", type: "string" },
      { name: "floats", type: "list<double>" },
    ];
    for (const bytes of [stream, file])
      expect(await readBytes(bytes)).toEqual({ columns, rows, sizes: [1000, 1000, 500] });
  });

  it("takes its bytes in pieces of any size", async () => {
    const { rows, file } = sample(20);
    const pieces = Array.from(file, (byte) => Uint8Array.of(byte));
    expect((await collect(readArrow(Readable.from(pieces), "x"))).rows).toEqual(rows);
  });

  it("reads a file with a bare schema and its dictionary last, as Polars writes it", async () => {
    const { rows, stream, file } = sample(3);
    const messages: Uint8Array[] = [];
    for await (const { metadata, body } of readMessages(Readable.from([stream]), "x", Infinity, () => true)) {
      const start = metadata.byteOffset - stream.byteOffset;
      messages.push(stream.subarray(start - 8, start + metadata.length + body.length));
    }
    const [schema, dictionary, batch] = messages;
    const end = file.subarray(8 + dictionary.length + batch.length);
    const bytes = Buffer.concat([file.subarray(0, 8), schema.subarray(8), batch, dictionary, end]);
    expect((await readBytes(bytes)).rows).toEqual(rows);
  });

  it("weighs a batch by what a dictionary's values stand for", async () => {
    const text = arrow.vectorFromArray(Array<string>(20).fill("x".repeat(2 ** 20)));
    expect((await readBytes(arrow.tableToIPC(new arrow.Table({ text })))).sizes).toEqual([4, 4, 4, 4, 4]);
  });

  it("keeps a vector column apart, unless a vector has a gap", async () => {
    const table = new arrow.Table({ v: arrow.vectorFromArray([[1, 2], null, [3, null]], floatList) });
    const { value } = await readArrow(Readable.from([arrow.tableToIPC(table)]), "x", { vectorColumn: "v" }).next();
    expect(value).toMatchObject({
      rows: [{}, {}, { v: [3, null] }],
      vectors: [Float32Array.of(1, 2), undefined, undefined],
    });
  });

  it("refuses an input that is cut short anywhere", async () => {
    const { stream, file } = sample(3);
    for (const bytes of [stream, file]) {
      for (let length = 8; length < bytes.length; length += 4) {
        await expect(readBytes(bytes.subarray(0, length))).rejects.toThrow("input.arrow is damaged or cut short");
      }
    }
  });

  it("says what else an input is", async () => {
    const { stream } = sample(3);
    await expect(readBytes(new Uint8Array())).rejects.toThrow("is empty");
    await expect(readBytes(Buffer.from('{"rows": []}'))).rejects.toThrow("is not an Arrow IPC stream");
    await expect(readBytes(Buffer.from("FEA1...."))).rejects.toThrow("Feather version 1");
    await expect(readBytes(toParquet(stream, "SNAPPY"))).rejects.toThrow("is Parquet");
    await expect(readBytes(Buffer.concat([stream, stream]))).rejects.toThrow("goes on after its end");
  });

  it("refuses a batch past the limit", async () => {
    const batches = readArrow(Readable.from([sample(500).stream]), "x", { maxBatchBytes: 1000 });
    await expect(collect(batches)).rejects.toThrow("the limit is 1000, so write fewer rows in each");
  });

  it("names the row and column of text that is not UTF-8", async () => {
    const bytes = Buffer.from(
      arrow.tableToIPC(new arrow.Table({ a: arrow.vectorFromArray(["ok", "bad"], new arrow.Utf8()) })),
    );
    bytes[bytes.indexOf("okbad") + 3] = 0xff;
    await expect(readBytes(bytes)).rejects.toThrow('input.arrow, row 2, column "a": its text is not valid UTF-8');
  });

  it("passes on the failure of its source", async () => {
    const failure = new Error("disk on fire");
    const source = new Readable({ read: () => source.destroy(failure) });
    await expect(collect(readArrow(source, "x"))).rejects.toBe(failure);
  });

  it("never loops over a huge length, wherever in a stream or a file it stands", async () => {
    const { stream, file } = sample(3);
    const views = new arrow.Table({ a: arrow.vectorFromArray(["more than twelve bytes"], new arrow.Utf8View()) });
    for (const bytes of [stream, file, arrow.tableToIPC(views)]) {
      for (let at = 8; at < bytes.length; at += 4) {
        const changed = Buffer.from(bytes);
        changed.set([0xff, 0xff, 0xff, 0x7f].slice(0, bytes.length - at), at);
        await readBytes(changed).catch((error: unknown) => expect(error).toMatchObject({ code: "invalid" }));
      }
    }
  });

  it("reads or refuses damaged input, and fails in no other way", async () => {
    expect(await countRefusals(sample(10).stream, "input.arrow", 1000)).toBeGreaterThan(300);
  });
});

describe("reading Parquet", () => {
  it.each(CODECS)("gives every row of a file compressed as %s", async (codec) => {
    const { rows, stream } = sample(2500);
    expect(await readBytes(toParquet(stream, codec), parquetPath())).toMatchObject({ rows, sizes: [1000, 1000, 500] });
  });

  it("gives the columns of a file without rows", async () => {
    const table = new arrow.Table(new arrow.Schema([new arrow.Field("a", new arrow.Bool(), true)]));
    const stream = arrow.tableToIPC(table);
    const expected = { columns: [{ name: "a", type: "boolean" }], rows: [], sizes: [0] };
    expect(await readBytes(toParquet(stream, "SNAPPY"), parquetPath())).toEqual(expected);
    expect(await readBytes(stream)).toEqual(expected);
  });

  it("says that a file is missing, of another kind, or cut short", async () => {
    const path = parquetPath();
    await expect(readFile(path)).rejects.toThrow("there is no such file");
    await expect(readBytes(Buffer.from("a,b\n"), path)).rejects.toThrow("is not a Parquet file");
    await expect(readBytes(toParquet(sample(9).stream, "ZSTD").subarray(0, -1), path)).rejects.toThrow("has no footer");
  });

  it("refuses a row group that cannot be held", async () => {
    const bytes = toParquet(arrow.tableToIPC(new arrow.Table({ a: arrow.vectorFromArray([true]) })), "UNCOMPRESSED");
    const { row_groups: groups, metadata_length: length } = parquetMetadata(Uint8Array.from(bytes).buffer);
    // Thrift's form of the chunk's two sizes. The second becomes 4 GiB.
    const size = `\x16${String.fromCharCode(2 * Number(groups[0].columns[0].meta_data!.total_compressed_size))}`;
    const text = Buffer.from(bytes).toString("latin1");
    const changed = Buffer.from(text.replace(size + size, `${size}\x16\x80\x80\x80\x80\x20`), "latin1");
    changed.writeUInt32LE(length + 4, changed.length - 8);
    await expect(readBytes(changed, parquetPath())).rejects.toThrow(/a row group of 4294967296 bytes; .* fewer rows/);
  });

  it.each(["UNCOMPRESSED", "LZ4", "ZSTD"] as const)("reads or refuses a damaged %s file", async (codec) => {
    expect(await countRefusals(toParquet(sample(200).stream, codec), parquetPath(), 100)).toBeGreaterThan(20);
  });
});

describe("a compressed Arrow buffer", () => {
  const lz4 = [0x04, 0x22, 0x4d, 0x18, 0x60, 0x40, 0x82, 7, 0, 0, 0, 0x1f, 0x61, 1, 0, 5, 0x10, 0x62, 0, 0, 0, 0];

  function decode(codec: "LZ4_FRAME" | "ZSTD", claimed: number, frame: number[]) {
    registerCodecs();
    const stored = Buffer.from([...Buffer.from(BigInt64Array.of(BigInt(claimed)).buffer), ...frame]);
    return String(arrow.compressionRegistry.get(arrow.CompressionType[codec])!.decode!(stored.subarray(8)));
  }

  it("must hold exactly the length that it claims", () => {
    expect(decode("LZ4_FRAME", 26, lz4)).toBe(`${"a".repeat(25)}b`);
    expect(() => decode("LZ4_FRAME", 2 ** 40, lz4)).toThrow("holds 26 bytes, not the");
    expect(() => decode("LZ4_FRAME", 10, lz4)).toThrow("more than the 10 bytes");
    expect(() => decode("ZSTD", 2 ** 30, [0x28, 0xb5, 0x2f, 0xfd, 0, 20 << 3, 1, 0, 0])).toThrow("asks for a window");
  });
});

describe("a float32", () => {
  it("becomes the shortest decimal that stands for it", () => {
    const decimals = [0.1, -2.5, 16777216, 1.0000001, 0.33333334, 1e-45, 1e10, 3.4028235e38];
    expect(decimals.map((value) => float32ToJson(Math.fround(value)))).toEqual(decimals);
  });
});
