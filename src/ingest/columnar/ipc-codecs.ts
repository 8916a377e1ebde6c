// The codecs of Arrow IPC. Each checks the length that a buffer claims, and none allocates on its word alone.
import { Decompress } from "fzstd";
import { asBuffer, KIB, MIB } from "../../base/bytes.js";
import { loadArrow } from "../../tables/parquet/libraries.js";
import { sliceOf } from "./failures.js";

type Decompressor = (input: Buffer, length: number) => Buffer;

const LENGTH_BYTES = 8;

/** What a compressed batch's buffer claims to hold. -1 means that it is stored as it is. */
export function claimedLength(stored: Buffer): number {
  return Number(stored.readBigInt64LE(0));
}

export function registerCodecs(): void {
  const { compressionRegistry, CompressionType } = loadArrow();
  const codecOf = (decompress: Decompressor) => ({
    decode({ buffer, byteOffset, length }: Uint8Array): Uint8Array {
      // apache-arrow passes a view that starts just after the claimed length, and does not check that itself.
      const stored = Buffer.from(buffer, byteOffset - LENGTH_BYTES, length + LENGTH_BYTES);
      const claimed = claimedLength(stored);
      return claimed === 0 ? new Uint8Array() : decompress(stored.subarray(LENGTH_BYTES), claimed);
    },
  });
  compressionRegistry.set(CompressionType.LZ4_FRAME, codecOf(lz4Frame));
  compressionRegistry.set(CompressionType.ZSTD, codecOf(zstd));
}

/** Grows with what is really decoded. */
class Output {
  private bytes: Buffer;
  private length = 0;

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
    if (this.length === this.claimed) return this.bytes;
    throw new Error(`compressed data holds ${this.length} bytes, not the ${this.claimed} it claims`);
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

// LZ4 is decoded here because no library that was tried is fit for untrusted bytes. On a frame with one bad block
// length, lz4js 0.2.0 had not returned after 25 s, and @foxglove/wasm-lz4 1.0.2 failed on every later, good frame.
//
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

const LZ4_MAGIC = 0x184d2204;
const LZ4_FLAG = { dictionary: 1, contentSize: 8, blockChecksums: 16 };

//   magic | flags | block size | [content size: u64] | [dictionary: u32] | check | (length: u32 | block | [check: u32])* | 0
// The top bit of a length marks a block that is not compressed.
const lz4Frame: Decompressor = (input, length) => {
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

const zstd: Decompressor = (input, length) => {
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
