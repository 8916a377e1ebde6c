import { mkdirSync, writeFileSync } from "node:fs";
import { dirname, join } from "node:path";
import { gzipSync } from "node:zlib";
import { describe, expect, it } from "vitest";
import { batchesOf } from "../../src/ingest/batches.js";
import { type CheckOptions, checkRows } from "../../src/ingest/check-rows.js";
import { findSource } from "../../src/ingest/source.js";
import type { TextRow } from "../../src/ingest/to-row.js";
import { testFolder } from "../support/engines.js";

type Content = string | Buffer;

async function readFolder(files: Record<string, Content>, options: CheckOptions = {}) {
  const folder = testFolder();
  for (const [name, content] of Object.entries(files)) {
    mkdirSync(dirname(join(folder, name)), { recursive: true });
    writeFileSync(join(folder, name), content);
  }
  const input = await checkRows(await findSource(folder), options);
  const batches: TextRow[][] = [];
  for await (const { rows } of batchesOf(input)) batches.push(rows);
  return { ...input, batches, loaded: batches.flat() };
}

const read = (content: Content, options?: CheckOptions) => readFolder({ "in.jsonl": content }, options);
const jsonl = (...rows: object[]) => rows.map((row) => `${JSON.stringify(row)}\n`).join("");
const utf16 = (text: string) => Buffer.from(text, "utf16le");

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
    ["names in capitals", plain.replaceAll('"id"', '"ID"').replaceAll('"text"', '"Text"')],
  ])("gives the same rows with %s", async (_, content) => {
    const { loaded } = await read(content);
    expect(loaded.map(({ key, text }) => ({ id: Number(key), text }))).toEqual(rows);
  });
});

describe("bad input", () => {
  const good = '{"id":1,"text":"a"}\r\n\r\n';

  it.each<[string, Content]>([
    ["line 1: this is a JSON array", '[\n{"text":"a"}\n]'],
    ["line 1: this is a JSON array", `[${'{"text":"a"},'.repeat(700_000)}{}]`],
    ["line 1: this JSON is spread over several lines", '{\n  "text": "a"\n}'],
    ["line 1: this looks like CSV", '"id";"text"\n1;a'],
    ["line 1: this looks like TSV", "id\ttext\n1\ta"],
    ["line 1: this is a Markdown code fence", `\`\`\`json\n${good}`],
    ["line 3: this is a comment", `${good}// the end`],
    ["line 3: expected a JSON object", `${good}42`],
    ["write null for NaN", `${good}{"id":2,"text":"b","n":NaN}`],
    ["take out the last comma", `${good}{"id":2,"text":"b",}`],
    ["line 3: the text is not UTF-8", Buffer.from(`${good}{"id":2,"text":"café"}`, "latin1")],
    ['line 3: key column "id" holds nothing', `${good}{"text":"b"}`],
    ['line 3: text column "text" holds an array', `${good}{"id":2,"text":["b"]}`],
    ["line 3: the metadata holds Infinity", `${good}{"id":2,"text":"b","n":1e999}`],
    ["line 3: the metadata has 1048593 bytes", good + jsonl({ id: 2, text: "b".repeat(2 ** 20 - 1) })],
    ["line 3: the line is longer than 8 MiB", `${good}{"text":"${"b".repeat(9 * 2 ** 20)}"}`],
    ["damaged or cut short", gzipSync(good).subarray(0, -5)],
    ["begins as UTF-16", utf16(`\ufeff${good}`).subarray(0, -1)],
    ["is a Parquet file", "PAR1\x15\x04"],
    ["holds no rows", ""],
    ['found no column of text to embed; the columns are "id", "n"', jsonl({ id: "a", n: 1 })],
  ])("is refused with: %s", async (message, content) => {
    await expect(read(content)).rejects.toMatchObject({ code: "invalid", message: expect.stringContaining(message) });
  });

  it("includes a path that does not exist, and a folder with no JSONL", async () => {
    await expect(findSource(join(testFolder(), "none"))).rejects.toThrow("there is no such file or folder");
    await expect(readFolder({ "a.csv": "" })).rejects.toThrow("holds no *.jsonl");
  });
});

describe("columns", () => {
  it("are by default the one with the most text, and an id", async () => {
    const { loaded } = await read(jsonl({ _id: { $oid: "5f1" }, title: "short", story: "a longer one", gone: null }));
    expect(loaded).toEqual([{ key: "5f1", text: "a longer one", metadata: { _id: { $oid: "5f1" }, title: "short" } }]);
  });

  it("match in another letter case, and the index's spelling is kept", async () => {
    const files = { "1.jsonl": jsonl({ ID: 1, Body: "a" }), "2.jsonl": jsonl({ id: 2, BODY: "b" }) };
    expect(await readFolder(files, { indexTextField: "body" })).toMatchObject({
      textField: "body",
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
    await expect(read(content, { text: "title", indexTextField: "text" })).rejects.toThrow("load into a new index");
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
