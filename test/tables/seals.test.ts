import { describe, expect, it } from "vitest";
import { asBuffer } from "../../src/base/bytes.js";
import { SeracError } from "../../src/base/errors.js";
import { stringifyJson } from "../../src/base/json.js";
import { seededRandom } from "../../src/base/random.js";
import { decodeAvroFile, encodeAvroFile } from "../../src/tables/avro/container.js";
import { FileBuilder } from "../../src/tables/parquet/file-builder.js";
import { writeParquet } from "../../src/tables/parquet/write-parquet.js";
import { sourceOfBytes } from "../../src/tables/scan/parquet/check-file.js";
import { readParquetRows } from "../../src/tables/scan/parquet/read-rows.js";
import { decodeTableMetadata, encodeTableMetadata } from "../../src/tables/table-metadata.js";
import { BuiltTable, field } from "./scan/built-table.js";

const NAME = "00000-019b76da-a800-7425-9ed3-fd9a43ca283e";
const PATH = `s3://lake/t/${NAME}`;
const FIELDS = [field(1, "id", "int"), field(2, "note", "string")];
const CELLS = [
  [1, 2, 3],
  ["a", null, "c"],
];

async function readParquet(path: string, bytes: Uint8Array) {
  const batches = [];
  for await (const batch of readParquetRows(sourceOfBytes(path, bytes), { fields: FIELDS, recordCount: 3 }))
    batches.push(batch.columns);
  return batches;
}

type Format = [
  name: string,
  write: () => Uint8Array | Promise<Uint8Array>,
  read: (path: string, bytes: Uint8Array) => unknown,
];

const FORMATS: Format[] = [
  ["a metadata file", () => encodeTableMetadata(new BuiltTable(FIELDS).metadata, PATH), decodeTableMetadata],
  [
    "an Avro file",
    () => encodeAvroFile('"string"', { metadata: { a: "b" }, records: ["one", "two"] }, seededRandom(1), PATH),
    decodeAvroFile,
  ],
  [
    "an empty Avro file",
    () => encodeAvroFile('"string"', { metadata: { a: "b" }, records: [] }, seededRandom(1), PATH),
    decodeAvroFile,
  ],
  [
    "a Parquet file",
    async () =>
      (
        await writeParquet(
          3,
          FIELDS.map((field, i) => ({ field, values: CELLS[i] })),
          { path: PATH, rowGroupRows: 2 },
        )
      ).bytes,
    readParquet,
  ],
  [
    "a Parquet file that grew by row groups",
    () => {
      const builder = new FileBuilder(FIELDS, "uncompressed");
      for (const [from, to] of [
        [0, 2],
        [2, 3],
      ])
        builder.addRowGroup(CELLS.map((cells) => cells.slice(from, to)));
      return builder.finish(PATH).bytes;
    },
    readParquet,
  ],
];

describe.each(FORMATS)("%s", (_, write, read) => {
  const outcomeOf = async (path: string, bytes: Uint8Array) => {
    try {
      return stringifyJson(await read(path, bytes));
    } catch (error) {
      return error instanceof SeracError && error.message.includes(path) ? "named" : String(error);
    }
  };

  it("is read rightly or named, with a bit of any byte flipped, or cut anywhere", async () => {
    const bytes = new Uint8Array(await write());
    const outcomes = new Set([await outcomeOf(PATH, bytes), "named"]);
    for (let at = 0; at < bytes.length; at++)
      for (const damaged of [bytes.with(at, bytes[at] ^ (1 << (at % 8))), bytes.slice(0, at)])
        outcomes.add(await outcomeOf(PATH, damaged));
    expect([...outcomes]).toEqual([stringifyJson(await read(PATH, bytes)), "named"]);
  });

  it("may move, and be copied under a user's name, but not take another file's place", async () => {
    const bytes = await write();
    for (const path of [`file:///elsewhere/${NAME}`, "s3://lake/t/my-copy"])
      expect(await read(path, bytes)).toEqual(await read(PATH, bytes));
    expect(await outcomeOf(PATH.replace("283e", "283f"), bytes)).toBe("named");
  });
});

it("leaves no seal in a metadata file that another program has parsed and changed", () => {
  const json = JSON.parse(asBuffer(encodeTableMetadata(new BuiltTable(FIELDS).metadata, PATH)).toString());
  const changed = Buffer.from(JSON.stringify({ ...json, location: "s3://moved" }));
  expect(decodeTableMetadata(PATH, changed).location).toBe("s3://moved");
});
