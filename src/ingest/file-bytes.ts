// A text file as UTF-8, however it was saved. Its first bytes decide, not its name.
import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { SeracError } from "../base/errors.js";
import { errnoOf } from "../storage/system-error.js";
import { unreadable } from "./source.js";

const HEAD_BYTES = 8;
const GZIP = "1f8b";
/** By the first bytes, in hex. */
const OTHER_FORMATS: readonly (readonly [RegExp, string])[] = [
  [/^50415231/, "a Parquet file; export it as JSONL"],
  [/^4152524f5731/, "an Arrow file; export it as JSONL"],
  [/^504b0304/, "a zip archive or a spreadsheet; unpack it, or export it as JSONL"],
  [/^25504446/, "a PDF document, not JSONL"],
  [/^(28b52ffd|fd377a58|425a683.3141|1f8b)/, "compressed in a way other than one gzip; unpack it first"],
  [/^(fffe0000|0000feff|..000000|000000..)/, "UTF-32 or not text at all; save it as UTF-8"],
];

export async function* utf8BytesOf(file: string): AsyncGenerator<Buffer> {
  try {
    let { head, chunks } = await peek(createReadStream(file));
    // A failure reaches the reader through the last stream, so the callback has nothing to do.
    if (head.startsWith(GZIP)) ({ head, chunks } = await peek(pipeline(chunks, createGunzip(), () => {})));
    const other = OTHER_FORMATS.find(([magic]) => magic.test(head));
    const encoding = utf16Of(head);
    for await (const chunk of encoding && !other ? fromUtf16(chunks, encoding) : chunks) {
      if (other) throw new SeracError("invalid", `${file} is ${other[1]}`);
      yield chunk;
    }
  } catch (cause) {
    throw explain(file, cause);
  }
}

/** Without a byte order mark, the zero byte of JSON's first character tells. */
function utf16Of(head: string): string | undefined {
  if (/^(fffe|..00)/.test(head)) return "utf-16le";
  return /^(feff|00)/.test(head) ? "utf-16be" : undefined;
}

async function* fromUtf16(chunks: AsyncIterable<Buffer>, encoding: string): AsyncGenerator<Buffer> {
  const decoder = new TextDecoder(encoding, { fatal: true });
  for await (const chunk of chunks) yield Buffer.from(decoder.decode(chunk, { stream: true }));
  yield Buffer.from(decoder.decode());
}

/** The first bytes in hex, and all the chunks, those included. */
async function peek(stream: AsyncIterable<Buffer>): Promise<{ head: string; chunks: AsyncIterable<Buffer> }> {
  const iterator = stream[Symbol.asyncIterator]();
  let start = Buffer.alloc(0);
  for (let next; start.length < HEAD_BYTES && !(next = await iterator.next()).done;) {
    start = Buffer.concat([start, next.value]);
  }
  async function* chunks(): AsyncGenerator<Buffer> {
    try {
      yield start;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { head: start.toString("hex", 0, HEAD_BYTES), chunks: chunks() };
}

function explain(file: string, cause: unknown): SeracError {
  if (cause instanceof SeracError) return cause;
  const errno = errnoOf(cause) ?? "";
  if (errno.startsWith("Z_")) {
    return new SeracError("invalid", `${file} is a gzip file that is damaged or cut short`, { cause });
  }
  if (errno === "ERR_ENCODING_INVALID_ENCODED_DATA") {
    return new SeracError("invalid", `${file} begins as UTF-16, but is damaged or cut short`, { cause });
  }
  return unreadable(file, cause);
}
