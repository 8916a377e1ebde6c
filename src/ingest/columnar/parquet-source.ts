// A Parquet file as parquet-wasm is shown it.
//
//   "PAR1" | row groups | footer | footer length: u32 | "PAR1"
import type { FileHandle } from "node:fs/promises";
import { type FileMetaData, parquetMetadata, type SchemaElement } from "hyparquet";
import { checkFits } from "./cells.js";

const TRAILER_BYTES = 8;

/** All that parquet-wasm uses of a Blob. Node 20's own file Blobs go wrong past 4 GiB. */
export interface Source {
  readonly size: number;
  slice(start: number, end: number): { arrayBuffer(): Promise<ArrayBuffer> };
}

/** The file's first `length` bytes, and then `tail`. */
export function sourceOf(file: FileHandle, length: number, tail: Buffer = Buffer.alloc(0)): Source {
  const size = length + tail.length;
  async function read(start: number, end: number): Promise<ArrayBuffer> {
    checkFits(start, end);
    checkFits(end, size);
    const bytes = new Uint8Array(end - start);
    for (let at = start; at < Math.min(end, length);) {
      const { bytesRead } = await file.read(bytes, at - start, Math.min(end, length) - at, at);
      if (bytesRead === 0) throw new Error("it became shorter while it was read");
      at += bytesRead;
    }
    if (end > length) tail.copy(bytes, Math.max(0, length - start), Math.max(0, start - length), end - length);
    return bytes.buffer;
  }
  return { size, slice: (start, end) => ({ arrayBuffer: () => read(start, end) }) };
}

/** The footer, and all that follows it. */
export async function readTail({ size, slice }: Source): Promise<Buffer> {
  const last = async (length: number) => Buffer.from(await slice(size - length, size).arrayBuffer());
  return last((await last(TRAILER_BYTES)).readUInt32LE(0) + TRAILER_BYTES);
}

export function parseTail(tail: Buffer): FileMetaData {
  return parquetMetadata(new Uint8Array(tail).buffer, { geoparquet: false });
}

/** How a schema element starts in Thrift: the type INT96, perhaps a length, the repetition, and the name's tag. */
// eslint-disable-next-line no-control-regex -- it matches bytes
const INT96_ELEMENT = /\x15\x06(?:\x25|\x15[\0-\x7f]\x15)([\0\x02\x04])\x18/g;

/**
 * Relabels INT96 columns as binaries of 12 bytes, which are stored in the same way. Undefined if there is none.
 * parquet-wasm would wrap a time outside 1677-2262 around 64 bits, and Spark's 9999-12-31 is one.
 */
export function withInt96AsBytes(tail: Buffer, schema: readonly SchemaElement[]): Buffer | undefined {
  let left = schema.filter(({ type }) => type === "INT96").length;
  if (left === 0) return undefined;
  // The schema comes first in a footer, so later matches are something else.
  const relabel = (match: string, repetition: string) => (left-- > 0 ? `\x15\x0e\x15\x18\x15${repetition}\x18` : match);
  const changed = Buffer.from(tail.toString("latin1").replace(INT96_ELEMENT, relabel), "latin1");
  changed.writeUInt32LE(changed.length - TRAILER_BYTES, changed.length - TRAILER_BYTES);
  const after = parseTail(changed).schema;
  const wanted = schema.map(({ type }) => (type === "INT96" ? "FIXED_LEN_BYTE_ARRAY" : type));
  if (wanted.every((type, at) => after[at]?.type === type)) return changed;
  throw new Error("its footer describes an INT96 column in an unknown way");
}
