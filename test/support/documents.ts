// Small documents for tests, made on the spot.
import { crc32, deflateSync } from "node:zlib";
import { strToU8, zipSync } from "fflate";
import PDFDocument from "pdfkit";

export interface PdfOptions {
  readonly title?: string;
  /** Needed to open it. */
  readonly userPassword?: string;
  /** Only forbids copying and printing. */
  readonly ownerPassword?: string;
}

/** The paragraphs of a page are parted by blank lines, and must fit on it. A heading also goes into the outline. */
export type PdfPage = string | { readonly heading: string; readonly text: string } | typeof SCANNED_PAGE;
export const SCANNED_PAGE = Symbol("a page that is one image");

/** Its font has only the characters of Windows-1252. */
export function pdfOf(pages: readonly PdfPage[], options: PdfOptions = {}): Promise<Buffer> {
  return drawPdf((pdf) => {
    for (const page of pages) {
      pdf.addPage();
      if (page === SCANNED_PAGE) pdf.image(pngImage(), 0, 0, { width: 600 });
      else if (typeof page === "string") pdf.fontSize(11).text(page);
      else {
        pdf.outline.addItem(page.heading);
        pdf.fontSize(18).text(page.heading).fontSize(11).text(page.text);
      }
    }
  }, options);
}

/** `draw` adds the pages. The same drawing gives the same bytes, unless it is encrypted. */
export async function drawPdf(draw: (pdf: PDFKit.PDFDocument) => void, options: PdfOptions = {}): Promise<Buffer> {
  const { title, ...passwords } = options;
  const info = { CreationDate: new Date(0), ...(title && { Title: title }) };
  const pdf = new PDFDocument({ autoFirstPage: false, pdfVersion: "1.7", info, ...passwords });
  draw(pdf);
  pdf.end();
  const chunks: Buffer[] = [];
  for await (const chunk of pdf) chunks.push(Buffer.from(chunk));
  return Buffer.concat(chunks);
}

export function scannedPdf(): Promise<Buffer> {
  return pdfOf([SCANNED_PAGE]);
}

export function encryptedPdf(text = "The combination of the safe."): Promise<Buffer> {
  return pdfOf([text], { userPassword: "open sesame" });
}

/** Cut short, as by a failed download. */
export async function damagedPdf(text = "The rest of this file is lost."): Promise<Buffer> {
  const whole = await pdfOf([text]);
  return whole.subarray(0, whole.length / 3);
}

/** One grey pixel. */
export function pngImage(): Buffer {
  const chunk = (type: string, data: Buffer): Buffer => {
    const bytes = Buffer.concat([Buffer.alloc(4), Buffer.from(type), data, Buffer.alloc(4)]);
    bytes.writeUInt32BE(data.length);
    bytes.writeUInt32BE(crc32(bytes.subarray(4, -4)), bytes.length - 4);
    return bytes;
  };
  return Buffer.concat([
    Buffer.from("89504e470d0a1a0a", "hex"),
    chunk("IHDR", Buffer.from("00000001000000010800000000", "hex")),
    chunk("IDAT", deflateSync(Buffer.from([0, 128]))),
    chunk("IEND", Buffer.alloc(0)),
  ]);
}

export type DocxBlock =
  | string
  | { readonly heading: string; readonly level?: number }
  | { readonly item: string }
  | { readonly table: readonly (readonly string[])[] }
  | { readonly text: string; readonly footnote: string }
  /** WordprocessingML, with the prefix `w`. */
  | { readonly xml: string };

const SCHEMAS = "http://schemas.openxmlformats.org";
const WORD_TYPE = "application/vnd.openxmlformats-officedocument.wordprocessingml";

export function docxOf(blocks: readonly DocxBlock[]): Buffer {
  let footnotes = "";
  const body = blocks.map((block, id) => {
    if (typeof block === "string") return paragraph(block);
    if ("xml" in block) return block.xml;
    if ("heading" in block) return paragraph(block.heading, `<w:pStyle w:val="H${block.level ?? 1}"/>`);
    if ("item" in block) return paragraph(block.item, `<w:numPr><w:numId w:val="1"/></w:numPr>`);
    if ("table" in block) {
      const rows = block.table.map((cells) => cells.map((cell) => `<w:tc>${paragraph(cell)}</w:tc>`).join(""));
      return `<w:tbl>${rows.map((row) => `<w:tr>${row}</w:tr>`).join("")}</w:tbl>`;
    }
    footnotes += `<w:footnote w:id="${id + 1}">${paragraph(block.footnote)}</w:footnote>`;
    return paragraph(block.text, "", `<w:r><w:footnoteReference w:id="${id + 1}"/></w:r>`);
  });
  const styles = [1, 2, 3, 4, 5, 6].map(
    (level) => `<w:style w:type="paragraph" w:styleId="H${level}"><w:name w:val="heading ${level}"/></w:style>`,
  );
  const types = Object.entries({ document: "document.main", styles: "styles", footnotes: "footnotes" }).map(
    ([part, type]) => `<Override PartName="/word/${part}.xml" ContentType="${WORD_TYPE}.${type}+xml"/>`,
  );
  types.unshift(`<Default Extension="rels" ContentType="application/vnd.openxmlformats-package.relationships+xml"/>`);
  return zipOf({
    "[Content_Types].xml": `<Types xmlns="${SCHEMAS}/package/2006/content-types">${types.join("")}</Types>`,
    "_rels/.rels": relationships({ officeDocument: "word/document.xml" }),
    "word/_rels/document.xml.rels": relationships({ styles: "styles.xml", footnotes: "footnotes.xml" }),
    "word/document.xml": wordPart("document", `<w:body>${body.join("")}</w:body>`),
    "word/styles.xml": wordPart("styles", styles.join("")),
    "word/footnotes.xml": wordPart("footnotes", footnotes),
  });
}

export function zipOf(files: Readonly<Record<string, string>>): Buffer {
  const entries = Object.entries(files).map(([name, text]) => [name, strToU8(text)]);
  return Buffer.from(zipSync(Object.fromEntries(entries), { mtime: "2020-06-01" }));
}

/** Only the marks by which one is known: a compound file's signature, and the name of the stream in it. */
export function encryptedDocx(): Buffer {
  const bytes = Buffer.alloc(2048);
  bytes.write("d0cf11e0a1b11ae1", "hex");
  bytes.write("EncryptedPackage", 1152, "utf16le");
  return bytes;
}

function paragraph(text: string, properties = "", moreRuns = ""): string {
  const escaped = text.replaceAll("&", "&amp;").replaceAll("<", "&lt;");
  return `<w:p><w:pPr>${properties}</w:pPr><w:r><w:t xml:space="preserve">${escaped}</w:t></w:r>${moreRuns}</w:p>`;
}

function wordPart(root: string, content: string): string {
  return `<?xml version="1.0"?><w:${root} xmlns:w="${SCHEMAS}/wordprocessingml/2006/main">${content}</w:${root}>`;
}

function relationships(targets: Record<string, string>): string {
  const items = Object.entries(targets).map(
    ([type, target]) =>
      `<Relationship Id="${type}" Type="${SCHEMAS}/officeDocument/2006/relationships/${type}" Target="${target}"/>`,
  );
  return `<Relationships xmlns="${SCHEMAS}/package/2006/relationships">${items.join("")}</Relationships>`;
}
