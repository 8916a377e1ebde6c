import type { Json } from "../../../base/json.js";
import { lz4Frame, zstd } from "../decompress.js";
import { sliceOf } from "../failures.js";
import type { FlatTable } from "./flat-table.js";

/** One field's values in one batch. */
export interface ArrowArray {
  readonly length: number;
  /** The caller keeps `at` below the length. */
  get(at: number): Json;
  /** Some values of an array of numbers. Undefined if one of them is null. */
  floats?(start: number, count: number): Float32Array | undefined;
  /** One value of an array of lists, if it holds numbers alone. */
  vector?(at: number): Float32Array | undefined;
}

export interface Slots {
  readonly length: number;
  /** Absent if none is null. */
  readonly isNull?: (at: number) => boolean;
}

const CODECS = [lz4Frame, zstd];
const NOT_COMPRESSED = -1;

/** Hands out a batch's nodes and buffers, which lie in the depth-first order of the schema's fields. */
export class BatchBody {
  readonly rowCount: number;
  /** The size of all buffers, once decompressed. */
  readonly bytes: number = 0;
  private readonly nodes: Iterator<number>;
  private readonly variadicCounts: Iterator<number>;
  private readonly buffers: Buffer[] = [];
  private readonly codec: number | undefined;

  constructor(header: FlatTable, body: Buffer) {
    this.rowCount = header.integer(0, 8);
    this.nodes = longsOf(header.vector(1, 16)).values();
    this.codec = header.table(3)?.integer(0, 1);
    this.variadicCounts = longsOf(header.vector(4, 8)).values();
    const ranges = longsOf(header.vector(2, 16));
    for (let at = ranges.length - 2; at >= 0; at -= 2) {
      const stored = sliceOf(body, ranges[at]!, ranges[at + 1]!);
      this.buffers.push(stored);
      this.bytes += Math.max(this.plainLengthOf(stored), stored.length);
    }
  }

  /** For the types that have no validity buffer. */
  nextNode(): { length: number; nullCount: number } {
    return { length: nextCount(this.nodes), nullCount: nextCount(this.nodes) };
  }

  nextSlots(): Slots {
    const { length, nullCount } = this.nextNode();
    const validity = this.nextBuffer(nullCount === 0 ? 0 : length / 8);
    return nullCount === 0 ? { length } : { length, isNull: (at) => !bitOf(validity, at) };
  }

  nextBuffer(minBytes = 0): Buffer {
    const stored = this.buffers.pop();
    if (!stored) throw new Error("a batch has fewer buffers than its schema needs");
    const bytes = this.codec === undefined || stored.length === 0 ? stored : this.decompress(stored, this.codec);
    if (bytes.length < minBytes) throw new Error(`a buffer has ${bytes.length} of its ${Math.ceil(minBytes)} bytes`);
    return bytes;
  }

  nextVariadicBuffers(): Buffer[] {
    const buffers: Buffer[] = [];
    for (let count = nextCount(this.variadicCounts); count > 0; count--) buffers.push(this.nextBuffer());
    return buffers;
  }

  /** Called with the top-level arrays, once they are all open. */
  checkComplete(arrays: readonly ArrowArray[]): void {
    if (this.buffers.length > 0 || !this.nodes.next().done) throw new Error("a batch does not match its schema");
    if (arrays.every(({ length }) => length === this.rowCount)) return;
    throw new Error(`a batch of ${this.rowCount} rows has a column of another length`);
  }

  private plainLengthOf(stored: Buffer): number {
    return this.codec === undefined || stored.length === 0 ? stored.length : Number(stored.readBigInt64LE(0));
  }

  private decompress(stored: Buffer, codec: number): Buffer {
    const length = this.plainLengthOf(stored);
    if (length === NOT_COMPRESSED) return stored.subarray(8);
    const decompressor = CODECS[codec];
    if (!decompressor) throw new Error(`a batch names compression ${codec}, which is neither LZ4 nor ZSTD`);
    return length === 0 ? Buffer.alloc(0) : decompressor(stored.subarray(8), length);
  }
}

export function bitOf(bitmap: Buffer, at: number): boolean {
  return (bitmap[Math.floor(at / 8)]! & (1 << (at & 7))) !== 0;
}

/** An array whose nulls never reach `get`. */
export function arrayOf({ length, isNull }: Slots, get: (at: number) => Json): ArrowArray {
  return { length, get: isNull ? (at) => (isNull(at) ? null : get(at)) : get };
}

/** Reads a buffer of 32-bit or 64-bit offsets. */
export function offsetsOf(bytes: Buffer, width: 4 | 8): (at: number) => number {
  return width === 4 ? (at) => bytes.readInt32LE(4 * at) : (at) => Number(bytes.readBigInt64LE(8 * at));
}

function longsOf(bytes: Buffer): number[] {
  return Array.from({ length: bytes.length / 8 }, (_, at) => Number(bytes.readBigInt64LE(8 * at)));
}

function nextCount(counts: Iterator<number>): number {
  const next = counts.next();
  if (next.done || !Number.isSafeInteger(next.value) || next.value < 0) throw new Error("a batch has a bad length");
  return next.value;
}
