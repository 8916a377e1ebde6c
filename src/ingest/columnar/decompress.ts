// Each function takes the length that the input claims for its result, and checks it. None allocates on its word alone.
import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { Decompress } from "fzstd";
import { snappyUncompress } from "hyparquet";
import { asBuffer, KIB, MIB } from "../../base/bytes.js";
import { sliceOf } from "./failures.js";

export type Decompressor = (input: Buffer, length: number) => Buffer;

/** Grows with what is really decoded. */
class Output {
  bytes: Buffer;
  length = 0;

  constructor(
    input: Buffer,
    private readonly claimed: number,
  ) {
    this.bytes = Buffer.allocUnsafe(Math.min(claimed, 4 * input.length + KIB));
  }

  append(input: Uint8Array, start = 0, count = input.length): void {
    if (start + count > input.length) throw new Error("compressed data ends early");
    this.reserve(count);
    if (count > 32) this.bytes.set(input.subarray(start, start + count), this.length);
    else for (let i = 0; i < count; i++) this.bytes[this.length + i] = input[start + i]!;
    this.length += count;
  }

  /** The copy may overlap its source, which repeats it. */
  repeat(distance: number, count: number): void {
    if (distance === 0 || distance > this.length) throw new Error("compressed data refers to bytes before its start");
    this.reserve(count);
    const { bytes } = this;
    for (let at = this.length, end = (this.length += count); at < end; at++) bytes[at] = bytes[at - distance]!;
  }

  finish(): Buffer {
    return checkLength(this.bytes.subarray(0, this.length), this.claimed);
  }

  private reserve(count: number): void {
    const needed = this.length + count;
    if (needed <= this.bytes.length) return;
    if (needed > this.claimed) throw new Error(`compressed data holds more than the ${this.claimed} bytes it claims`);
    const grown = Buffer.allocUnsafe(Math.min(this.claimed, 2 * needed));
    this.bytes.copy(grown, 0, 0, this.length);
    this.bytes = grown;
  }
}

function checkLength(bytes: Buffer, claimed: number): Buffer {
  if (bytes.length === claimed) return bytes;
  throw new Error(`compressed data holds ${bytes.length} bytes, not the ${claimed} it claims`);
}

export const gzip: Decompressor = (input, length) =>
  checkLength(gunzipSync(input, { maxOutputLength: length }), length);

export const brotli: Decompressor = (input, length) =>
  checkLength(brotliDecompressSync(input, { maxOutputLength: length }), length);

/** Snappy's densest element makes 64 bytes of 3. */
const MAX_SNAPPY_RATIO = 22;

export const snappy: Decompressor = (input, length) => {
  if (length > input.length * MAX_SNAPPY_RATIO) throw new Error(`${input.length} bytes of Snappy claim ${length}`);
  const output = Buffer.alloc(length);
  snappyUncompress(input, output);
  return output;
};

//   sequence: token (4 bits of literal length, 4 of match length) | more length | literals | distance: u16 | more length
// The last sequence stops after its literals.
function appendLz4Block(block: Buffer, output: Output): void {
  let at = 0;
  const lengthFrom = (nibble: number): number => {
    let length = nibble;
    for (let more = nibble === 15 ? 255 : 0; more === 255; length += more) more = block.readUInt8(at++);
    return length;
  };
  while (at < block.length) {
    const token = block[at++]!;
    const literals = lengthFrom(token >> 4);
    output.append(block, at, literals);
    if ((at += literals) === block.length) return;
    const distance = block.readUInt16LE(at);
    at += 2;
    output.repeat(distance, lengthFrom(token & 15) + 4);
  }
}

export const lz4Block: Decompressor = (input, length) => {
  const output = new Output(input, length);
  appendLz4Block(input, output);
  return output.finish();
};

/** Spark's form: `plain length: u32be | packed length: u32be | block`, repeated. Others wrote a bare block under its name. */
export const lz4Hadoop: Decompressor = (input, length) => {
  try {
    const output = new Output(input, length);
    for (let at = 0; at < input.length;) {
      const end = output.length + input.readUInt32BE(at);
      for (at += 4; output.length < end; at += 4 + input.readUInt32BE(at)) {
        appendLz4Block(sliceOf(input, at + 4, input.readUInt32BE(at)), output);
      }
    }
    return output.finish();
  } catch {
    return lz4Block(input, length);
  }
};

const LZ4_MAGIC = 0x184d2204;
const LZ4_FLAG = { dictionary: 1, contentSize: 8, blockChecksums: 16 };

//   magic | flags | block size | [content size: u64] | [dictionary: u32] | check | (length: u32 | block | [check: u32])* | 0
// The top bit of a length marks a block that is not compressed.
export const lz4Frame: Decompressor = (input, length) => {
  const flags = input.readUInt8(4);
  if (input.readUInt32LE(0) !== LZ4_MAGIC || flags & LZ4_FLAG.dictionary) throw new Error("an LZ4 frame is malformed");
  const output = new Output(input, length);
  let at = flags & LZ4_FLAG.contentSize ? 15 : 7;
  for (let header; (header = input.readInt32LE(at)) !== 0;) {
    const block = sliceOf(input, at + 4, header & 0x7fffffff);
    if (header < 0) output.append(block);
    else appendLz4Block(block, output);
    at += block.length + (flags & LZ4_FLAG.blockChecksums ? 8 : 4);
  }
  return output.finish();
};

const ZSTD_MAGIC = 0xfd2fb528;
/** fzstd allocates the window that a frame asks for, and cannot follow a longer reference than this. */
const MAX_ZSTD_WINDOW = 32 * MIB;
const ZSTD_RUN_BLOCK = 1;

/** The frame that `input` starts with (RFC 8878, section 3.1.1). */
function firstZstdFrame(input: Buffer): Buffer {
  if (input.readUInt32LE(0) !== ZSTD_MAGIC) throw new Error("a ZSTD frame is malformed");
  const flags = input.readUInt8(4);
  const isOneSegment = (flags & 32) !== 0;
  const sizeAt = (isOneSegment ? 5 : 6) + [0, 1, 2, 4][flags & 3]!;
  const sizeBytes = [Number(isOneSegment), 2, 4, 8][flags >> 6]!;
  const window = isOneSegment ? input.readUIntLE(sizeAt, Math.min(sizeBytes, 6)) : 2 ** (10 + (input[5]! >> 3));
  if (window > MAX_ZSTD_WINDOW) {
    throw new Error(`a ZSTD frame asks for a window of ${window} bytes, which only levels above 20 do`);
  }
  let at = sizeAt + sizeBytes;
  for (let header = 0; (header & 1) === 0;) {
    header = input.readUIntLE(at, 3);
    at += 3 + (((header >> 1) & 3) === ZSTD_RUN_BLOCK ? 1 : header >> 3);
  }
  return sliceOf(input, 0, flags & 4 ? at + 4 : at);
}

export const zstd: Decompressor = (input, length) => {
  const output = new Output(input, length);
  for (let at = 0; at < input.length;) {
    const frame = firstZstdFrame(input.subarray(at));
    // fzstd expects `slice` to copy, which a Buffer's does not.
    const plain = new Uint8Array(frame.buffer, frame.byteOffset, frame.length);
    new Decompress((block) => output.append(asBuffer(block))).push(plain, true);
    at += frame.length;
  }
  return output.finish();
};
