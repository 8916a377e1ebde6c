// What a document is, by its bytes first and by its labels where the bytes leave a choice.
import { KIB } from "../../../base/bytes.js";
import type { DocumentFormat, DocumentHints } from "../document.js";
import type { Head } from "./decode.js";
import { formatOfHints, suffixOf, unsupportedType } from "./formats.js";
import { fail, skip } from "./unreadable.js";

const ZIP = /^504b0(?:304|506)/;
const COMPOUND_FILE = "d0cf11e0a1b11ae1";
/** The stream that an encrypted Office file keeps its package in. */
const ENCRYPTED_PACKAGE = Buffer.from("EncryptedPackage", "utf16le");
const HTML = /^\s*(?:<\?xml[^>]*>\s*)?(?:<!--(?:(?!-->)[^])*-->\s*)*<(?:!doctype\s+html|html|head|body)[\s>]/i;
const HTML_FRAGMENT = /^\s*<(?:title|meta|h[1-6]|p|div|table|ul|article|section)[\s>][^]*>\s*$/i;
const MARKDOWN_HEADING = /^#{1,6} \S|^[^\s=].*\r?\n={3,}\r?$|^```/m;
const TEXT_OF_OTHER_TYPES = [
  [/^\{\\rtf/, "it is RTF; save it as DOCX"],
  [/^%!PS/, "it is PostScript; save it as PDF"],
] as const;

/** "unknown" is text that may yet turn out to be a table. */
export async function sniff(bytes: Buffer, head: Head, hints: DocumentHints): Promise<DocumentFormat | "unknown"> {
  const labelled = formatOfHints(hints);
  const magic = bytes.toString("hex", 0, 8);
  // PDF readers allow some bytes before the header, but so does a text that speaks of PDF.
  const pdfAt = bytes.subarray(0, KIB).indexOf("%PDF-");
  if (pdfAt === 0 || (pdfAt > 0 && labelled === "pdf")) return "pdf";
  if (magic === COMPOUND_FILE) {
    if (bytes.includes(ENCRYPTED_PACKAGE)) fail("encrypted: the Office file needs a password; store it without one");
    skip(unsupportedType("it is an Office file of the old, binary kind; save it as DOCX"));
  }
  if (ZIP.test(magic)) return "docx";
  const isLabelledText = labelled !== undefined && labelled !== "pdf" && labelled !== "docx";
  if (head.controls === "many" || (head.controls === "few" && !isLabelledText && !head.encoding)) {
    await refuseKnownType(bytes);
  }
  if (head.controls === "many") refuseBinary(labelled, hints);
  if (isLabelledText && labelled !== "text") return labelled;
  if (suffixOf(hints.name) === "svg") skip(unsupportedType("it is an image"));
  return formatOfText(head.text, labelled === "text");
}

export async function refuseKnownType(bytes: Buffer): Promise<void> {
  const { fileTypeFromBuffer } = await import("file-type");
  const type = await fileTypeFromBuffer(bytes).catch(() => undefined);
  if (type) skip(unsupportedType(`it is ${type.mime}`));
}

function refuseBinary(labelled: DocumentFormat | undefined, { name, contentEncoding = "" }: DocumentHints): never {
  const coding = /\b(?:br|deflate|zstd|compress)\b/i.exec(contentEncoding)?.[0];
  if (coding) skip(unsupportedType(`its Content-Encoding is ${coding}, and only gzip is read`));
  if (/gzip/i.test(contentEncoding) || /\.gz$/i.test(name)) {
    skip(unsupportedType("it is binary data, or a gzip file that has lost its beginning"));
  }
  if (labelled === "pdf" || labelled === "docx") {
    fail(`damaged: it does not begin as a ${labelled.toUpperCase()} file does`);
  }
  skip(unsupportedType("it is binary data"));
}

function formatOfText(head: string, isLabelledPlain: boolean): DocumentFormat | "unknown" {
  for (const [pattern, what] of TEXT_OF_OTHER_TYPES) if (pattern.test(head)) skip(unsupportedType(what));
  if (HTML.test(head)) return "html";
  // If it is not JSON after all, that reader falls back on text.
  if (/^\s*(?:\{\s*"|\[\s*[[{"])/.test(head)) return "json";
  if (isLabelledPlain) return "text";
  if (/^(?:#!|<\?)/.test(head)) return "code";
  if (HTML_FRAGMENT.test(head)) return "html";
  return MARKDOWN_HEADING.test(head) ? "markdown" : "unknown";
}
