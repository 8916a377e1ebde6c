// Parquet's encodings. Each is decoded one value at a time, so that no count in a file decides an allocation.
import type { Encoding, SchemaElement } from "hyparquet";
import { sliceOf } from "../failures.js";

/** A value of one of the physical types. INT96 and both byte arrays are Buffers. */
export type Stored = boolean | number | bigint | Buffer;
export type Next<T> = () => T;

export class Cursor {
  at = 0;

  constructor(readonly bytes: Buffer) {}

  take(length: number): Buffer {
    const taken = sliceOf(this.bytes, this.at, length);
    this.at += length;
    return taken;
  }

  /** Exact below 2^53, which no count reaches. */
  count(): number {
    let value = 0;
    for (let scale = 1; scale < 2 ** 53; scale *= 128) {
      const byte = this.bytes.readUInt8(this.at++);
      value += (byte & 127) * scale;
      if (byte < 128) return value;
    }
    throw new Error("a count has no end");
  }

  zigzag(): bigint {
    let value = 0n;
    for (let shift = 0n; shift < 70n; shift += 7n) {
      const byte = this.bytes.readUInt8(this.at++);
      value |= BigInt(byte & 127) << shift;
      if (byte < 128) return (value >> 1n) ^ -(value & 1n);
    }
    throw new Error("a number has no end");
  }
}

/** Up to 32 bits, the lowest first. */
function bitsAt(bytes: Buffer, bit: number, width: number): number {
  const first = Math.floor(bit / 8);
  const shift = bit & 7;
  if (width === 0) return 0;
  if (shift + width <= 8) return (bytes.readUInt8(first) >> shift) & ((1 << width) - 1);
  const word = bytes.readUIntLE(first, (shift + width + 7) >> 3);
  return width <= 24 ? (word >>> shift) & ((1 << width) - 1) : Math.floor(word / (1 << shift)) % 2 ** width;
}

/** The hybrid of repeated and bit-packed runs, which holds levels, booleans and places in a dictionary. */
export class Runs {
  private readonly cursor: Cursor;
  private left = 0;
  private value = 0;
  /** Negative in a repeated run. */
  private bit = -1;

  constructor(
    bytes: Buffer,
    private readonly width: number,
  ) {
    if (width > 32) throw new Error(`a page packs its values in ${width} bits`);
    this.cursor = new Cursor(bytes);
  }

  next(): number {
    while (this.left === 0) this.startRun();
    this.left--;
    if (this.bit < 0) return this.value;
    this.bit += this.width;
    return bitsAt(this.cursor.bytes, this.bit - this.width, this.width);
  }

  private startRun(): void {
    const { cursor, width } = this;
    const header = cursor.count();
    const count = Math.floor(header / 2);
    if (header % 2 === 1) {
      this.left = count * 8;
      this.bit = cursor.at * 8;
      cursor.at += count * width;
    } else {
      this.left = count;
      this.bit = -1;
      this.value = bitsAt(cursor.bytes, cursor.at * 8, width);
      cursor.at += (width + 7) >> 3;
    }
  }
}

interface Miniblock {
  readonly bit: number;
  readonly width: number;
  readonly count: number;
  readonly minDelta: bigint;
}

//   block size | miniblocks in a block | count | first value | (least delta | each miniblock's width | miniblocks)*
/** The first value is given as a miniblock of its own. At the end, the cursor stands after the last one. */
function* miniblocksOf(cursor: Cursor): Generator<Miniblock> {
  const blockSize = cursor.count();
  const perBlock = cursor.count();
  const size = blockSize / perBlock;
  if (!(size > 0 && size % 8 === 0)) throw new Error(`a block of ${blockSize} deltas has ${perBlock} parts`);
  let left = cursor.count() - 1;
  const first = cursor.zigzag();
  if (left >= 0) yield { bit: 0, width: 0, count: 1, minDelta: first };
  while (left > 0) {
    const minDelta = cursor.zigzag();
    for (const width of cursor.take(perBlock)) {
      if (left <= 0) break;
      if (width > 64) throw new Error(`a page packs its deltas in ${width} bits`);
      yield { bit: cursor.at * 8, width, count: Math.min(size, left), minDelta };
      cursor.at += (size * width) / 8;
      left -= size;
    }
  }
}

function deltas(bytes: Buffer, bits: 32 | 64): Next<bigint> {
  const miniblocks = miniblocksOf(new Cursor(bytes));
  let block: Miniblock = { bit: 0, width: 0, count: 0, minDelta: 0n };
  let taken = 0;
  let value = 0n;
  return () => {
    if (taken === block.count) {
      const next = miniblocks.next();
      if (next.done) throw new Error("a page has fewer values than it claims");
      [block, taken] = [next.value, 0];
    }
    const { width, minDelta } = block;
    const bit = block.bit + taken++ * width;
    let delta = BigInt(bitsAt(bytes, bit, Math.min(width, 32)));
    if (width > 32) delta |= BigInt(bitsAt(bytes, bit + 32, width - 32)) << 32n;
    return (value = BigInt.asIntN(bits, value + minDelta + delta));
  };
}

