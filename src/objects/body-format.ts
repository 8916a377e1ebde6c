// A stored body. Its size is in the record that names it.
//
//     "SRBD"  u32 format version
//     for each 64 KiB of content, of which the last may be shorter:   the content  u32 CRC-32
//
// Numbers are little-endian. Each CRC also covers the body's id and the block's number, so that a block in the
// wrong place is caught.

import { crc32 } from "node:zlib";
import { KIB, asBuffer } from "../base/bytes.js";
import { checkFormatVersion, corrupt } from "../base/errors.js";
import type { ByteRange } from "../storage/store.js";
import type { Body } from "./records.js";

export const BLOCK_BYTES = 64 * KIB;
const MAGIC = "SRBD";
const FORMAT_VERSION = 1;
const HEADER_BYTES = 8;
const CRC_BYTES = 4;
const STORED_BLOCK_BYTES = BLOCK_BYTES + CRC_BYTES;

export const HEADER_RANGE: ByteRange = { offset: 0, length: HEADER_BYTES };

/** Blocks `first` to `end - 1`. */
export interface Blocks {
  readonly first: number;
  readonly end: number;
}

const crcOf = (bodyId: string, block: number, content: Uint8Array): number =>
  crc32(content, crc32(`${bodyId}/${block}`));

/** Every piece that it yields is new memory, so the producer may fill the same buffer again. */
export async function* encodeBody(bodyId: string, content: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
  const header = Buffer.alloc(HEADER_BYTES, MAGIC);
  header.writeUInt32LE(FORMAT_VERSION, MAGIC.length);
  yield header;

  let [block, filled] = [0, 0];
  let stored = Buffer.allocUnsafe(STORED_BLOCK_BYTES);
  const seal = () => stored.subarray(0, stored.writeUInt32LE(crcOf(bodyId, block, stored.subarray(0, filled)), filled));
  for await (let chunk of content) {
    while (chunk.length > 0) {
      const piece = chunk.subarray(0, BLOCK_BYTES - filled);
      stored.set(piece, filled);
      filled += piece.length;
      chunk = chunk.subarray(piece.length);
      if (filled < BLOCK_BYTES) break;
      yield seal();
      [block, filled, stored] = [block + 1, 0, Buffer.allocUnsafe(STORED_BLOCK_BYTES)];
    }
  }
  if (filled > 0) yield seal();
}

/** Where the blocks lie. The first block comes with the header. */
export function storedRangeOf({ size }: Body, { first, end }: Blocks): ByteRange {
  const offset = first === 0 ? 0 : HEADER_BYTES + first * STORED_BLOCK_BYTES;
  return { offset, length: HEADER_BYTES + Math.min(size, end * BLOCK_BYTES) + end * CRC_BYTES - offset };
}

export function checkHeader(objectKey: string, bytes: Uint8Array): void {
  const header = asBuffer(bytes);
  if (header.length < HEADER_BYTES || header.toString("latin1", 0, MAGIC.length) !== MAGIC) {
    throw corrupt(objectKey, "does not begin like a body");
  }
  checkFormatVersion(objectKey, header.readUInt32LE(MAGIC.length), FORMAT_VERSION);
}

/** The content of each block, from the bytes at `storedRangeOf`. */
export function decodeBlocks(objectKey: string, body: Body, blocks: Blocks, bytes: Uint8Array): Uint8Array[] {
  if (blocks.first === 0) checkHeader(objectKey, bytes);
  if (bytes.length !== storedRangeOf(body, blocks).length) throw corrupt(objectKey, "is cut short");
  const stored = asBuffer(bytes).subarray(blocks.first === 0 ? HEADER_BYTES : 0);
  return Array.from({ length: blocks.end - blocks.first }, (_, i) => {
    const crcAt = Math.min((i + 1) * STORED_BLOCK_BYTES, stored.length) - CRC_BYTES;
    const content = stored.subarray(i * STORED_BLOCK_BYTES, crcAt);
    const block = blocks.first + i;
    if (crcOf(body.id, block, content) !== stored.readUInt32LE(crcAt)) {
      throw corrupt(objectKey, `fails its checksum in block ${block}`);
    }
    return content;
  });
}
