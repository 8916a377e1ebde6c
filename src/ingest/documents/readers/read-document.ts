// From a document's bytes to its text and blocks. Each reader is loaded when it is first needed.
import { gunzipSync } from "node:zlib";
import { asBuffer, MIB } from "../../../base/bytes.js";
import { errnoOf } from "../../../storage/system-error.js";
import type { DocumentFormat, DocumentHints, DocumentText, Unindexed } from "../document.js";
import { DOCUMENT_LIMITS } from "../limits.js";
import { withoutBase64 } from "./base64.js";
import { decode, type Head, headOf } from "./decode.js";
import { suffixOf, unsupportedType } from "./formats.js";
import { readCode, readPlainText } from "./plain.js";
import { sniff } from "./sniff.js";
import { fail, skip, skipLargeExpansion, skipLongText, Unreadable } from "./unreadable.js";

/** A `.gz` file may be compressed once more for its Content-Encoding. */
const GZIP_LAYERS = 2;
const MOST_BYTES_PER_CHARACTER = 3;

/** Whatever is wrong with the document is in the result. It throws only for a fault of the program. */
export async function readDocument(bytes: Uint8Array, hints: DocumentHints): Promise<DocumentText | Unindexed> {
  try {
    if (bytes.length > DOCUMENT_LIMITS.bytes) {
      skip(`too large: its ${bytes.length} bytes are over the limit of ${DOCUMENT_LIMITS.bytes / MIB} MiB; split it`);
    }
    const document = withoutBase64(await read(gunzipped(asBuffer(bytes)), hints));
    if (document.blocks.length === 0 || !/[^\s\p{Cc}\p{Cf}]/u.test(document.text)) skip("blank: it holds no text");
    return document;
  } catch (error) {
    if (error instanceof Unreadable) return { state: error.state, reason: error.message };
    throw error;
  }
}

function gunzipped(bytes: Buffer): Buffer {
  try {
    for (let layer = 0; layer < GZIP_LAYERS && bytes[0] === 0x1f && bytes[1] === 0x8b; layer++) {
      bytes = gunzipSync(bytes, { maxOutputLength: DOCUMENT_LIMITS.expandedBytes });
    }
    return bytes;
  } catch (error) {
    if (errnoOf(error) === "ERR_BUFFER_TOO_LARGE") skipLargeExpansion();
    fail("damaged: the gzip data is corrupt or cut short");
  }
}

async function read(bytes: Buffer, hints: DocumentHints): Promise<DocumentText> {
  if (bytes.length === 0) skip("empty: it has no bytes");
  const head = headOf(bytes, hints.contentType);
  const format = await sniff(bytes, head, hints);
  if (format === "pdf") return (await import("./pdf.js")).readPdf(bytes);
  if (format === "docx") return (await import("./docx.js")).readDocx(bytes, hints);
  if (suffixOf(hints.name) === "svg" && /<svg[\s>]/.test(head.text)) skip(unsupportedType("it is an image"));
  const text = textOf(bytes, head, format, hints);
  switch (format) {
    case "html":
      return (await import("./html.js")).readHtml(text);
    case "markdown":
      return (await import("./markdown.js")).readMarkdown(whole(text));
    case "code":
      return readCode(whole(text));
    case "json":
    case "jsonl":
      return (await import("./json.js")).readJson(text, format) ?? readPlainText(whole(text), "lines");
    case "csv":
      return (await import("./csv.js")).readCsv(text) ?? readPlainText(whole(text), "lines");
    case "unknown":
      return (looksTabular(text) && (await import("./csv.js")).readCsv(text)) || readPlainText(whole(text));
    case "text":
      return readPlainText(whole(text), suffixOf(hints.name) === "log" ? "lines" : "prose");
  }
}

function textOf(bytes: Buffer, head: Head, format: DocumentFormat | "unknown", hints: DocumentHints): string {
  // Only a page can be much larger than its text, with its scripts and images.
  const mostBytes = format === "html" ? DOCUMENT_LIMITS.bytes : MOST_BYTES_PER_CHARACTER * DOCUMENT_LIMITS.textLength;
  if (bytes.length > mostBytes) skipLongText();
  return decode(bytes, head, hints.contentType, format === "html" || head.text.startsWith("<?xml"));
}

/** For the formats whose text is the file. */
function whole(text: string): string {
  return text.length > DOCUMENT_LIMITS.textLength ? skipLongText() : text;
}

/** Short names on the first line, and as many cells on each line that follows. */
function looksTabular(text: string): boolean {
  const [header = "", ...rows] = text.split(/\r\n?|\n/, 6).filter(Boolean);
  return [",", "\t", ";"].some((separator) => {
    const names = header.split(separator, 1000);
    const widthOf = (row: string): number => row.replace(/"[^"]*"/g, "").split(separator, 1000).length;
    const isHeader = names.length > 1 && names.every((name) => /^"?[\p{L}_][^.!?]{0,40}$/u.test(name));
    return isHeader && rows.length > 1 && rows.every((row) => widthOf(row) === names.length);
  });
}
