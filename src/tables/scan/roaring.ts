// Roaring bitmaps in their portable form (github.com/RoaringBitmap/RoaringFormatSpec). All is little-endian.
//
//   64 bits:    bitmap count: u64 | (high half: u32 | 32-bit bitmap)*
//   32 bits:    cookie | (high half: u16 | cardinality - 1: u16)* | [offset: u32]* | container*
//   cookie:     12346: u32 | container count: u32,  or  12347: u16 | count - 1: u16 | a bit for each container of runs
//   container:  value: u16 *,  or 65,536 bits if it has more than 4,096 values,  or  count: u16 | (start | length - 1)*
import { asBuffer } from "../../base/bytes.js";

const COOKIE = 12346;
const COOKIE_WITH_RUNS = 12347;
const MAX_ARRAY_VALUES = 4096;
const CONTAINER_VALUES = 2 ** 16;
/** With runs, fewer containers than this have no offsets. */
const LEAST_WITH_OFFSETS = 4;

/**
 * The values of the bitmap at `start`, ascending, and where it ends. It throws a plain error at malformed bytes, and at
 * more than `limit` values, of which a few bytes can claim billions.
 */
export function decodeRoaring32(
  input: Uint8Array,
  start: number,
  limit: number,
): { values: Float64Array; end: number } {
  const bytes = asBuffer(input);
  const cookie = bytes.readUInt32LE(start);
  const hasRuns = (cookie & 0xffff) === COOKIE_WITH_RUNS;
  if (!hasRuns && cookie !== COOKIE) throw new Error("a bitmap has the wrong cookie");
  const count = hasRuns ? (cookie >>> 16) + 1 : bytes.readUInt32LE(start + 4);
  const headersAt = start + 4 + (hasRuns ? Math.ceil(count / 8) : 4);
  const cardinalityOf = (container: number): number => bytes.readUInt16LE(headersAt + 4 * container + 2) + 1;
  let total = 0;
  for (let i = 0; i < count; i++) total += cardinalityOf(i);
  if (total > limit) throw new Error(`a bitmap has ${total} values, where at most ${limit} can be`);

  const values = new Float64Array(total);
  let filled = 0;
  let at = headersAt + count * (hasRuns && count < LEAST_WITH_OFFSETS ? 4 : 8);
  for (let i = 0; i < count; i++) {
    const base = bytes.readUInt16LE(headersAt + 4 * i) * CONTAINER_VALUES;
    const end = filled + cardinalityOf(i);
    const add = (low: number): void => {
      const isInOrder = filled === 0 || values[filled - 1]! < base + low;
      if (filled === end || low >= CONTAINER_VALUES || !isInOrder) throw new Error("a bitmap's container is malformed");
      values[filled++] = base + low;
    };
    if (hasRuns && bytes[start + 4 + (i >> 3)]! & (1 << (i & 7))) at = readRuns(bytes, at, add);
    else if (cardinalityOf(i) > MAX_ARRAY_VALUES) at = readBits(bytes, at, add);
    else for (; filled < end; at += 2) add(bytes.readUInt16LE(at));
    if (filled !== end) throw new Error("a bitmap's container has fewer values than it claims");
  }
  return { values, end: at };
}

function readRuns(bytes: Buffer, start: number, add: (low: number) => void): number {
  const end = start + 2 + 4 * bytes.readUInt16LE(start);
  for (let at = start + 2; at < end; at += 4) {
    const first = bytes.readUInt16LE(at);
    for (let low = first, last = first + bytes.readUInt16LE(at + 2); low <= last; low++) add(low);
  }
  return end;
}

function readBits(bytes: Buffer, start: number, add: (low: number) => void): number {
  for (let low = 0; low < CONTAINER_VALUES; low += 32) {
    for (let word = bytes.readInt32LE(start + low / 8); word !== 0; word &= word - 1) {
      add(low + 31 - Math.clz32(word & -word));
    }
  }
  return start + CONTAINER_VALUES / 8;
}

/** As `decodeRoaring32`, for a 64-bit bitmap at the start of `input`. */
export function decodeRoaring64(input: Uint8Array, limit: number): Float64Array {
  const bytes = asBuffer(input);
  const parts: Float64Array[] = [];
  let [at, total, lastBase] = [8, 0, -1];
  for (let left = Number(bytes.readBigUInt64LE()); left > 0; left--) {
    const base = bytes.readUInt32LE(at) * 2 ** 32;
    if (base <= lastBase || !Number.isSafeInteger(base)) throw new Error("a bitmap's keys are out of order or range");
    const { values, end } = decodeRoaring32(bytes, at + 4, limit - total);
    parts.push(base === 0 ? values : values.map((value) => base + value));
    [at, total, lastBase] = [end, total + values.length, base];
  }
  return concatPositions(parts);
}

export function concatPositions(parts: readonly Float64Array[]): Float64Array {
  if (parts.length === 1) return parts[0]!;
  const all = new Float64Array(parts.reduce((sum, part) => sum + part.length, 0));
  let at = 0;
  for (const part of parts) {
    all.set(part, at);
    at += part.length;
  }
  return all;
}
