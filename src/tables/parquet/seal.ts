// The seal of a Parquet file lies just before its footer, where nothing points to it. Little-endian:
//
//     u32 CRC-32 of each column chunk, in the footer's order | u32 of the name | u32 of all that and the footer | "Serac" 0 0 1
//
// The CRCs of Parquet's own pages would leave out their headers and the footer.
import { asBuffer, checksum } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import type { ByteRange } from "../../storage/store.js";
import { nameSumOf } from "../seal.js";
import { decodeStruct, numberAt, structAt, structsAt, type ThriftStruct } from "./thrift.js";

// Field ids in parquet.thrift.
const [FILE_ROW_GROUPS, GROUP_CHUNKS, CHUNK_META] = [4, 1, 3];
const META = { storedBytes: 7, dataOffset: 9, dictionaryOffset: 11 };

export const SEAL_MAGIC = Buffer.from("Serac\0\0\x01", "latin1");
const TRAILER_BYTES = 8;
const END_BYTES = 8 + SEAL_MAGIC.length;

export const sealBytes = (chunkCount: number): number => chunkCount * 4 + END_BYTES;

const chunksIn = (footer: ThriftStruct): ThriftStruct[] =>
  structsAt(footer, FILE_ROW_GROUPS).flatMap((group) => structsAt(group, GROUP_CHUNKS));

/** What a writer puts before its footer, for `fillSeal`. */
export function roomForSeal(footer: ThriftStruct): Uint8Array {
  return new Uint8Array(sealBytes(chunksIn(footer).length));
}

/** Fills in the room of a whole file, which will lie at `path`. */
export function fillSeal(bytes: Uint8Array, footer: ThriftStruct, path: string | undefined): Uint8Array {
  const file = asBuffer(bytes);
  const footerAt = footerOffsetOf(file);
  const chunks = chunksIn(footer);
  const start = footerAt - sealBytes(chunks.length);
  let at = start;
  for (const meta of chunks.map((chunk) => structAt(chunk, CHUNK_META))) {
    const offset = numberAt(meta, META.dictionaryOffset) || numberAt(meta, META.dataOffset)!;
    at = file.writeUInt32LE(checksum(file.subarray(offset, offset + numberAt(meta, META.storedBytes)!)), at);
  }
  at = file.writeUInt32LE(nameSumOf(path), at);
  at = file.writeUInt32LE(checksum(file.subarray(footerAt, -TRAILER_BYTES), checksum(file.subarray(start, at))), at);
  SEAL_MAGIC.copy(file, at);
  return bytes;
}

/** A sealed copy of a file that parquet-wasm wrote. */
export function withSeal(bytes: Uint8Array, path: string | undefined): Uint8Array {
  const footerAt = footerOffsetOf(asBuffer(bytes));
  const footer = decodeStruct(bytes.subarray(footerAt, -TRAILER_BYTES));
  const room = roomForSeal(footer).length;
  const sealed = new Uint8Array(bytes.length + room);
  sealed.set(bytes.subarray(0, footerAt));
  sealed.set(bytes.subarray(footerAt), footerAt + room);
  return fillSeal(sealed, footer, path);
}

/** `footer` lacks the trailer. */
export function decodeSeal(path: string, seal: Buffer, footer: Uint8Array): { chunks: number[]; name: number } {
  const nameAt = seal.length - END_BYTES;
  if (checksum(footer, checksum(seal.subarray(0, nameAt + 4))) !== seal.readUInt32LE(nameAt + 4))
    throw corrupt(path, "fails the checksum of its footer");
  return {
    chunks: Array.from({ length: nameAt / 4 }, (_, i) => seal.readUInt32LE(i * 4)),
    name: seal.readUInt32LE(nameAt),
  };
}

/** A chunk of a file without a seal passes. */
export function checkChunk(path: string, chunk: { range: ByteRange; checksum?: number }, bytes: Uint8Array): void {
  if (chunk.checksum !== undefined && checksum(bytes) !== chunk.checksum)
    throw corrupt(path, `fails its checksum in the ${chunk.range.length} bytes from ${chunk.range.offset}`);
}

function footerOffsetOf(file: Buffer): number {
  return file.length - TRAILER_BYTES - file.readUInt32LE(file.length - TRAILER_BYTES);
}
