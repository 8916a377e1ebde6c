import { gzipSync } from "node:zlib";
import * as arrow from "apache-arrow";
import { Table, writeParquet } from "parquet-wasm";
import { describe, expect, it } from "vitest";
import type { CheckOptions } from "../../src/ingest/check-rows.js";
import { parseSchema } from "../../src/vectors/fields/schema.js";
import { existingIndex, jsonl, readCsv, readFolder, refusal } from "./read-input.js";

const CSV = "id,day,opened,zip,cost,text\n1,14.03.2017,2017-03-14 09:30,10001,2.5,a\n";
const floats = (...values: number[]) => Float32Array.from(values);
const typesOf = ({ plan }: Awaited<ReturnType<typeof readCsv>>) =>
  Object.fromEntries(plan.schema?.columns.map(({ name, type }) => [name, type]) ?? []);
const listOfFloats = new arrow.List(new arrow.Field("item", new arrow.Float32()));
const strings = (...values: (string | null)[]) => arrow.vectorFromArray(values, new arrow.Utf8());

describe("a new index's schema", () => {
  it("has a CSV file's dates and timestamps, and with --strict every column", async () => {
    const times = { day: "date", opened: "timestamp", text: "string" };
    expect(typesOf(await readCsv(CSV))).toEqual(times);
    expect(typesOf(await readCsv(CSV, { strict: true }))).toEqual({
      ...times,
      id: "long",
      zip: "long",
      cost: "double",
    });
  });

  it("declares the columns of its partitions, in JSON too", async () => {
    const files = { "in.json": JSON.stringify([{ day: "2017-03-14", n: 1, who: "acme", other: 2, text: "a" }]) };
    const partitionBy = [
      { column: "DAY", transform: "month" },
      { column: "n", transform: "bucket[4]" },
    ];
    const input = await readFolder(files, { partitionBy });
    expect(typesOf(input)).toEqual({ day: "date", n: "long", text: "string" });
    expect(input.plan.schema?.partitionBy[0]).toEqual({ column: "day", transform: "month" });
    await expect(readFolder(files, { partitionBy: [{ column: "who", transform: "month" }] })).rejects.toThrow(
      "it does not apply to a string; --column",
    );
  });

  it.each([['{"a":1}', '{"a":"x"}'], ['{"a":{}}'], ['{"a":0.5}', '{"a":9007199254740993}']])(
    "cannot be strict if no type holds %s and the rest",
    async (...lines) => {
      const files = { "in.jsonl": lines.map((line) => line.replace("{", '{"text":"t",')).join("\n") };
      await expect(readFolder(files, { strict: true })).rejects.toThrow('--strict needs a type for column "a"');
    },
  );
});

describe("an index that exists", () => {
  const columns = [
    { name: "zip", type: "string" },
    { name: "day", type: "date" },
    { name: "cost", type: "decimal(5,2)" },
  ];
  const partitionBy = [{ column: "day", transform: "month" }];
  const schema = parseSchema({ columns, partitionBy }, "text");
  const existing = existingIndex({ schema, model: "m", language: "english" });

  it("has cells read by its types, and takes the flags that made it", async () => {
    const { loaded } = await readCsv(CSV, {
      existing,
      partitionBy,
      metric: "cosine",
      columns: [{ name: "zip", type: "string" }],
    });
    expect(loaded[0].metadata).toMatchObject({ zip: "10001", day: "2017-03-14", cost: "2.50" });
  });

  it("keeps as text the digits of a column that it has as text", async () => {
    const table = { columns: [{ field: "zip", type: "string" }] };
    expect((await readCsv(CSV, { existing: existingIndex({ table }) })).loaded[0].metadata?.zip).toBe("10001");
  });

  it("has every row checked against its schema", async () => {
    const files = { "in.jsonl": jsonl({ text: "a", zip: "1" }, { text: "b", zip: 2 }) };
    await expect(readFolder(files, { existing })).rejects.toThrow('line 2, column "zip": the row has 2 in field "zip"');
    const strict = existingIndex({ schema: { ...schema, strict: true } });
    await expect(readCsv(CSV, { existing: strict })).rejects.toThrow(
      'line 2, column "id": the row has field "id", which',
    );
  });

  it.each<[CheckOptions, string]>([
    [{ metric: "dot" }, 'has the metric "cosine", not "dot"; leave out --metric'],
    [{ model: "other" }, "leave out --model"],
    [{ language: "german" }, "leave out --language"],
    [{ strict: true }, "is not strict"],
    [{ columns: [{ name: "zip", type: "long" }] }, 'declares column "zip" as string, not long'],
    [{ partitionBy: [{ column: "day", transform: "year" }] }, 'is partitioned by month of "day", not year of "day"'],
  ])("refuses %j", async (options, message) => {
    await expect(readCsv(CSV, { ...options, existing })).rejects.toMatchObject(refusal(message));
  });
});

