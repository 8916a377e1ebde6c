// A document's bytes as text. Unlike a file of rows, a document is worth searching with a few of its bytes damaged.
import { isAscii, isUtf8 } from "node:buffer";
import { KIB } from "../../../base/bytes.js";
import { fail } from "./unreadable.js";

const SAMPLE_BYTES = 8 * KIB;
const WESTERN = "windows-1252";
/** Control characters but for backspace, white space and escape, which terminal logs hold. */
const CONTROL = /[^\b-\r\x1b -\uffff]/g; // eslint-disable-line no-control-regex

/** The beginning of a file, decoded well enough to tell what it is. */
export interface Head {
  readonly text: string;
  /** What its byte order mark or its zero bytes show. */
  readonly encoding?: string;
  /** Of control characters: "many" means that it is no text. */
  readonly controls: "none" | "few" | "many";
}

export function headOf(bytes: Buffer, contentType?: string): Head {
  const sample = bytes.subarray(0, SAMPLE_BYTES);
  const declared = encodingOfType(contentType);
  // Text in UTF-16 has a zero byte for each space and digit, unless it has none of them and so is not ASCII.
  const isUnspaced = declared?.startsWith("utf-16") && !isUtf8(bytes);
  const encoding = markedEncoding(sample) ?? unmarkedUtf16(sample) ?? (isUnspaced ? declared : undefined);
  const text = decodeAs(encoding ?? WESTERN, sample);
  const count = countOf(CONTROL, text) + (encoding?.startsWith("utf-16") ? countOf(/\ufffd/g, text) : 0);
  return { text, encoding, controls: count === 0 ? "none" : count > 1 + text.length / 100 ? "many" : "few" };
}

/** Well-formed, and without its byte order mark. */
export function decode(bytes: Buffer, head: Head, contentType: string | undefined, isMarkup: boolean): string {
  if (head.encoding) return decodeAs(head.encoding, bytes);
  const declared = [encodingOfType(contentType), isMarkup ? encodingOfMarkup(head.text) : undefined].find(
    (encoding) => encoding && !encoding.startsWith("utf-"),
  );
  // Servers and templates claim UTF-8 and Latin-1 by default, so the bytes decide between those two.
  if (declared && declared !== WESTERN) return decodeAs(declared, bytes);
  const text = bytes.toString("utf8");
  if (isUtf8(bytes) || isMostlyUtf8(text)) return text;
  if (!declared && isOtherScript(bytes)) {
    fail("unknown encoding: it is not UTF-8, UTF-16 or Windows-1252; name its charset in the Content-Type");
  }
  return decodeAs(WESTERN, bytes);
}

function decodeAs(encoding: string, bytes: Buffer): string {
  const decoder = new TextDecoder(encoding);
  // Unless it streams, Node 20 decodes Windows-1252 as Latin-1, which has no euro sign or curly quotes.
  return decoder.decode(bytes, { stream: true }) + decoder.decode();
}

function markedEncoding(sample: Buffer): string | undefined {
  const magic = sample.toString("hex", 0, 4);
  if (magic === "fffe0000" || magic === "0000feff") fail("unknown encoding: it is UTF-32; save it as UTF-8");
  if (magic.startsWith("efbbbf")) return "utf-8";
  if (magic.startsWith("fffe")) return "utf-16le";
  return magic.startsWith("feff") ? "utf-16be" : undefined;
}

/** The byte order in which more code units are ASCII, if that is most of them or takes in white space. */
function unmarkedUtf16(sample: Buffer): string | undefined {
  if (!sample.includes(0)) return undefined;
  const [best, other] = ["utf-16le", "utf-16be"]
    .map((encoding) => {
      const text = decodeAs(encoding, sample);
      return { encoding, text, ascii: countOf(/[\t\n\r -~]/g, text), spaces: countOf(/[\n\r \u3002]/g, text) };
    })
    .sort((a, b) => b.spaces - a.spaces || b.ascii - a.ascii);
  if (!best || !other) return undefined;
  const isSpaced = best.spaces > 4 * other.spaces && best.spaces > Math.max(1, best.text.length / 200);
  return isSpaced || best.ascii > best.text.length / 2 ? best.encoding : undefined;
}

function encodingOfType(contentType = ""): string | undefined {
  return encodingNamed(/;\s*charset\s*=\s*["']?([\w.:-]+)/i.exec(contentType)?.[1]);
}

function encodingOfMarkup(head: string): string | undefined {
  return encodingNamed(/<(?:meta\s[^<>]*charset|\?xml\s[^<>]*encoding)\s*=\s*["']?([\w.:-]+)/i.exec(head)?.[1]);
}

function encodingNamed(label: string | undefined): string | undefined {
  try {
    return label && new TextDecoder(label).encoding;
  } catch {
    // Such as "binary" or "unknown-8bit".
    return undefined;
  }
}

/** Text in another encoding seldom forms UTF-8 characters by chance. */
function isMostlyUtf8(text: string): boolean {
  let margin = 0;
  for (let at = 0; at < text.length; at++) {
    const unit = text.charCodeAt(at);
    if (unit > 0x7f) margin += unit === 0xfffd ? -1 : 1;
  }
  return margin > 0;
}

/** Western text has its accents one or two at a time. Cyrillic, Greek and East Asian text has whole words of them. */
function isOtherScript(bytes: Buffer): boolean {
  let start = 0;
  while (start < bytes.length && isAscii(bytes.subarray(start, start + SAMPLE_BYTES))) start += SAMPLE_BYTES;
  const sample = bytes.toString("latin1", start, start + 2 * SAMPLE_BYTES);
  // A rule of dashes or a row of dots is no word.
  const runs = (sample.match(/[\x80-\xff]+/g) ?? []).filter((run) => run.length < 3 || new Set(run).size > 2);
  return runs.reduce((margin, { length }) => margin + (length < 3 ? -length : length), 0) > 4;
}

function countOf(pattern: RegExp, text: string): number {
  return text.match(pattern)?.length ?? 0;
}
