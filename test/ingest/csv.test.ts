import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import type { CheckOptions } from "../../src/ingest/check-rows.js";
import { type Content, readCsv, refusal, utf16 } from "./read-input.js";

const quoted = (cell: string) => `"${cell.replaceAll('"', '""')}"`;

describe("a CSV file as people save it", () => {
  // Longer than one read, so that characters, quotes and line ends are cut in two.
  const rows = Array.from({ length: 2500 }, (_, id) => ({
    key: String(id),
    text: `Café “Zürich”, €${id}; a|b\t"c"`,
    metadata: { id, state: "New York", zip: "02134" },
  }));
  const table = [
    ["id", "state", "zip", "text"],
    ...rows.map(({ key, text }) => [key, "New York", "02134", quoted(text)]),
  ];
  const written = (separator = ",", end = "\n") => table.map((cells) => cells.join(separator) + end).join("");
  const plain = written();
  const western = Buffer.from(plain.replaceAll("“", "\x93").replaceAll("”", "\x94").replaceAll("€", "\x80"), "latin1");

  it.each<[string, Content]>([
    ["commas", plain],
    ["semicolons", written(";")],
    ["tabs", written("\t")],
    ["pipes", written("|")],
    ["a space after each comma", written(", ")],
    ["a line that names the separator", `sep=^\r\n${written("^")}`],
    ["a byte order mark", `\ufeff${plain}`],
    ["UTF-16", utf16(`\ufeff${written("\t", "\r\n")}`)],
    ["Windows-1252", western],
    ["gzip", gzipSync(plain)],
    ["CR", written(",", "\r")],
    ["CRLF and Ctrl-Z", `${written(",", "\r\n")}\x1a`],
    ["a title", `Storm report, March\n\n${plain}`],
    ["a title that could be a column's name", `Content\n${plain}`],
    ["a title in a padded row", `Storm report,,,\n,,,\n${plain}`],
    ["details of the export", `Exported;2024-04-22\nBy;Ops\n${written(";")}`],
    ["names of groups above the header", `Where,Where,Where,What\n${plain}`],
    ["empty rows", `\n${written(",", "\n,,,\n \n")}`],
    ["a separator after each row", written(",", ",\n")],
    ["a separator after each row but the header", written(",", ",\n").replace(",\n", "\n")],
    ["the header again, as in joined files", `${plain}\ufeffid,state,zip,text\n`],
    ["a row of totals", `${plain}Total,,,\n`],
    ["spaces and capitals in the header", plain.replace("id,state,zip,text", "id ,state ,zip , TEXT")],
  ])("gives the same rows with %s", async (_, content) => {
    expect((await readCsv(content)).loaded).toEqual(rows);
  });
});

it("gives back any text that was quoted, and counts its lines", async () => {
  const text = fc.string({ unit: fc.constantFrom(...'",;\t|\r\n é数🌩') }).map((piece) => `${piece.repeat(40)}a`);
  const texts = fc.sample(text, { seed: 2, numRuns: 1500 });
  const content = `id,text\r\n${texts.map((cell, id) => `${id},${quoted(cell)}\r\n`).join("")}`;
  expect((await readCsv(content)).loaded.map((row) => row.text)).toEqual(texts);
  const line = content.split(/\r\n|\r|\n/).length;
  await expect(readCsv(`${content}1,a,b`)).rejects.toThrow(`line ${line}, column 3: the row has 3 cells`);
});

it("names blank and repeated columns, and takes any name", async () => {
  const { loaded } = await readCsv(",note,note,note_2,__proto__,Note,text\n0,a,b,c,d,e,f\n");
  expect(Object.entries(loaded[0].metadata!)).toEqual([
    ["column_1", 0],
    ["note", "a"],
    ["note_3", "b"],
    ["note_2", "c"],
    ["__proto__", "d"],
    ["Note", "e"],
  ]);
});

it("keeps a quote within a cell, and the spaces around a value, with a warning", async () => {
  const { loaded, doubts } = await readCsv('id\tsource\ttext\n1\t Radar\t5" of rain\n2\tRadar\t"Stop" sign down\n');
  expect(loaded.map(({ text, metadata }) => [metadata?.source, text])).toEqual([
    [" Radar", '5" of rain'],
    ["Radar", '"Stop" sign down'],
  ]);
  expect(doubts).toEqual([
    expect.stringContaining("line 3, column 3: the cell goes on after its quotes"),
    expect.stringContaining('column "source" has spaces around a value'),
  ]);
});

it("reads a file of one column of text, commas and all", async () => {
  expect((await readCsv("text\nred, green\nup, down\n")).loaded.map(({ text }) => text)).toEqual([
    "red, green",
    "up, down",
  ]);
});

it("says what it guessed", async () => {
  const { doubts } = await readCsv(Buffer.from("Report\nid,text\n1,café\n", "latin1"));
  expect(doubts).toEqual([expect.stringContaining("read as Windows-1252"), expect.stringContaining("line 2 is taken")]);
});

describe("a file that could be read in two ways", () => {
  it.each<[string, Content, CheckOptions, string[]]>([
    ["give --separator comma or --separator semicolon", "a,b;c\nx,y;long one\n", { separator: ";" }, ["long one"]],
    [
      "may be a title or the only column; give --header-line",
      "review\na, b\nc, d\n",
      { separator: "" },
      ["a, b", "c, d"],
    ],
    ["may be a title or the only column; give --header-line", "Notes\nwho,what\na,bb\n", { headerLine: 2 }, ["bb"]],
    ["line 1: this looks like a row, not a header; give --header-line 0", "1,a\n2,b\n", { headerLine: 0 }, ["a", "b"]],
    ['line 3, column "n": the row has 2 cells', "id,text,n\n1,a,5\n2,b\n", { shortRows: true }, ["a", "b"]],
    ["line 2, column 2: a quote opens a cell", 'id\ttext\n1\t"a\n2\tb\n', { quotes: false }, ['"a', "b"]],
    ["line 2, column 2: a quote opens a cell", 'id\ttext\n1\t"a\n2\t"b" c\n', { quotes: false }, ['"a', '"b" c']],
    [
      "line 2: the file is neither all UTF-8 nor all Windows-1252",
      Buffer.from("id,text\n1,\xcf\xf0\xe8\xe2\xe5\xf2\n", "latin1"),
      { encoding: "windows-1251" },
      ["Привет"],
    ],
  ])("is refused with %j, and a flag settles it", async (message, content, options, texts) => {
    await expect(readCsv(content)).rejects.toMatchObject(refusal(message));
    expect((await readCsv(content, options)).loaded.map(({ text }) => text)).toEqual(texts);
  });
});

it.each([
  ["line 4, column 4: the row has 4 cells", "id,text,note\n1,a,\n2,b,\n3,red, green,\n"],
  ['column "text" is empty in every row', "id,state,text\n1,Ohio,\n"],
  ["holds no rows", "id,text\n"],
  ["this is HTML or XML", "<!DOCTYPE html>\n<p>Sign in, please"],
])("refuses a bad file with: %s", async (message, content) => {
  await expect(readCsv(content)).rejects.toMatchObject(refusal(message));
});
