// Node gives and takes a header as one character per byte. User metadata is text, which S3 carries as RFC 2047 words.
import { isUtf8 } from "node:buffer";

const ENCODED_WORD = /=\?(utf-8|iso-8859-1|us-ascii)\?([bq])\?([^?\s]*)\?=/gi;
const GAP_BETWEEN_WORDS = /(?<=\?=)[ \t]+(?==\?)/g;
/** HTTP drops spaces at the ends of a value. */
const PLAIN = /^(?! )[ -~]*(?<! )$/;

export function bytesOfText(text: string): string {
  return Buffer.from(text).toString("latin1");
}

/** Clients send UTF-8 or Latin-1, and never say which. */
export function textOfBytes(value: string): string {
  const bytes = Buffer.from(value, "latin1");
  return isUtf8(bytes) ? bytes.toString() : value;
}

export function decodeMetadataValue(value: string): string {
  const text = textOfBytes(value);
  if (text.search(ENCODED_WORD) < 0) return text;
  return text.replace(GAP_BETWEEN_WORDS, "").replace(ENCODED_WORD, (_, charset: string, form: string, word: string) => {
    const bytes = form.toLowerCase() === "b" ? Buffer.from(word, "base64") : unquote(word);
    return bytes.toString(charset.toLowerCase() === "utf-8" ? "utf8" : "latin1");
  });
}

function unquote(word: string): Buffer {
  const byteOf = (_: string, hex: string): string => String.fromCharCode(Number.parseInt(hex, 16));
  return Buffer.from(word.replaceAll("_", " ").replace(/=([0-9a-f]{2})/gi, byteOf), "latin1");
}

export function encodeMetadataValue(text: string): string {
  const isPlain = PLAIN.test(text) && text.search(ENCODED_WORD) < 0;
  return isPlain ? text : `=?UTF-8?B?${Buffer.from(text).toString("base64")}?=`;
}

/** Whether HTTP can carry these bytes in a header. */
export function isHeaderValue(value: string): boolean {
  return /^[\t -~\x80-\xff]*$/.test(value);
}

export function isHeaderName(name: string): boolean {
  return /^[\w!#$%&'*+.^`|~-]+$/.test(name);
}
