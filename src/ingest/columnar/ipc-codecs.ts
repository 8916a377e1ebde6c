// The codecs of Arrow IPC. Each checks the length that a buffer claims, and none allocates on its word alone.
import { appendLz4Block } from "../../tables/compression/lz4.js";
import { Output } from "../../tables/compression/output.js";
import { decompressZstd } from "../../tables/compression/zstd.js";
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
  compressionRegistry.set(CompressionType.ZSTD, codecOf(decompressZstd));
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
