import { brotliDecompressSync, gunzipSync } from "node:zlib";
import { snappyUncompress } from "hyparquet";
import { appendLz4Block } from "../../compression/lz4.js";
import { Output } from "../../compression/output.js";
import { decompressZstd } from "../../compression/zstd.js";

export type Decompressor = (input: Buffer, length: number) => Buffer;

/** By Parquet's names. */
export const PAGE_CODECS: ReadonlyMap<string, Decompressor> = new Map<string, Decompressor>([
  ["UNCOMPRESSED", (input) => input],
  ["SNAPPY", snappy],
  ["GZIP", (input, length) => gunzipSync(input, { maxOutputLength: length, chunkSize: length + 64 })],
  ["BROTLI", (input, length) => brotliDecompressSync(input, { maxOutputLength: length })],
  ["ZSTD", decompressZstd],
  ["LZ4_RAW", lz4Raw],
  ["LZ4", lz4Legacy],
]);

function snappy(input: Buffer, length: number): Buffer {
  const output = Buffer.alloc(length);
  snappyUncompress(input, output);
  return output;
}

function lz4Raw(input: Buffer, length: number): Buffer {
  const output = new Output(input, length);
  appendLz4Block(input, output);
  return output.finish();
}

/** Writers disagreed on what this codec is: most meant Hadoop's framing, and some a bare block. */
function lz4Legacy(input: Buffer, length: number): Buffer {
  try {
    return lz4Hadoop(input, length);
  } catch {
    return lz4Raw(input, length);
  }
}

//   (plain length: u32 | (block length: u32 | block)+)*, big-endian
function lz4Hadoop(input: Buffer, length: number): Buffer {
  const output = new Output(input, length);
  for (let at = 0; at < input.length;) {
    const end = output.length + input.readUInt32BE(at);
    for (at += 4; output.length < end;) {
      const start = at + 4;
      at = start + input.readUInt32BE(at);
      appendLz4Block(input.subarray(start, at), output);
    }
  }
  return output.finish();
}
