import { expect, it } from "vitest";
import { docxOf, encryptedDocx, zipOf } from "../../../support/documents.js";
import { blocksOf, outcomeOf, read, readBlocks, unindexed } from "./reading.js";

const run = (text: string, properties = ""): string => `<w:r><w:rPr>${properties}</w:rPr><w:t>${text}</w:t></w:r>`;

/** The same file, with another size declared for its main part. */
function declaring(size: number, docx: Buffer): Buffer {
  const sizeBeforeName = 22;
  docx.writeUInt32LE(size, docx.lastIndexOf("word/document.xml") - sizeBeforeName);
  return docx;
}

it("reads headings, lists and tables, and a footnote after its paragraph", async () => {
  const table = [
    ["Dish", "Price"],
    ["Cod", "5"],
  ];
  const docx = docxOf([
    { heading: "Menu" },
    { text: "Fish & <chips> 😀", footnote: "When there are any." },
    "",
    { heading: "Prices", level: 2 },
    { item: "Cash only" },
    { table },
  ]);
  const document = await read("a.docx", docx);
  expect(document).toMatchObject({ format: "docx", title: "Menu" });
  expect(blocksOf(document)).toEqual([
    "h1: Menu",
    "Fish & <chips> 😀",
    "When there are any.",
    "h2: Prices",
    "- Cash only",
    "lines: Dish | Price",
    "lines: Cod | 5",
  ]);
});

it("reads what Word shows, with tracked changes accepted and a text box once", async () => {
  const box = `<w:txbxContent><w:p>${run("Boxed")}</w:p></w:txbxContent>`;
  const xml = `<w:p><w:pPr><w:tabs><w:tab/></w:tabs><w:rPr><w:vanish/></w:rPr></w:pPr>${run("a")}
    <w:del><w:r><w:delText>no</w:delText></w:r></w:del><w:moveFrom>${run("no")}</w:moveFrom><w:ins>${run("b")}</w:ins>
    ${run("no", "<w:vanish/>")}<w:r><w:instrText>PAGEREF</w:instrText><w:tab/><w:t>c</w:t><w:br/></w:r>
    <w:r><mc:Choice>${box}</mc:Choice><mc:Fallback>${box}</mc:Fallback></w:r>${run("d")}</w:p>`;
  expect(await readBlocks("a.docx", docxOf([{ xml }]))).toEqual(["Boxed", "ab\tc\nd"]);
});

it("finds a heading by the style that its style is based on", async () => {
  const docx = zipOf({
    "word/document.xml": `<w:p><w:pPr><w:pStyle w:val="Mine"/></w:pPr>${run("Titel")}</w:p>`,
    "word/_rels/document.xml.rels": '<Relationship Type="x/styles" Target="/word/styles.xml"/>',
    "word/styles.xml": `<w:style w:styleId="Mine"><w:basedOn w:val="Kop2"/></w:style>
      <w:style w:styleId="Kop2"><w:name w:val="heading 2"/><w:basedOn w:val="Mine"/></w:style>`,
  });
  expect(await readBlocks("a.docx", docx)).toEqual(["h2: Titel"]);
});

it("expands no entity that the file defines", async () => {
  const xml = `<!DOCTYPE d [<!ENTITY e SYSTEM "${import.meta.url}">]><w:p>${run("&e;")}</w:p>`;
  expect(await readBlocks("a.docx", zipOf({ "word/document.xml": xml }))).toEqual(["&e;"]);
});

it("expands no part past the limit, nor past the size that it declares", async () => {
  const docx = (): Buffer => docxOf(["word ".repeat(100_000)]);
  expect(await outcomeOf("a.docx", declaring(2 ** 30, docx()))).toEqual(unindexed("skipped", /^too large.*512 MiB/));
  expect(await outcomeOf("a.docx", declaring(1000, docx()))).toEqual(unindexed("failed", /^damaged/));
});

it("says why a Word file gives no text", async () => {
  expect(await outcomeOf("a.docx", docxOf([" "]))).toEqual(unindexed("skipped", /^blank/));
  expect(await outcomeOf("a.docx", docxOf([{ xml: "<w:p><a:blip/></w:p>" }]))).toEqual(
    unindexed("skipped", /^scanned/),
  );
  expect(await outcomeOf("a.docx", encryptedDocx())).toEqual(unindexed("failed", /^encrypted/));
  expect(await outcomeOf("a.docx", docxOf(["Text"]).subarray(0, -40))).toEqual(unindexed("failed", /^damaged/));
  expect(await outcomeOf("a.docx", zipOf({ "a.txt": "Text" }))).toEqual(unindexed("skipped", /^unsupported type/));
});
