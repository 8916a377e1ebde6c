// The text layer and the outline of a PDF, through PDF.js.
import { createRequire } from "node:module";
import { dirname, join } from "node:path";
import type { PDFDocumentLoadingTask, PDFDocumentProxy } from "pdfjs-dist/legacy/build/pdf.mjs";
import type { DocumentText } from "../document.js";
import { DOCUMENT_LIMITS } from "../limits.js";
import { linesOfPage, type PdfPage } from "./pdf-lines.js";
import { readOutline } from "./pdf-outline.js";
import { addPages } from "./pdf-paragraphs.js";
import { TextBuilder } from "./text-builder.js";
import { fail, skip, skipLongText, Unreadable } from "./unreadable.js";

/** What programs put for a title when the author gave none. */
const NO_TITLE = /^untitled\b|^Microsoft Word - |\.(?:docx?|dvi|indd|pdf|tex)$/i;

export async function readPdf(bytes: Buffer): Promise<DocumentText> {
  const task = await open(bytes);
  try {
    const { pages, outline, title } = await contentOf(task);
    const builder = new TextBuilder();
    if (pages.every(({ lines }) => lines.length === 0)) {
      // The dictionary of an image is neither compressed nor encrypted.
      if (/\/Image\b/.test(bytes.toString("latin1")))
        skip("scanned: the PDF has images and no text layer; run OCR on it");
      skip("blank: the PDF has no text layer");
    }
    addPages(builder, pages, outline);
    return builder.build("pdf", NO_TITLE.test(title) ? "" : title);
  } finally {
    await task.destroy();
  }
}

/** PDF.js needs this class to load, but computes with it only to draw. Its own source for it is an optional addon. */
class UnusedMatrix {
  scaleSelf = (): this => this;
  translateSelf = (): this => this;
}

async function open(bytes: Buffer): Promise<PDFDocumentLoadingTask> {
  if (!("DOMMatrix" in globalThis)) Object.assign(globalThis, { DOMMatrix: UnusedMatrix });
  const { getDocument, VerbosityLevel } = await import("pdfjs-dist/legacy/build/pdf.mjs");
  const library = dirname(createRequire(import.meta.url).resolve("pdfjs-dist/package.json"));
  return getDocument({
    // It takes over the memory that it is given.
    data: new Uint8Array(bytes),
    // The only files that it opens. It picks them from fixed lists of names.
    cMapUrl: `${join(library, "cmaps")}/`,
    standardFontDataUrl: `${join(library, "standard_fonts")}/`,
    isEvalSupported: false,
    useWasm: false,
    useSystemFonts: false,
    disableFontFace: true,
    // Its warnings quote the content.
    verbosity: VerbosityLevel.ERRORS,
  });
}

async function contentOf(task: PDFDocumentLoadingTask) {
  const pages: PdfPage[] = [];
  let pdf: PDFDocumentProxy | undefined;
  try {
    pdf = await task.promise;
    const pageOfObject = new Map<number, number>();
    for (let number = 1, length = 0; number <= pdf.numPages; number++) {
      const page = await pdf.getPage(number);
      if (page.ref) pageOfObject.set(page.ref.num, number);
      const lines = linesOfPage(await page.getTextContent());
      for (const { text } of lines) length += text.length;
      if (length > DOCUMENT_LIMITS.textLength) skipLongText();
      pages.push({ lines, bottom: page.view[1] ?? 0, top: page.view[3] ?? 0 });
      page.cleanup();
    }
    return { pages, outline: await readOutline(pdf, pageOfObject), title: await titleOf(pdf) };
  } catch (error) {
    if (error instanceof Unreadable) throw error;
    if (error instanceof Error && /^(?:PasswordException|.*encryption method)/.test(`${error.name} ${error.message}`)) {
      fail("encrypted: the PDF needs a password or a key; store it without one");
    }
    fail(`damaged: ${pdf ? `page ${pages.length + 1} of the PDF cannot be read` : "the PDF is corrupt or cut short"}`);
  }
}

async function titleOf(pdf: PDFDocumentProxy): Promise<string> {
  const info = (await pdf.getMetadata().catch(() => undefined))?.info;
  return info && "Title" in info && typeof info.Title === "string" ? info.Title : "";
}
