import { expect, it } from "vitest";
import { damagedPdf, drawPdf, encryptedPdf, pdfOf, SCANNED_PAGE, scannedPdf } from "../../../support/documents.js";
import { blocksOf, outcomeOf, read, readBlocks, unindexed } from "./reading.js";

it("joins lines into paragraphs, and gives each its page", async () => {
  const long = "A sentence that goes on for some time. ".repeat(12).trim();
  const document = await read(
    "a.pdf",
    await pdfOf([`${long}\n\nZoë’s second.`, SCANNED_PAGE, "Third."], { title: "T" }),
  );
  expect(document).toMatchObject({ format: "pdf", title: "T" });
  expect(blocksOf(document)).toEqual([long, "Zoë’s second.", "Third."]);
  expect(document.blocks.map(({ page }) => page)).toEqual([1, 1, 3]);
});

it("mends a word that a line end breaks, and keeps a hyphen that belongs", async () => {
  const pdf = await pdfOf([
    "A well-known exam-\nple of a well-\nknown Anglo-\nSaxon cost of a weighted cost-\nweighted sum",
  ]);
  expect(await readBlocks("a.pdf", pdf)).toEqual([
    "A well-known example of a well-known Anglo-Saxon cost of a weighted cost-weighted sum",
  ]);
});

it("takes headings from the outline, whether or not the page prints them so", async () => {
  const pdf = await drawPdf((pdf) => {
    pdf.addPage().text("Left over.\n\n1 Birds\n\nThey fly.\n\n1.1 Owls and\nlarks\n\nSome at night.");
    pdf.outline.addItem("Birds").addItem("Owls and larks");
    pdf.addPage().text("They swim.").moveDown().font("Courier").text("swim();\ndive();");
    pdf.outline.addItem("Fish");
  });
  expect(await readBlocks("a.pdf", pdf)).toEqual([
    "Left over.",
    "h1: Birds",
    "They fly.",
    "h2: Owls and larks",
    "Some at night.",
    "h1: Fish",
    "They swim.",
    "lines: swim();\ndive();",
  ]);
});

it("leaves out page numbers, and keeps a running head once", async () => {
  const pdf = await drawPdf((pdf) => {
    for (let page = 1; page <= 4; page++) {
      pdf.addPage({ margin: 10 }).text("Annual report", 72, 30).text("One\ntwo\nthree", 72, 200);
      pdf.text(`Page ${page} of 4`, 72, 750);
    }
  });
  expect(await readBlocks("a.pdf", pdf)).toEqual(["Annual report", ...Array(4).fill("One two three")]);
});

it("reads Japanese in a font that is not embedded, and spells out ligatures", async () => {
  const pdf = await drawPdf((pdf) => {
    const ended = (dictionary: object) => {
      const reference = pdf.ref(dictionary);
      reference.end(undefined);
      return reference;
    };
    const CIDSystemInfo = { Registry: new String("Adobe"), Ordering: new String("Japan1"), Supplement: 2 };
    const FontDescriptor = ended({ Type: "FontDescriptor", FontName: "HeiseiMin-W3", Flags: 6 });
    const named = { Type: "Font", BaseFont: "HeiseiMin-W3" };
    const glyphs = ended({ ...named, Subtype: "CIDFontType0", CIDSystemInfo, FontDescriptor });
    const Encoding = { Type: "Encoding", Differences: [1, "fi"] };
    Object.assign(pdf.addPage().page.fonts, {
      J: ended({ ...named, Subtype: "Type0", Encoding: "90ms-RKSJ-H", DescendantFonts: [glyphs] }),
      L: ended({ Type: "Font", Subtype: "Type1", BaseFont: "Times-Roman", Encoding }),
    });
    pdf.addContent("BT 1 0 0 -1 72 100 Tm /J 12 Tf <93fa967b> Tj 0 -14 Td <8cea> Tj 0 -60 Td /L 12 Tf <016e65> Tj ET");
  });
  expect(await readBlocks("a.pdf", pdf)).toEqual(["日本語", "fine"]);
});

it("reads a PDF that has only an owner's password, and leaves the bytes as they were", async () => {
  const pdf = new Uint8Array(await pdfOf(["Not to be copied."], { ownerPassword: "owner" }));
  const before = pdf.slice();
  expect(await readBlocks("a.pdf", pdf)).toEqual(["Not to be copied."]);
  expect(pdf).toEqual(before);
});

it("says why a PDF gives no text", async () => {
  expect(await outcomeOf("a.pdf", await scannedPdf())).toEqual(unindexed("skipped", /^scanned/));
  expect(await outcomeOf("a.pdf", await pdfOf([""]))).toEqual(unindexed("skipped", /^blank/));
  expect(await outcomeOf("a.pdf", await encryptedPdf())).toEqual(unindexed("failed", /^encrypted/));
  expect(await outcomeOf("a.pdf", await damagedPdf())).toEqual(unindexed("failed", /^damaged/));
  expect(await outcomeOf("a.pdf", Buffer.alloc(100))).toEqual(unindexed("failed", /^damaged/));
});
