// Other engines' files may have no checksum, so their parsers meet any bytes. They must end, with a value or a refusal.
import { deflateRawSync } from "node:zlib";
import fc from "fast-check";
import { expect, it } from "vitest";
import { decodeAvroFile } from "../../src/tables/avro/container.js";
import { loadAvro } from "../../src/tables/avro/schema.js";
import { SEAL_MAGIC } from "../../src/tables/parquet/seal.js";
import { readParquetRows } from "../../src/tables/scan/parquet/read-rows.js";
import { field, list, parquetOf, struct } from "../tables/scan/built-table.js";
import { mutation, RUNS } from "./mutations.js";

const PATH = "some/file";

async function checkParser(sound: Uint8Array, expected: unknown, parse: (bytes: Uint8Array) => unknown) {
  expect(await parse(sound)).toEqual(expected);
  let refusals = 0;
  const property = fc.asyncProperty(mutation, async (mutate) => {
    try {
      await parse(mutate(sound));
    } catch (error) {
      refusals++;
      expect(error).toMatchObject({ name: "SeracError", message: expect.stringContaining(PATH) });
    }
  });
  await fc.assert(property, RUNS);
  expect(refusals).toBeGreaterThan(RUNS.numRuns / 2);
}

/** A container of one block, made without our writer. */
function avroFile(schema: object, count: number, block: Buffer, codec = "null") {
  const write = (type: string | object, value: unknown) => loadAvro().Type.forSchema(type).toBuffer(value);
  const metadata = { "avro.schema": JSON.stringify(schema), "avro.codec": codec };
  const sync = Buffer.alloc(16, 7);
  const data = codec === "deflate" ? deflateRawSync(block) : block;
  const header = [Buffer.from("Obj\x01"), write({ type: "map", values: "string" }, metadata), sync];
  return Buffer.concat([...header, write("long", count), write("bytes", data), sync]);
}

it("an Avro file", async () => {
  const fields = [
    { name: "sizes", type: { type: "array", items: ["null", "int"] } },
    { name: "bounds", type: { type: "map", values: "double" } },
    { name: "path", type: "string" },
  ];
  const schema = { type: "record", name: "entry", fields };
  const records = Array.from({ length: 20 }, (_, i) => ({ sizes: [i, null], bounds: { low: i }, path: `f${i}` }));
  const type = loadAvro().Type.forSchema(schema);
  const block = Buffer.concat(records.map((record) => type.toBuffer(record)));
  await checkParser(avroFile(schema, records.length, block), records, (bytes) => decodeAvroFile(PATH, bytes).records);
});

it.each([
  [{ type: "array", items: "int" }, "it ends early"],
  [{ type: "map", values: "null" }, "it ends early"],
  [{ type: "array", items: "null" }, "far more values than bytes"],
  [{ type: "array", items: { type: "record", name: "none", fields: [] } }, "far more values than bytes"],
])("an Avro %j that claims 2^50 items is refused", (schema, problem) => {
  const claim = loadAvro()
    .Type.forSchema("long")
    .toBuffer(2 ** 50);
  expect(() => decodeAvroFile(PATH, avroFile(schema, 1, claim, "deflate"))).toThrow(problem);
});

it("a Parquet file", async () => {
  const fields = [
    field(1, "id", "int"),
    field(2, "text", "string"),
    field(3, "deep", list(4, struct(field(5, "x", "float")))),
  ];
  const rows = Array.from({ length: 30 }, (_, i) => [i, i % 3 === 0 ? null : `row ${i % 5}`, [[i], [null]]]);
  const file = Buffer.from((await parquetOf(fields, rows, 20)).bytes);
  file.fill(0, file.indexOf(SEAL_MAGIC), file.indexOf(SEAL_MAGIC) + SEAL_MAGIC.length);
  await checkParser(file, rows, async (bytes) => {
    const read = async ({ offset, length }) => bytes.subarray(offset, offset + length);
    const found: unknown[] = [];
    for await (const { positions, columns } of readParquetRows(
      { path: PATH, sizeBytes: bytes.length, read },
      { fields, recordCount: rows.length },
    ))
      found.push(...positions.map((_, row) => columns.map((cells) => cells[row])));
    return found;
  });
});
