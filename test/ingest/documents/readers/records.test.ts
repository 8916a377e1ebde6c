import { describe, expect, it } from "vitest";
import { blocksOf, read, readBlocks } from "./reading.js";

describe("CSV", () => {
  it.each([",", ";", "\t"])("names the cells of each record, separated by %j", async (separator) => {
    const text = 'name,__proto__,age\r\nAnn,"two\r\nlines",3\r\n\r\nBob,,4\r\n'.replaceAll(",", separator);
    expect(await readBlocks("a.csv", text)).toEqual([
      "lines: name: Ann\n__proto__: two\nlines\nage: 3",
      "lines: name: Bob\nage: 4",
    ]);
  });

  it("keeps a title above the header, and cells that have no name", async () => {
    expect(await readBlocks("a.csv", "Staff\n\nname,age\nAnn,3\nBob,4,extra\nEd,5\nname,age\n")).toEqual([
      "Staff",
      "lines: name: Ann\nage: 3",
      "lines: name: Bob\nage: 4\nextra",
      "lines: name: Ed\nage: 5",
    ]);
  });

  it.each(['a,b\nx,"unclosed\ny,z\n', "1,2\n3,4\n5,6\n", "only,header\n"])("reads %j as text", async (text) => {
    expect(await read("a.csv", text)).toMatchObject({ format: "text", text });
  });
});

describe("JSON", () => {
  it("writes members with their paths, and each record as a block", async () => {
    const text = `{"id": 12345678901234567890, "__proto__": "\\ud800", "tags": ["a", "b"], "owner": {"name": "Ann"},
      "data": {"items": [{"a": 1, "b": {"c": [{"d": true}]}}, {"a": null}]}}`;
    expect(await readBlocks("a.json", text)).toEqual([
      "lines: id: 12345678901234567890\n__proto__: \ufffd\ntags: a, b",
      "lines: owner.name: Ann",
      "lines: data.items.a: 1\ndata.items.b.c.d: true",
      "lines: data.items.a: null",
    ]);
  });

  it("gives records the same text in an array and on lines, whatever the suffix", async () => {
    const records = ['{"a":1,"b":{"c":"x"}}', '{"a":2}'];
    for (const name of ["a.json", "a.jsonl"]) {
      for (const text of [`[${records.join()}]`, records.join("\r\n")]) {
        expect(await readBlocks(name, text)).toEqual(["lines: a: 1\nb.c: x", "lines: a: 2"]);
      }
    }
  });

  it("keeps a line that is cut short as it is", async () => {
    const document = await read("a.jsonl", '{"a":1}\n{"a":2}\n{"a":');
    expect([document.format, ...blocksOf(document)]).toEqual(["jsonl", "lines: a: 1", "lines: a: 2", 'lines: {"a":']);
  });

  it("reads malformed JSON as text", async () => {
    const text = '{\n  "a": 1,\n}';
    expect(await read("a.json", text)).toMatchObject({ format: "text", text });
  });

  it("shortens the paths of what is nested deep", async () => {
    const { text } = await read("a.json", `${'{"a":'.repeat(50_000)}"bottom"${"}".repeat(50_000)}`);
    expect(text).toMatch(/^…[.a]{1,210}: bottom$/);
  });
});
