// A file's bytes as text, however it was saved.
import { isAscii, isUtf8 } from "node:buffer";
import { errnoOf } from "../../storage/system-error.js";
import { badInput, refuse } from "../source.js";
import type { FileBytes } from "./file-bytes.js";
import type { ReadOptions } from "./input-record.js";

export const LINE_END = /\r\n?|\n/g;
const UTF8_MARK = "efbbbf";
/** UTF-8's accents and quotation marks, bytes that Windows-1252 lacks, and whole words of another script. */
const NOT_WESTERN = /\xc3[\x80-\xbf]|\xe2\x80[\x80-\xbf]|[\x81\x8d\x8f\x90\x9d]|[\xc0-\xff]{4}|[\x80-\xff]{6}/;

export function countLineEnds(text: string): number {
  return text.match(LINE_END)?.length ?? 0;
}

/** Without its byte order mark. No chunk ends between a CR and its LF. */
export async function* textOf(file: string, bytes: FileBytes, options: ReadOptions): AsyncGenerator<string> {
  const encoding = options.encoding ?? utf16Of(bytes.magic);
  let held = "";
  for await (const chunk of encoding ? decodeAs(encoding, file, bytes) : decodeByLook(file, bytes, options)) {
    const text = held + chunk;
    held = text.endsWith("\r") ? "\r" : "";
    yield held ? text.slice(0, -1) : text;
  }
  yield held;
}

/** Without a byte order mark, the zero byte of a first character in ASCII tells. */
function utf16Of(magic: string): string | undefined {
  if (/^(fffe|..00)/.test(magic)) return "utf-16le";
  return /^(feff|00)/.test(magic) ? "utf-16be" : undefined;
}

async function* decodeAs(encoding: string, file: string, { chunks }: FileBytes): AsyncGenerator<string> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  try {
    for await (const chunk of chunks) yield decoder.decode(chunk, { stream: true });
    yield decoder.decode();
  } catch (error) {
    if (errnoOf(error) !== "ERR_ENCODING_INVALID_ENCODED_DATA") throw error;
    refuse(`${file} is not valid ${encoding.toUpperCase()}: it is damaged or cut short, or needs another --encoding`);
  }
}

/** UTF-8 or Windows-1252. The first chunk that is not ASCII decides, and the rest must agree with it. */
async function* decodeByLook(file: string, bytes: FileBytes, { onGuess }: ReadOptions): AsyncGenerator<string> {
  const western = new TextDecoder("windows-1252");
  let isUnicode: boolean | undefined = bytes.magic.startsWith(UTF8_MARK) || undefined;
  let skipped = isUnicode ? UTF8_MARK.length / 2 : 0;
  let line = 1;
  for await (const chunk of inWholeCharacters(bytes.chunks)) {
    if (isUnicode === undefined && !isAscii(chunk)) {
      isUnicode = isUtf8(chunk);
      if (!isUnicode) onGuess?.(`${file} is not UTF-8, so it is read as Windows-1252; --encoding names another`);
    }
    if (isUnicode === false ? NOT_WESTERN.test(chunk.toString("latin1")) : !isUtf8(chunk)) {
      const lines = chunk.toString("latin1").split(LINE_END);
      const bad = lines.findIndex((text) => !isUtf8(Buffer.from(text, "latin1")));
      throw badInput(
        { file, line: line + (bad >= 0 ? bad : lines.findIndex((text) => NOT_WESTERN.test(text))) },
        "the file is neither all UTF-8 nor all Windows-1252; save it as UTF-8, or name its encoding, as in --encoding shift_jis",
      );
    }
    // Unless it streams, Node 20 decodes Windows-1252 as Latin-1, which has no euro sign or curly quotes.
    const text = isUnicode === false ? western.decode(chunk, { stream: true }) : chunk.toString("utf8", skipped);
    line += countLineEnds(text);
    skipped = 0;
    yield text;
  }
}

/** Moves a last CR, or what may be the beginning of a UTF-8 character, to the next chunk. */
async function* inWholeCharacters(chunks: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  let held: Buffer = Buffer.alloc(0);
  for await (const chunk of chunks) {
    const bytes = held.length > 0 ? Buffer.concat([held, chunk]) : chunk;
    const tail = /(?:\r|[\xc0-\xff][\x80-\xbf]{0,2})$/.exec(bytes.subarray(-3).toString("latin1"))?.[0] ?? "";
    held = bytes.subarray(bytes.length - tail.length);
    if (bytes.length > tail.length) yield bytes.subarray(0, bytes.length - tail.length);
  }
  yield held;
}
