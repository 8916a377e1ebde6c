/*
 * A text index. Numbers are little-endian; a term (term.ts) is an f64; offsets count from the first byte.
 *
 *   head        u32 version, u32 rows, u32 blocks, u32 documents, f64 sum of the row lengths
 *               blocks     x term   the first of each block
 *               blocks + 1 x u32    where each block starts, and the last one ends
 *               blocks     x u32    checksum of each block
 *               rows       x u32    row length; 0 for a row that is no document
 *   dictionary  blocks of up to 128 terms, ascending:
 *                 u8 n,  n x term,  n x u16 start of the term's entry within the block,  n x entry
 *               entry: varint rows, varint size of the postings, and then
 *                 the postings themselves, if they take at most 32 bytes
 *                 else u32 offset, u32 checksum
 *   postings    for each row of a term: varint (2 x distance from the row before, or from 0; + 1 if a count follows),
 *               then varint count, if the term occurs more than once in the row
 */
import { checkFormatVersion, corrupt } from "../base/errors.js";
import { type Postings, varintBytes, VarintReader } from "./postings.js";
import type { Term } from "./term.js";

/** Covers the analysis and the hash of terms as well as the layout. */
export const TEXT_FORMAT_VERSION = 1;

export const BLOCK_TERMS = 128;
export const MAX_INLINE_BYTES = 32;
export const POINTER_BYTES = 8;
const FIXED_HEAD_BYTES = 24;
const TERM_BYTES = 8;
const ENTRY_START_BYTES = 2;

export interface CheckedRange {
  readonly offset: number;
  readonly length: number;
  readonly checksum: number;
}

export interface HeadCounts {
  readonly rowCount: number;
  readonly blockCount: number;
  readonly documentCount: number;
  readonly totalLength: number;
}

export interface Head extends HeadCounts {
  readonly firstTerms: Float64Array;
  readonly blockStarts: Uint32Array;
  readonly blockChecksums: Uint32Array;
  readonly rowLengths: Uint32Array;
}

export function viewOf(bytes: Uint8Array): DataView {
  return new DataView(bytes.buffer, bytes.byteOffset, bytes.byteLength);
}

export function headSize(rowCount: number, blockCount: number): number {
  return FIXED_HEAD_BYTES + blockCount * (TERM_BYTES + 8) + 4 + rowCount * 4;
}

/** Writes the counts. The head's arrays are views of `bytes`, for the caller to fill. */
export function startHead(bytes: Uint8Array, counts: HeadCounts): Head {
  const view = viewOf(bytes);
  view.setUint32(0, TEXT_FORMAT_VERSION, true);
  view.setUint32(4, counts.rowCount, true);
  view.setUint32(8, counts.blockCount, true);
  view.setUint32(12, counts.documentCount, true);
  view.setFloat64(16, counts.totalLength, true);
  return headOver(bytes, counts);
}

export function readHead(bytes: Uint8Array, key: string): Head {
  if (bytes.length < FIXED_HEAD_BYTES) throw corrupt(key, `has a text index whose head is only ${bytes.length} bytes`);
  const view = viewOf(bytes);
  checkFormatVersion(key, view.getUint32(0, true), TEXT_FORMAT_VERSION);
  const rowCount = view.getUint32(4, true);
  const blockCount = view.getUint32(8, true);
  const size = headSize(rowCount, blockCount);
  if (bytes.length !== size) throw corrupt(key, `has a text index whose head is ${bytes.length} bytes, not ${size}`);
  const aligned = bytes.byteOffset % TERM_BYTES === 0 ? bytes : new Uint8Array(bytes);
  const documentCount = view.getUint32(12, true);
  return headOver(aligned, { rowCount, blockCount, documentCount, totalLength: view.getFloat64(16, true) });
}

function headOver({ buffer, byteOffset }: Uint8Array, counts: HeadCounts): Head {
  const { rowCount, blockCount, documentCount, totalLength } = counts;
  const firstTerms = new Float64Array(buffer, byteOffset + FIXED_HEAD_BYTES, blockCount);
  const after = (array: ArrayBufferView, length: number) =>
    new Uint32Array(buffer, array.byteOffset + array.byteLength, length);
  const blockStarts = after(firstTerms, blockCount + 1);
  const blockChecksums = after(blockStarts, blockCount);
  const rowLengths = after(blockChecksums, rowCount);
  return { rowCount, blockCount, documentCount, totalLength, firstTerms, blockStarts, blockChecksums, rowLengths };
}

/** What a term adds to the dictionary. Each block takes one byte more. */
export function dictionaryBytes(rowCount: number, postingsBytes: number): number {
  const body = postingsBytes <= MAX_INLINE_BYTES ? postingsBytes : POINTER_BYTES;
  return TERM_BYTES + ENTRY_START_BYTES + varintBytes(rowCount) + varintBytes(postingsBytes) + body;
}

/** Where the term at `position` is, from the start of its block. */
export function termOffset(position: number): number {
  return 1 + position * TERM_BYTES;
}

/** Where the start of the entry at `position` is noted. With `position` = `termCount`, where the entries begin. */
export function entryStartOffset(termCount: number, position: number): number {
  return termOffset(termCount) + position * ENTRY_START_BYTES;
}

/** Postings that are too long for the dictionary. */
export interface PostingsPointer {
  readonly rowCount: number;
  readonly range: CheckedRange;
}

/** Looks in the block that starts at `block` in `bytes`, of which `view` is a view. */
export function findInBlock(
  bytes: Uint8Array,
  view: DataView,
  block: number,
  term: Term,
): Postings | PostingsPointer | undefined {
  const termCount = bytes[block]!;
  for (let low = 0, high = termCount; low < high;) {
    const middle = (low + high) >>> 1;
    const found = view.getFloat64(block + termOffset(middle), true);
    if (found < term) low = middle + 1;
    else if (found > term) high = middle;
    else return readEntry(bytes, view, block + view.getUint16(block + entryStartOffset(termCount, middle), true));
  }
  return undefined;
}

function readEntry(bytes: Uint8Array, view: DataView, start: number): Postings | PostingsPointer {
  const reader = new VarintReader(bytes, start);
  const rowCount = reader.varint();
  const length = reader.varint();
  if (length <= MAX_INLINE_BYTES) return { rowCount, bytes, start: reader.at };
  const offset = view.getUint32(reader.at, true);
  return { rowCount, range: { offset, length, checksum: view.getUint32(reader.at + 4, true) } };
}
