import { bisect } from "../../base/bisect.js";
import type { Json } from "../../base/json.js";
import { addRow, type Bitmap, emptyBitmap } from "../bitmap.js";

export type Scalar = string | number | bigint | boolean;

/** The scalars that a filter sees in a value: itself, or the elements of an array. */
export function scalarsOf(value: Json): Scalar[] {
  return (Array.isArray(value) ? value : [value]).filter((item) => typeof item !== "object");
}

/** Roughly what a distinct value takes in a Map, its text aside. */
const MAP_ENTRY_BYTES = 64;
const FIXED_BYTES = 512;

/** Collects one field's values, in any order of rows. */
export class PostingsBuilder {
  private readonly present: Bitmap;
  private readonly rows: number[] = [];
  private readonly values: Scalar[] = [];

  constructor(rowCount: number) {
    this.present = emptyBitmap(rowCount);
  }

  add(row: number, value: Json): void {
    addRow(this.present, row);
    for (const scalar of scalarsOf(value)) {
      this.rows.push(row);
      this.values.push(scalar);
    }
  }

  build(): Postings {
    const sorted = Float64Array.from(this.values.filter((value) => typeof value === "number")).sort();
    const numbers = sorted.filter((value, i) => value !== sorted[i - 1]);
    const others = new Map<Scalar, number>();
    const codes = Uint32Array.from(this.values, (value) => {
      if (typeof value === "number") return bisect(numbers.length, (i) => numbers[i]! < value);
      if (!others.has(value)) others.set(value, numbers.length + others.size);
      return others.get(value)!;
    });

    const starts = new Uint32Array(numbers.length + others.size + 1);
    for (const code of codes) starts[code + 1]!++;
    for (let code = 1; code < starts.length; code++) starts[code]! += starts[code - 1]!;
    const rows = new Uint32Array(codes.length);
    const filled = starts.slice();
    codes.forEach((code, i) => (rows[filled[code]!++] = this.rows[i]!));
    return new Postings(this.present, numbers, others, starts, rows);
  }
}

/**
 * For one field of one segment, the rows that hold each value. Each distinct value has a code; numbers have the
 * first codes, in order, so that a range of numbers is one stretch of rows.
 */
export class Postings {
  /** The rows that have the field, whatever its value. */
  readonly present: Bitmap;
  readonly memoryBytes: number;
  private readonly numbers: Float64Array;
  private readonly others: ReadonlyMap<Scalar, number>;
  private readonly bigints: bigint[];
  private readonly starts: Uint32Array;
  private readonly rows: Uint32Array;

  constructor(
    present: Bitmap,
    numbers: Float64Array,
    others: ReadonlyMap<Scalar, number>,
    starts: Uint32Array,
    rows: Uint32Array,
  ) {
    this.present = present;
    this.numbers = numbers;
    this.others = others;
    this.bigints = [...others.keys()].filter((value) => typeof value === "bigint");
    this.starts = starts;
    this.rows = rows;
    let bytes = FIXED_BYTES + present.byteLength + numbers.byteLength + starts.byteLength + rows.byteLength;
    for (const value of others.keys()) bytes += MAP_ENTRY_BYTES + (typeof value === "string" ? value.length : 0);
    this.memoryBytes = bytes;
  }

  markEqual(value: Scalar, out: Bitmap): void {
    const code =
      typeof value === "number" ? bisect(this.numbers.length, (i) => this.numbers[i]! < value) : this.others.get(value);
    if (code === undefined || (typeof value === "number" && this.numbers[code] !== value)) return;
    this.markCodes(code, code + 1, out);
  }

  /** Marks the numbers that pass a test which holds either for all up to some bound, or for all from it. */
  markNumbers(passes: (value: number | bigint) => boolean, out: Bitmap): void {
    const { numbers } = this;
    const lowestPasses = numbers.length > 0 && passes(numbers[0]!);
    const turn = bisect(numbers.length, (i) => passes(numbers[i]!) === lowestPasses);
    if (lowestPasses) this.markCodes(0, turn, out);
    else this.markCodes(turn, numbers.length, out);
    for (const value of this.bigints) if (passes(value)) this.markEqual(value, out);
  }

  markStrings(passes: (value: string) => boolean, out: Bitmap): void {
    this.others.forEach((code, value) => {
      if (typeof value === "string" && passes(value)) this.markCodes(code, code + 1, out);
    });
  }

  private markCodes(from: number, to: number, out: Bitmap): void {
    const { rows } = this;
    for (let i = this.starts[from]!, end = this.starts[to]!; i < end; i++) addRow(out, rows[i]!);
  }
}
