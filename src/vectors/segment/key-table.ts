import { bisect } from "../../base/bisect.js";
import { asBuffer } from "../../base/bytes.js";
import { compareUtf8 } from "../../base/utf8-order.js";

/** A segment's keys as stored: no object a row. */
export interface KeyColumn {
  readonly bytes: Uint8Array;
  readonly ends: Uint32Array;
  /** The rows in the order of their keys. */
  readonly order: Uint32Array;
}

export function encodeKeys(keys: readonly string[]): KeyColumn {
  let length = 0;
  const ends = Uint32Array.from(keys, (key) => (length += Buffer.byteLength(key)));
  // One by one, because together they may be longer than a string can be.
  const bytes = Buffer.alloc(length);
  keys.forEach((key, row) => bytes.write(key, ends[row - 1] ?? 0));
  return { bytes, ends, order: Uint32Array.from(keys.keys()).sort((a, b) => compareUtf8(keys[a]!, keys[b]!)) };
}

/** Finds a row by its key, and a key by its row. Keys are unique within a segment. */
export class KeyTable {
  readonly order: Uint32Array;
  private readonly bytes: Buffer;
  private readonly ends: Uint32Array;

  constructor({ bytes, ends, order }: KeyColumn) {
    this.bytes = asBuffer(bytes);
    this.ends = ends;
    this.order = order;
  }

  keyOf(row: number): string {
    return this.bytes.toString("utf8", row === 0 ? 0 : this.ends[row - 1], this.ends[row]);
  }

  /** -1 if no row has the key. */
  find(key: string): number {
    const wanted = Buffer.from(key);
    const row = this.order[bisect(this.order.length, (rank) => this.compare(this.order[rank]!, wanted) < 0)];
    return row !== undefined && this.compare(row, wanted) === 0 ? row : -1;
  }

  /** The rows that have the keys of some rows of `other`, which come in the order of their keys. */
  findAll(other: KeyTable, otherRows: Uint32Array): number[] {
    const { order } = this;
    const found: number[] = [];
    let rank = 0;
    for (const wanted of otherRows) {
      const [from, to] = [wanted === 0 ? 0 : other.ends[wanted - 1]!, other.ends[wanted]!];
      // Steps that double, and then halve: a key that lies near the last one costs few comparisons.
      for (let step = 1, isGrowing = true; step > 0; step = isGrowing ? step * 2 : step >> 1) {
        if (rank + step <= order.length && this.compare(order[rank + step - 1]!, other.bytes, from, to) < 0)
          rank += step;
        else isGrowing = false;
      }
      if (rank === order.length) break;
      if (this.compare(order[rank]!, other.bytes, from, to) === 0) found.push(order[rank]!);
    }
    return found;
  }

  /** The place in `order` of the first key after this one. */
  rankAfter(key: string): number {
    const wanted = Buffer.from(key);
    return bisect(this.order.length, (rank) => this.compare(this.order[rank]!, wanted) <= 0);
  }

  /** The rows whose keys begin with a prefix. */
  rowsUnder(prefix: string): Uint32Array {
    const wanted = Buffer.from(prefix);
    const rankOf = (bound: Buffer): number =>
      bisect(this.order.length, (rank) => this.compare(this.order[rank]!, bound) < 0);
    // UTF-8 has no byte 0xff.
    return this.order.subarray(rankOf(wanted), rankOf(Buffer.concat([wanted, Buffer.of(0xff)])));
  }

  /** The order of two rows' keys. */
  compareRows(a: number, b: number): number {
    return this.compare(a, this.bytes, b === 0 ? 0 : this.ends[b - 1]!, this.ends[b]);
  }

  // Buffer.compare costs more in its call than this loop does on keys of the usual length.
  private compare(row: number, wanted: Uint8Array, from = 0, to = wanted.length): number {
    const start = row === 0 ? 0 : this.ends[row - 1]!;
    const length = this.ends[row]! - start;
    for (let i = 0; i < length && i < to - from; i++) {
      const gap = this.bytes[start + i]! - wanted[from + i]!;
      if (gap !== 0) return gap;
    }
    return length - (to - from);
  }
}
