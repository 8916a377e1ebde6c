import { join } from "node:path";
import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { CheckOptions } from "../../src/ingest/check-rows.js";
import { findSource } from "../../src/ingest/source.js";
import { testFolder } from "../support/engines.js";
import { type Content, existingIndex, jsonl, readFolder, refusal, utf16 } from "./read-input.js";

const read = (content: Content, options?: CheckOptions) => readFolder({ "in.jsonl": content }, options);

describe("a file as people save it", () => {
  // Longer than one read, so that characters and line ends are cut in two.
  const rows = Array.from({ length: 3000 }, (_, id) => ({ id, text: `Zürich 数据 🌩\u2028${id}` }));
  const plain = jsonl(...rows);

  it.each<[string, Content]>([
    ["a byte order mark on each line", plain.replaceAll("{", "\ufeff{")],
    ["CRLF and Ctrl-Z", `${plain.replaceAll("\n", "\r\n")}\x1a`],
    ["CR", plain.replaceAll("\n", "\r")],
    ["blank lines", `\n${plain.replaceAll("\n", "\n \t\n")}`],
    ["no last newline", plain.trimEnd()],
    ["UTF-16LE", utf16(`\ufeff${plain}`)],
    ["UTF-16BE", utf16(`\ufeff${plain}`).swap16()],
    ["UTF-16LE without a mark", utf16(plain)],
    ["UTF-16BE without a mark", utf16(plain).swap16()],
    ["gzip", gzipSync(plain)],
    ["gzip around UTF-16", gzipSync(utf16(`\ufeff${plain}`))],
    ["an array on one line", JSON.stringify(rows)],
    ["an indented array and CRLF", JSON.stringify(rows, null, 2).replaceAll("\n", "\r\n")],
    ["indented objects in a row", rows.map((row) => JSON.stringify(row, null, 1)).join("\n")],
    ["names in capitals", plain.replaceAll('"id"', '"ID"').replaceAll('"text"', '"Text"')],
  ])("gives the same rows with %s", async (_, content) => {
    const { loaded } = await read(content);
    expect(loaded.map(({ key, text }) => ({ id: Number(key), text }))).toEqual(rows);
  });
});

it("reads any JSON array as the lines that it would make, brackets and escapes in strings included", async () => {
  const text = fc
    .string({ unit: fc.constantFrom(...'{}[]",\\\n é'), minLength: 1 })
    .map((piece) => `a${piece.repeat(900)}`);
  const rows = fc.sample(fc.record({ text, more: fc.jsonValue({ maxDepth: 2 }) }), { seed: 1, numRuns: 200 });
  const [array, lines] = await Promise.all([read(JSON.stringify(rows, null, 1)), read(jsonl(...rows))]);
  expect(array.loaded).toEqual(lines.loaded);
  expect(array.rows).toBe(200);
});

describe("bad input", () => {
  const good = '{"id":1,"text":"a"}\r\n\r\n';

  it.each<[string, Content]>([
    ["line 1: this is not JSON; if it is CSV", '"id";"text"\n1;a'],
    ["line 3, column 17: this is not valid JSON (Unexpected token 'b')", `${good} {"id":2,"text":b}`],
    ["line 3, column 11: this is not valid JSON", '[{"id":1,"text":"a"},\n{"id":2,\n"text":"b}\n]'],
    ["line 2, column 1: expected a comma", '[{"text":"a"}\n{"text":"b"}]'],
    ["line 2, column 1: this is not valid JSON; take out the last comma", '[{"text":"a"},\n]'],
    ["line 2: the array is not closed", '[{"text":"a"},\n{"text":"b"}'],
    ["the object is cut short", '[{"text":"a"},\n{"text":"b"'],
    ['line 1: expected a JSON object, not "1, 2]"', "[1, 2]"],
    ['one row, whose field "data" holds objects', '{\n"status":"ok","data":[{"text":"a"}]}'],
    ["line 1: this object is not closed within 8 MiB", `{"data":[${'{"text":"a"},'.repeat(700_000)}{}]}`],
    ["line 1: this is a Markdown code fence", `\`\`\`json\n${good}`],
    ["line 3: this is a comment", `${good}// the end`],
    ["line 3: expected a JSON object", `${good}42`],
    ["write null for NaN", `${good}{"id":2,"text":"b","n":NaN}`],
    ["take out the last comma", `${good}{"id":2,"text":"b",}`],
    [
      "line 4: the file is neither all UTF-8 nor all Windows-1252",
      Buffer.concat([Buffer.from(`${good}{"text":"café"}\n`), Buffer.from('{"text":"café"}', "latin1")]),
    ],
    ['line 3: key column "id" holds nothing', `${good}{"text":"b"}`],
    ['line 3: text column "text" holds an array', `${good}{"id":2,"text":["b"]}`],
    ["line 3: the metadata holds Infinity", `${good}{"id":2,"text":"b","n":1e999}`],
    ["line 3: the metadata has 1048593 bytes", good + jsonl({ id: 2, text: "b".repeat(2 ** 20 - 1) })],
    ["line 3: the line is longer than 8 MiB", `${good}{"text":"${"b".repeat(9 * 2 ** 20)}"}`],
    ["damaged or cut short", gzipSync(good).subarray(0, -5)],
    ["is not valid UTF-16LE", utf16(`\ufeff${good}`).subarray(0, -1)],
    ["a zip archive or a spreadsheet", "PK\x03\x04"],
    ['column "text" is empty in every row', jsonl({ text: null, state: "Ohio" })],
    ["holds no rows", ""],
    ['found no column of text to embed; the columns are "id", "n"', jsonl({ id: "a", n: 1 })],
  ])("is refused with: %s", async (message, content) => {
    await expect(read(content)).rejects.toMatchObject(refusal(message));
  });

  it("includes a path that does not exist, and a folder with no data file", async () => {
    await expect(findSource(join(testFolder(), "none"))).rejects.toThrow("there is no such file or folder");
    await expect(readFolder({ "a.txt": "" })).rejects.toThrow("holds no file named as CSV");
  });
});