function afterDeltas(bytes: Buffer): Buffer {
  const cursor = new Cursor(bytes);
  for (const miniblocks = miniblocksOf(cursor); !miniblocks.next().done;);
  return bytes.subarray(cursor.at);
}

function deltaLengthArrays(bytes: Buffer): Next<Buffer> {
  const nextLength = deltas(bytes, 32);
  const data = new Cursor(afterDeltas(bytes));
  return () => data.take(Number(nextLength()));
}

function prefixedArrays(bytes: Buffer): Next<Buffer> {
  const nextPrefixLength = deltas(bytes, 32);
  const nextSuffix = deltaLengthArrays(afterDeltas(bytes));
  let value: Buffer = Buffer.alloc(0);
  return () => (value = Buffer.concat([sliceOf(value, 0, Number(nextPrefixLength())), nextSuffix()]));
}

const WIDTHS: Readonly<Record<string, number>> = { INT32: 4, FLOAT: 4, INT64: 8, DOUBLE: 8, INT96: 12 };

function widthOf({ type = "BYTE_ARRAY", type_length = 0 }: SchemaElement): number {
  const width = WIDTHS[type] ?? type_length;
  if (width < 1) throw new Error(`a column of ${type} has no width`);
  return width;
}

export function plain(bytes: Buffer, element: SchemaElement): Next<Stored> {
  const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
  const cursor = new Cursor(bytes);
  let at = 0;
  switch (element.type) {
    case "BOOLEAN":
      return () => bitsAt(bytes, at++, 1) === 1;
    case "INT32":
      return () => view.getInt32(4 * at++, true);
    case "INT64":
      return () => view.getBigInt64(8 * at++, true);
    case "FLOAT":
      return () => view.getFloat32(4 * at++, true);
    case "DOUBLE":
      return () => view.getFloat64(8 * at++, true);
    case "BYTE_ARRAY":
      return () => cursor.take(cursor.take(4).readUInt32LE(0));
    default: {
      const width = widthOf(element);
      return () => cursor.take(width);
    }
  }
}

/** The first bytes of all values come first, then their second bytes, and so on. */
function joinStreams(bytes: Buffer, width: number): Buffer {
  const count = bytes.length / width;
  if (!Number.isInteger(count)) throw new Error("a page ends within a value");
  const joined = Buffer.allocUnsafe(bytes.length);
  for (let at = 0; at < count; at++) {
    for (let byte = 0; byte < width; byte++) joined[at * width + byte] = bytes[byte * count + at]!;
  }
  return joined;
}

function lookUps(bytes: Buffer, dictionary: readonly Stored[]): Next<Stored> {
  const places = new Runs(bytes.subarray(1), bytes.readUInt8(0));
  return () => {
    const value = dictionary[places.next()];
    if (value === undefined) throw new Error("a page refers to a value that its dictionary lacks");
    return value;
  };
}

/** The values are always of the element's physical type. */
export function decoderOf(
  encoding: Encoding,
  bytes: Buffer,
  element: SchemaElement,
  dictionary: readonly Stored[],
): Next<Stored> {
  const { type } = element;
  const isBytes = type === "BYTE_ARRAY" || type === "FIXED_LEN_BYTE_ARRAY";
  if (encoding === "PLAIN") return plain(bytes, element);
  if (encoding === "PLAIN_DICTIONARY" || encoding === "RLE_DICTIONARY") return lookUps(bytes, dictionary);
  if (encoding === "BYTE_STREAM_SPLIT") return plain(joinStreams(bytes, widthOf(element)), element);
  if (encoding === "DELTA_LENGTH_BYTE_ARRAY" && isBytes) return deltaLengthArrays(bytes);
  if (encoding === "DELTA_BYTE_ARRAY" && isBytes) return prefixedArrays(bytes);
  if (encoding === "DELTA_BINARY_PACKED" && type === "INT64") return deltas(bytes, 64);
  if (encoding === "DELTA_BINARY_PACKED" && type === "INT32") {
    const next = deltas(bytes, 32);
    return () => Number(next());
  }
  if (encoding === "RLE" && type === "BOOLEAN") {
    const runs = new Runs(bytes.subarray(4), 1);
    return () => runs.next() === 1;
  }
  throw new Error(`a page of ${type} has the encoding ${encoding}, which cannot be read`);
}
