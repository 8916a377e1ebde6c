// The framing that SDKs put around a streamed body, inside whatever HTTP itself does:
//
//   <size in hex>[;chunk-signature=<hex>] CRLF <bytes> CRLF     any number of times
//   0[;chunk-signature=<hex>] CRLF
//   <name>:<value> CRLF                                         trailers, if any
//   CRLF
import { createHash } from "node:crypto";
import { quote } from "../../base/errors.js";
import type { ChunkSignatures } from "../auth/signature.js";
import { fail } from "./s3-error.js";

const MAX_LINE_BYTES = 1024;
const MAX_TRAILER_LINES = 16;
const TRAILER_SIGNATURE = "x-amz-trailer-signature";
const LINE_FEED = 0x0a;
const CHUNK_HEAD = /^([0-9a-f]{1,13})(?:;chunk-signature=(.*)|;.*)?$/i;

/**
 * Yields the payload without copying it, whatever the size of a chunk, and then fills `trailers`. A chunk is held to
 * `signatures` only after its bytes have been yielded, so nothing may take effect before the end.
 */
export async function* decodeAwsChunked(
  body: AsyncIterable<Buffer>,
  trailers: Map<string, string>,
  signatures?: ChunkSignatures,
): AsyncGenerator<Buffer> {
  const input = new Input(body[Symbol.asyncIterator]());
  for (;;) {
    const head = (await input.line()) ?? endedEarly();
    const [, hex, signature] = CHUNK_HEAD.exec(head) ?? [];
    let left = Number.parseInt(hex ?? misframed(`${quote(head)} is not the size of a chunk`), 16);
    const isLast = left === 0;
    const hasher = signatures && createHash("sha256");
    while (left > 0) {
      const piece = (await input.take(left)) ?? endedEarly();
      left -= piece.length;
      hasher?.update(piece);
      yield piece;
    }
    if (hasher) signatures.checkChunk(signature, hasher.digest("hex"));
    if (isLast) break;
    if (((await input.line()) ?? endedEarly()) !== "") misframed("a chunk is longer than its stated size");
  }
  // Clients differ in the blank lines that they put among and after the trailers.
  for (let count = 0, line; (line = await input.line()) !== undefined; count++) {
    const colon = line.indexOf(":");
    if (colon > 0) trailers.set(line.slice(0, colon).trim().toLowerCase(), line.slice(colon + 1).trim());
    if ((colon <= 0 && line !== "") || count >= MAX_TRAILER_LINES) {
      fail("MalformedTrailerError", `${quote(line)} follows the last chunk, and is not one of a few trailers`);
    }
  }
  const signature = trailers.get(TRAILER_SIGNATURE);
  trailers.delete(TRAILER_SIGNATURE);
  if (signature !== undefined || trailers.size > 0) signatures?.checkTrailers(signature, trailers);
}

function endedEarly(): never {
  fail("IncompleteBody", "the aws-chunked body ends before its last chunk");
}

function misframed(problem: string): never {
  fail("InvalidRequest", `the body is not aws-chunked as its headers say: ${problem}`);
}

class Input {
  private pending: Buffer = Buffer.alloc(0);

  constructor(private readonly source: AsyncIterator<Buffer>) {}

  /** At least one byte and at most `limit`, or undefined at the end. */
  async take(limit: number): Promise<Buffer | undefined> {
    return (await this.fill()) ? this.cut(limit) : undefined;
  }

  /** Without its line ending, or undefined at the end. */
  async line(): Promise<string | undefined> {
    let line = "";
    while (!line.endsWith("\n") && (await this.fill())) {
      const length = this.pending.indexOf(LINE_FEED) + 1 || this.pending.length;
      if (line.length + length > MAX_LINE_BYTES) misframed(`a line has more than ${MAX_LINE_BYTES} bytes`);
      line += this.cut(length).toString("latin1");
    }
    return line === "" ? undefined : line.replace(/\r?\n$/, "");
  }

  private cut(length: number): Buffer {
    const piece = this.pending.subarray(0, length);
    this.pending = this.pending.subarray(piece.length);
    return piece;
  }

  private async fill(): Promise<boolean> {
    while (this.pending.length === 0) {
      const next = await this.source.next();
      if (next.done) return false;
      this.pending = next.value;
    }
    return true;
  }
}
