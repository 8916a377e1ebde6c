import { describe, expect, it } from "vitest";
import { blocksOf, outcomeOf, read, readBlocks, unindexed } from "./reading.js";

const utf16le = (text: string): Buffer => Buffer.from(text, "utf16le");
const utf16be = (text: string): Buffer => utf16le(text).swap16();
const latin1 = (text: string): Buffer => Buffer.from(text, "latin1");

describe("encodings", () => {
  it.each(["Zoë paid 5 € for “tea” 😀", "Привет, как дела у вас сегодня", "日本語の文書です。一つ目。\n", "ok"])(
    "reads %j in UTF-8 and UTF-16, with and without a byte order mark",
    async (text) => {
      for (const encode of [(text: string) => Buffer.from(text), utf16le, utf16be]) {
        for (const mark of ["", "\ufeff"]) expect((await read("a.txt", encode(mark + text))).text).toBe(text);
      }
    },
  );

  it("reads Windows-1252, even if it is said to be UTF-8", async () => {
    const bytes = latin1("Zo\xeb paid 5 \x80 for \x93tea\x94 \x97\x97\x97\x97\x97\x97\x97\x97\x97\x97");
    for (const contentType of [undefined, "text/plain; charset=utf-8", "text/plain; charset=binary"]) {
      expect((await read("a.txt", bytes, { contentType })).text).toBe("Zoë paid 5 € for “tea” ——————————");
    }
  });

  it("reads UTF-8 that is said to be Latin-1", async () => {
    expect((await read("a.txt", "Zoë", { contentType: "text/plain; charset=ISO-8859-1" })).text).toBe("Zoë");
  });

  it("loses only the damaged character of UTF-8", async () => {
    expect((await read("a.txt", Buffer.from("Zoë à Köln €").subarray(0, -1))).text).toBe("Zoë à Köln \ufffd");
  });

  it("reads another encoding if it is declared, and does not guess it", async () => {
    const russian = "\xcf\xf0\xe8\xe2\xe5\xf2 \xec\xe8\xf0";
    const contentType = 'text/plain; Charset="windows-1251"';
    expect((await read("a.txt", latin1(russian), { contentType })).text).toBe("Привет мир");
    expect((await read("a.html", latin1(`<meta charset=windows-1251><p>${russian}`))).text).toBe("Привет мир");
    expect(await outcomeOf("a.txt", latin1(russian))).toEqual(unindexed("failed", /^unknown encoding.*charset/));
  });

  it("replaces half a surrogate pair", async () => {
    expect((await read("a.txt", utf16le("\ufeffone \ud83d two"))).text).toBe("one \ufffd two");
  });
});

describe("text and code", () => {
  it.each(["\n", "\r\n", "\r"])("parts paragraphs at blank lines that end with %j", async (end) => {
    const text = ["", "One", "two.  ", " \t", "", "Three."].join(end);
    const document = await read("a.txt", text);
    expect(document.text).toBe(text);
    expect(blocksOf(document)).toEqual([`One${end}two.`, "Three."]);
  });

  it("keeps a definition whole across its blank lines", async () => {
    const [first, second] = ["function a() {\n  x();\n\n  y();\n\n}", "// Why.\nconst b = 1;"];
    expect(await readBlocks("a.js", `${first}\n\n${second}\n`)).toEqual([`lines: ${first}`, `lines: ${second}`]);
  });
});

describe("Markdown", () => {
  it.each(["\n", "\r\n", "\r"])("finds headings, fences and tables in lines that end with %j", async (end) => {
    const ended = (text: string): string => text.replaceAll("\n", end);
    const [matter, fence, table] = ['---\ntitle: "A guide"\n---', "```sh\n# no heading\n\nls\n```", "a|b\n-|-\n1|2"];
    const text = `${matter}\n# The *first* [\`step\`](x.md) ##\nOne\ntwo.\n\nNext &amp; last\n---\n${fence}\n${table}\n\n***\n- a\n- b`;
    const document = await read("a.md", ended(text));
    expect(document).toMatchObject({ format: "markdown", text: ended(text), title: "A guide" });
    const expected = [`lines: ${matter}`, "h1: The first step", "One\ntwo.", "h2: Next & last"];
    expect(blocksOf(document)).toEqual([...expected, `lines: ${fence}`, `lines: ${table}`, "- a", "- b"].map(ended));
  });

  it("takes the title from the first heading, and a rule at the top for no front matter", async () => {
    const document = await read("a.md", "---\nIntro.\n\n# Title\n\n---\n");
    expect([document.title, ...blocksOf(document)]).toEqual(["Title", "Intro.", "h1: Title"]);
  });

  it("finds the same blocks however far into a document they are", async () => {
    const section = "Head\n===\n\nOne\ntwo.\n\n- item\n\n  ```\n  # code\n\n  ```\n\na|b\n-|-\n1|2\n\n\n";
    const once = await readBlocks("a.md", section);
    expect(await readBlocks("a.md", section.repeat(600))).toEqual(Array(600).fill(once).flat());
  });

  it("stays within a fence of any length, and leaves it at its end", async () => {
    for (const lines of [497, 498, 499, 500, 997, 2000]) {
      const blocks = await readBlocks("a.md", `~~~\n${"# comment\n".repeat(lines)}~~~\n# After\n`);
      expect(blocks.filter((block) => !block.startsWith("lines: "))).toEqual(["h1: After"]);
      expect(blocks.join().match(/# comment/g)).toHaveLength(lines);
    }
  });

  it("loses nothing that is nested deep", async () => {
    const line = `${">".repeat(50_000)} the bottom`;
    expect(await readBlocks("a.md", line)).toEqual([`lines: ${line}`]);
  });
});
