import { crc32, inflateRawSync } from "node:zlib";
import { decompress as decompressZstd } from "fzstd";
import { snappyUncompress } from "hyparquet";
import { asBuffer, GIB } from "../../base/bytes.js";

const CHECKSUM_BYTES = 4;
/** Its longest copy, of 64 bytes, takes three. */
const MAX_SNAPPY_GROWTH = 22;

/** By the name that a file's header gives. */
export const AVRO_CODECS: ReadonlyMap<string, (block: Buffer) => Buffer> = new Map([
  ["null", (block: Buffer): Buffer => block],
  ["deflate", (block) => inflateRawSync(block, { maxOutputLength: GIB })],
  ["snappy", unsnap],
  // fzstd expects `slice` to copy, which a Buffer's does not.
  ["zstandard", (block) => asBuffer(decompressZstd(new Uint8Array(block)))],
]);

/** A Snappy stream, which begins with its plain length as a varint, and then the CRC-32 of the plain bytes. */
function unsnap(block: Buffer): Buffer {
  let length = 0;
  for (let at = 0, more = true; more; at++) {
    const byte = block.readUInt8(at);
    length += (byte & 0x7f) * 2 ** (7 * at);
    more = byte >= 0x80;
  }
  if (!(length <= Math.min(GIB, MAX_SNAPPY_GROWTH * block.length))) throw new Error(`a block claims ${length} bytes`);
  const plain = Buffer.alloc(length);
  snappyUncompress(block.subarray(0, -CHECKSUM_BYTES), plain);
  if (crc32(plain) !== block.readUInt32BE(block.length - CHECKSUM_BYTES)) throw new Error("a block fails its checksum");
  return plain;
}
