import { gzipSync } from "node:zlib";
import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { MIB } from "../../../../src/base/bytes.js";
import { DOCUMENT_LIMITS } from "../../../../src/ingest/documents/limits.js";
import { formatOfName, isSurelyUnreadable } from "../../../../src/ingest/documents/readers/formats.js";
import { docxOf, pdfOf, pngImage } from "../../../support/documents.js";
import { expectSound, outcomeOf, read, readBlocks, unindexed } from "./reading.js";

const GENERIC_TYPES = ["application/octet-stream", "binary/octet-stream", "application/x-www-form-urlencoded"];

describe("the format", () => {
  it.each([
    ["html", "<!-- a -->\n<!DOCTYPE html><p>a"],
    ["json", '{"a": 1}'],
    ["jsonl", '{"a": 1}\n{"a": 2}'],
    ["markdown", "# Title\n\nText."],
    ["csv", "name,age\nAnn,3\nBob,4\n"],
    ["code", "#!/bin/sh\n# List.\nls"],
    ["text", "Dear Ann,\nyes, I will.\nYours, Bob"],
    ["text", "BMW files begin with %PDF- too."],
  ])("is sniffed as %s when no label tells", async (format, text) => {
    for (const contentType of [undefined, "text/plain", ...GENERIC_TYPES]) {
      expect((await read("upload", text, { contentType })).format).toBe(format);
    }
  });

  it.each([
    ["a.ts", "video/mp2t", "code"],
    ["a.ts", "text/vnd.trolltech.linguist", "code"],
    ["a.csv", "application/vnd.ms-excel", "csv"],
    ["a.MD", "text/plain", "markdown"],
    ["a.txt", "Text/Markdown; charset=utf-8", "markdown"],
    ["a.pdf", "application/pdf", "csv"],
  ])("of a text in %s, sent as %s, is %s", async (name, contentType, format) => {
    expect(isSurelyUnreadable({ name, contentType })).toBeUndefined();
    expect((await read(name, "name,age\nAnn,3\nBob,4\n", { contentType })).format).toBe(format);
  });

  it("follows the first bytes against every label", async () => {
    const labels = { contentType: "text/html" };
    expect((await read("a.txt", await pdfOf(["Text."]), labels)).format).toBe("pdf");
    expect((await read("a.txt", docxOf(["Text."]), labels)).format).toBe("docx");
    expect(await outcomeOf("a.txt", pngImage(), labels)).toEqual(unindexed("skipped", /^unsupported type.*image\/png/));
  });

  it("is known from a name alone", () => {
    const names = ["a/B.PDF", "a.md.gz", "src/Makefile", "a.md/b", "a.png", "a.constructor"];
    expect(names.map(formatOfName)).toEqual(["pdf", "markdown", "code", undefined, undefined, undefined]);
  });

  it("is surely unreadable only if the suffix and the type agree", () => {
    expect(isSurelyUnreadable({ name: "a.MP4", contentType: "video/mp4" })).toMatch(/video/);
    expect(isSurelyUnreadable({ name: "a.tar.gz", contentType: "application/gzip" })).toMatch(/archive/);
    expect(isSurelyUnreadable({ name: "a.md.gz", contentType: "application/gzip" })).toBeUndefined();
    expect(isSurelyUnreadable({ name: "a.docx", contentType: "application/zip" })).toBeUndefined();
    expect(isSurelyUnreadable({ name: "a.mp4", contentType: "text/plain" })).toBeUndefined();
  });
});

describe("gzip", () => {
  it("is undone by its first bytes, not by its labels", async () => {
    const [text, contentEncoding] = ["# Title", "gzip"];
    expect(await readBlocks("a.md", gzipSync(text))).toEqual(["h1: Title"]);
    expect(await readBlocks("a.md.gz", gzipSync(gzipSync(text)), { contentEncoding })).toEqual(["h1: Title"]);
    expect(await readBlocks("a.md.gz", text, { contentEncoding })).toEqual(["h1: Title"]);
  });

  it("fails if it is cut short", async () => {
    expect(await outcomeOf("a.gz", gzipSync("Text").subarray(0, -6))).toEqual(unindexed("failed", /^damaged/));
  });

  it("is not expanded past the limit", async () => {
    const bomb = Buffer.concat(Array(DOCUMENT_LIMITS.expandedBytes / MIB + 1).fill(gzipSync(Buffer.alloc(MIB, "a"))));
    expect(await outcomeOf("a.gz", bomb)).toEqual(unindexed("skipped", /^too large.*512 MiB/));
  });
});

describe("what is not indexed", () => {
  it.each([
    ["", /^empty/],
    ["\ufeff \r\n\t\u200b", /^blank/],
    ["\0\x01\x02\x03secret\0\0\0\x7f", /^unsupported type: it is binary data$/],
    ["{\\rtf1 secret}", /^unsupported type: it is RTF/],
  ])("includes %j", async (text, reason) => {
    expect(await outcomeOf("a.txt", text)).toEqual(unindexed("skipped", reason));
  });

  it("includes a text over the limit, whether it is the file or is made from it", async () => {
    const tooLarge = unindexed("skipped", /^too large/);
    expect(await outcomeOf("a.txt", Buffer.alloc(DOCUMENT_LIMITS.textLength + 1, "a"))).toEqual(tooLarge);
    expect(await outcomeOf("a.json", `{"${"k".repeat(MIB)}": [${"[1],".repeat(40)}1]}`)).toEqual(tooLarge);
  });
});

describe("any input", () => {
  const expectOutcome = async (name: string, body: string | Uint8Array): Promise<void> => {
    const outcome = await outcomeOf(name, body);
    if ("state" in outcome) expect(outcome.reason).toMatch(/^[a-z ]+: /);
    else expectSound(outcome);
  };

  it("of markup gives sound blocks or a reason", async () => {
    const pieces =
      '\n|\r|\n\n| |    |a|😀|\u00a0|#|# |---|```|> |- |,|"|[|]|{"a":|}|1|<p>|</p>|<pre>|<h1>|<td>|<tr>|<li>|&#';
    const text = fc.string({ unit: fc.constantFrom(...pieces.split("|")), maxLength: 40, size: "max" });
    const name = fc.constantFrom("a", "a.md", "a.html", "a.csv", "a.json", "a.py");
    await fc.assert(fc.asyncProperty(name, text, expectOutcome), { seed: 1, numRuns: 2000 });
  });

  it("that is a PDF or Word file with some bytes changed gives sound blocks or a reason", async () => {
    for (const whole of [await pdfOf(["One.", { heading: "H", text: "Two." }, "Three."]), docxOf(["One."])]) {
      const changes = fc.array(fc.tuple(fc.nat(whole.length - 1), fc.nat(255)), { minLength: 1 });
      const property = fc.asyncProperty(changes, (changes) => {
        const bytes = Buffer.from(whole);
        for (const [at, byte] of changes) bytes[at] = byte;
        return expectOutcome("a", bytes);
      });
      await fc.assert(property, { seed: 1, numRuns: 100 });
    }
  });
});
