/** The rows that hold a term, in ascending order, each with the number of times. text-format.ts has the encoding. */
export interface Postings {
  readonly rowCount: number;
  /** The postings start at `start` in these bytes, which may hold other things around them. */
  readonly bytes: Uint8Array;
  readonly start: number;
}

export const MAX_VARINT_BYTES = 5;
export const MAX_PAIR_BYTES = 2 * MAX_VARINT_BYTES;
/** Above every row, and every value of a pair, yet small enough to be a fast integer. */
export const END = 2 ** 30 - 1;

export function varintBytes(value: number): number {
  return value < 0x80 ? 1 : ((38 - Math.clz32(value)) / 7) | 0;
}

/** Returns the position after it. */
export function writeVarint(bytes: Uint8Array, at: number, value: number): number {
  for (; value >= 0x80; value >>>= 7) bytes[at++] = value | 0x80;
  bytes[at] = value;
  return at + 1;
}

export function pairBytes(value: number, times: number): number {
  return varintBytes(value * 2) + (times > 1 ? varintBytes(times) : 0);
}

/** A value with a count, which takes no room when it is 1. Returns the position after it. */
export function writePair(bytes: Uint8Array, at: number, value: number, times: number): number {
  if (times === 1) return writeVarint(bytes, at, value * 2);
  return writeVarint(bytes, writeVarint(bytes, at, value * 2 + 1), times);
}

export class VarintReader {
  /** The count of the pair that was read last. */
  times = 0;

  constructor(
    private readonly bytes: Uint8Array,
    public at: number,
  ) {}

  varint(): number {
    let byte = this.bytes[this.at++]!;
    let value = byte & 0x7f;
    for (let shift = 7; byte >= 0x80; shift += 7) {
      byte = this.bytes[this.at++]!;
      value |= (byte & 0x7f) << shift;
    }
    return value;
  }

  pair(): number {
    const flagged = this.varint();
    this.times = (flagged & 1) === 0 ? 1 : this.varint();
    return flagged >> 1;
  }
}

/** Stands on one posting at a time, starting on the first. Past the last, `row` is END. */
export class PostingsCursor extends VarintReader {
  row = 0;
  private left: number;

  constructor(postings: Postings) {
    super(postings.bytes, postings.start);
    this.left = postings.rowCount;
    this.advance();
  }

  advance(): void {
    this.row = this.left-- > 0 ? this.row + this.pair() : END;
  }
}

/** The rows that are in both, each with the lesser count. */
export function intersectPostings(first: Postings, second: Postings): Postings {
  const bytes = new Uint8Array(Math.min(first.rowCount, second.rowCount) * MAX_PAIR_BYTES);
  const a = new PostingsCursor(first);
  const b = new PostingsCursor(second);
  let rowCount = 0;
  let at = 0;
  for (let lastRow = 0; a.row !== END && b.row !== END;) {
    if (a.row === b.row) {
      at = writePair(bytes, at, a.row - lastRow, Math.min(a.times, b.times));
      lastRow = a.row;
      rowCount++;
    }
    (a.row < b.row ? a : b).advance();
  }
  return { rowCount, bytes: bytes.slice(0, at), start: 0 };
}

export function isSet(bitmap: Uint32Array, row: number): boolean {
  return ((bitmap[row >>> 5]! >>> row) & 1) === 1;
}

export function countSet(postings: Postings, bitmap: Uint32Array): number {
  let count = 0;
  for (const cursor = new PostingsCursor(postings); cursor.row !== END; cursor.advance()) {
    if (isSet(bitmap, cursor.row)) count++;
  }
  return count;
}