describe("columns", () => {
  it("are by default the one with the most text, and an id", async () => {
    const { loaded } = await read(jsonl({ _id: { $oid: "5f1" }, title: "short", story: "a longer one", gone: null }));
    expect(loaded).toEqual([{ key: "5f1", text: "a longer one", metadata: { _id: { $oid: "5f1" }, title: "short" } }]);
  });

  it("match in another letter case, and the index's spelling is kept", async () => {
    const files = { "1.jsonl": jsonl({ ID: 1, Body: "a" }), "2.jsonl": jsonl({ id: 2, BODY: "b" }) };
    expect(await readFolder(files, { existing: existingIndex({ textField: "body" }) })).toMatchObject({
      plan: { textField: "body" },
      loaded: [
        { key: "1", text: "a" },
        { key: "2", text: "b" },
      ],
    });
  });

  it("that differ by letter case within a row are two columns", async () => {
    const content = jsonl({ id: 1, title: "a", Title: "b" }, { id: 2, Title: "c" });
    const { loaded } = await read(content, { text: "title" });
    expect(loaded).toEqual([{ key: "1", text: "a", metadata: { id: 1, Title: "b" } }]);
    await expect(read(content, { text: "TITLE" })).rejects.toThrow('could be column "title" or "Title"');
  });

  it("must exist, and agree with the index", async () => {
    const content = jsonl({ title: "a", text: "b" });
    await expect(read(content, { key: "constructor" })).rejects.toThrow('the columns are "title", "text"');
    await expect(read(content, { text: "title", existing: existingIndex() })).rejects.toThrow("load into a new index");
  });

  it("keep JSON's values as they are, unless --column converts them", async () => {
    const content = jsonl({ id: 1, text: "a", day: "03/14/2017", zip: 2134, n: "1,250.5" });
    expect(await read(content)).toMatchObject({
      plan: { schema: undefined },
      loaded: [{ metadata: { day: "03/14/2017" } }],
      doubts: [expect.stringContaining('unless --column "day:date" converts them')],
    });
    const columns = [
      { name: "Day", type: "date" },
      { name: "zip", type: "string" },
      { name: "n", type: "double" },
    ] as const;
    expect((await read(content, { columns })).loaded[0].metadata).toEqual({
      id: 1,
      day: "2017-03-14",
      zip: "2134",
      n: 1250.5,
    });
  });

  it("raise a doubt where a filter would miss rows", async () => {
    const { doubts } = await read(
      jsonl({ id: "1", text: "a", n: 1, q: "5", zip: "02134" }, { id: "2", text: "b", n: "n/a", Zip: "x" }),
    );
    expect(doubts).toEqual([
      expect.stringMatching(/"n" has strings among its numbers, first "n\/a" at .*line 2/),
      expect.stringContaining('"q" has its numbers in quotes'),
      expect.stringContaining('"zip" and "Zip" are two fields'),
    ]);
  });
});

describe("keys", () => {
  it("keep all the digits of a 64-bit id", async () => {
    expect((await read('{"id":9007199254740993,"text":"a"}')).loaded[0].key).toBe("9007199254740993");
  });

  it("are derived from a row's content, whatever the order of its fields", async () => {
    const { loaded, repeats } = await read(
      jsonl({ text: "a", x: 1, y: 2 }, { y: 2, x: 1, z: null, text: "a" }, { text: "a", x: 2, y: 2 }),
    );
    // The start of the SHA-256 of ["a",{"x":1,"y":2}]. Stored indexes depend on it.
    expect(loaded.map(({ key }) => key)).toEqual(["76024a7704cefef573fb79ee", expect.any(String)]);
    expect(repeats?.count).toBe(1);
  });

  it("that repeat are read in the natural order of a folder's files, so that the last wins", async () => {
    const { loaded, source } = await readFolder({
      "part-10.NDJSON": jsonl({ id: 1, text: "new" }),
      "part-9.jsonl.gz": gzipSync(jsonl({ id: 1, text: "old" })),
      "sub/more.jsonl": jsonl({ id: 2, text: "deep" }),
      "._part-9.jsonl": "not text",
      "notes.txt": "",
    });
    expect(loaded.map(({ text }) => text)).toEqual(["new", "deep"]);
    expect(source.ignored?.count).toBe(1);
  });
});

it("cuts batches by size as well as by count", async () => {
  const { batches } = await read(jsonl(...[1, 2, 3, 4, 5].map((id) => ({ id, text: "a".repeat(600_000) }))));
  expect(batches.map((batch) => batch.length)).toEqual([2, 2, 1]);
});
