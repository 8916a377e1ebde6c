import { createReadStream } from "node:fs";
import { pipeline } from "node:stream";
import { createGunzip } from "node:zlib";
import { SeracError } from "../../base/errors.js";
import { errnoOf } from "../../storage/system-error.js";
import { unreadable } from "../source.js";

export interface FileBytes {
  /** The first bytes, in hex. */
  readonly magic: string;
  readonly wasGzipped: boolean;
  readonly chunks: AsyncIterable<Buffer>;
  close(): void;
}

const MAGIC_BYTES = 8;
const GZIP = "1f8b";

/** A file's bytes, unpacked if it is gzipped. Its first bytes decide, not its name. */
export async function openBytes(file: string): Promise<FileBytes> {
  const stream = createReadStream(file);
  const peekBytes = async (bytes: AsyncIterable<Buffer>) => {
    const { head, chunks } = await peek(explained(file, bytes), MAGIC_BYTES);
    return { magic: Buffer.concat(head).toString("hex", 0, MAGIC_BYTES), chunks, close: () => void stream.destroy() };
  };
  const plain = await peekBytes(stream);
  if (!plain.magic.startsWith(GZIP)) return { ...plain, wasGzipped: false };
  // A failure reaches the reader through the last stream, so the callback has nothing to do.
  return { ...(await peekBytes(pipeline(plain.chunks, createGunzip(), () => {}))), wasGzipped: true };
}

/** The first chunks, up to a total of `length` or more, and all the chunks, those included. */
export async function peek<Chunk extends { length: number }>(
  stream: AsyncIterable<Chunk>,
  length: number,
): Promise<{ head: Chunk[]; chunks: AsyncIterable<Chunk> }> {
  const iterator = stream[Symbol.asyncIterator]();
  const head: Chunk[] = [];
  for (let held = 0, next; held < length && !(next = await iterator.next()).done; held += next.value.length) {
    head.push(next.value);
  }
  async function* chunks(): AsyncGenerator<Chunk> {
    try {
      yield* head;
      yield* { [Symbol.asyncIterator]: () => iterator };
    } finally {
      await iterator.return?.();
    }
  }
  return { head, chunks: chunks() };
}

async function* explained(file: string, bytes: AsyncIterable<Buffer>): AsyncGenerator<Buffer> {
  try {
    yield* bytes;
  } catch (cause) {
    if (cause instanceof SeracError) throw cause;
    if (!errnoOf(cause)?.startsWith("Z_")) throw unreadable(file, cause);
    throw new SeracError("invalid", `${file} is a gzip file that is damaged or cut short`, { cause });
  }
}