describe("vectors", () => {
  const read = (rows: object[], options?: CheckOptions) => readFolder({ "in.jsonl": jsonl(...rows) }, options);

  it("are found by their column's name, also as JSON text in a CSV file", async () => {
    const { plan, loaded } = await readCsv('id,Embedding,note\n1,"[1, 0.5]",two words\n2,"[0,1]",\n');
    expect(plan).toMatchObject({ dimension: 2, textField: "note" });
    expect(loaded).toEqual([
      { key: "1", text: "two words", vector: floats(1, 0.5), metadata: { id: 1 } },
      { key: "2", vector: floats(0, 1), metadata: { id: 2 } },
    ]);
  });

  it("need no text, and tell apart rows that have no key", async () => {
    const { plan, loaded } = await read(
      [
        { v: [1, 0], tag: "a" },
        { v: [0, 1], tag: "a" },
      ],
      { vector: "v" },
    );
    expect([plan.textField, loaded.length]).toEqual([undefined, 2]);
  });

  it("are left alone with --no-vector, or in a column that holds none", async () => {
    expect((await read([{ text: "a", vector: [1] }], { vector: false })).loaded[0].metadata).toEqual({ vector: [1] });
    expect((await read([{ text: "a", vector: "mosquito" }])).plan.dimension).toBeUndefined();
  });

  it("may be missing from a row if the model is known", async () => {
    const rows = [{ text: "a", vector: [1, 0] }, { text: "b" }];
    await expect(read(rows)).rejects.toThrow('line 2, column "vector": the row has no vector');
    expect((await read(rows, { model: "m" })).loaded.map(({ vector }) => vector)).toEqual([floats(1, 0), undefined]);
  });

  it.each<[string, object, CheckOptions?]>([
    ['line 2, column "vector": the vector has 3 dimensions; the index needs 2', { vector: [1, 2, 3] }],
    ['line 2, column "vector": the vector is a zero vector', { vector: [0, 0] }],
    ['line 2, column "vector": "[1,null]" is not a JSON array of numbers', { vector: [1, null] }],
    ["both hold vectors; name one with --vector", { embedding: [1, 2] }],
    ['index "docs" needs 9; give --no-vector', {}, { existing: existingIndex({ dimension: 9, model: "m" }) }],
    ["given by --vector, holds no array of numbers", { tag: "a" }, { vector: "tag" }],
  ])("are refused with: %s", async (message, row, options) => {
    await expect(read([{ vector: [1, 0] }, row], options)).rejects.toMatchObject(refusal(message));
  });
});

describe("Parquet and Arrow", () => {
  const table = new arrow.Table({
    id: arrow.vectorFromArray([9007199254740993n, 2n], new arrow.Int64()),
    day: arrow.vectorFromArray([new Date("2017-03-14"), null], new arrow.DateDay()),
    text: strings("one row", "another"),
    embedding: arrow.vectorFromArray(
      [
        [1, 0.5],
        [0, 0],
      ],
      listOfFloats,
    ),
  });
  const parquet = writeParquet(Table.fromIPCStream(arrow.tableToIPC(table, "stream")));

  it.each([
    ["in.parquet", parquet],
    ["in.parquet.gz", gzipSync(parquet)],
    ["in.arrow", arrow.tableToIPC(table, "file")],
    ["in.arrows.gz", gzipSync(arrow.tableToIPC(table, "stream"))],
  ])("in %s have their types declared, and a bad row named by its number", async (name, content) => {
    const input = await readFolder({ [name]: content }, { metric: "dot" });
    expect(typesOf(input)).toEqual({ id: "long", day: "date", text: "string" });
    expect(input.loaded[0]).toEqual({
      key: "9007199254740993",
      text: "one row",
      vector: floats(1, 0.5),
      metadata: { id: 9007199254740993n, day: "2017-03-14" },
    });
    await expect(readFolder({ [name]: content })).rejects.toThrow(`${name}, row 2, column "embedding"`);
  });

  it("leave undeclared a list that holds a null", async () => {
    const gaps = new arrow.Table({
      text: strings("a"),
      levels: arrow.vectorFromArray([[0.5, null]], new arrow.List(new arrow.Field("item", new arrow.Float64(), true))),
    });
    expect((await readFolder({ "in.arrow": arrow.tableToIPC(gaps) })).loaded[0].metadata).toEqual({
      levels: [0.5, null],
    });
  });

  it("in the shape of Serac's own export give back the rows as they were", async () => {
    const exported = new arrow.Table({
      key: strings("a", "b", "c"),
      vector: arrow.vectorFromArray(
        [
          [1, 0],
          [0, 1],
          [1, 1],
        ],
        listOfFloats,
      ),
      id: arrow.vectorFromArray([7n, null, null], new arrow.Int64()),
      tag: strings("x", null, null),
      note: strings("some words", " ", null),
      body: strings("words that are longer", null, null),
      _extra: strings('{"key":"own","vector":[5]}', '{"id":"seven","tag":null,"body":5}', null),
    });
    const { loaded, plan } = await readFolder({ "out.arrow": arrow.tableToIPC(exported) });
    expect(plan.textField).toBe("note");
    expect(loaded).toEqual([
      {
        key: "a",
        vector: floats(1, 0),
        metadata: { id: 7, tag: "x", note: "some words", body: "words that are longer", key: "own", vector: [5] },
      },
      { key: "b", vector: floats(0, 1), metadata: { id: "seven", tag: null, note: " ", body: 5 } },
      { key: "c", vector: floats(1, 1) },
    ]);
  });
});
