import { bisect } from "../../base/bisect.js";
import type { Json } from "../../base/json.js";
import type { Pacer } from "../../base/pacer.js";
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
  private readonly numbers = { rows: new Array<number>(), values: new Array<number>() };
  private readonly others = { rows: new Array<number>(), codes: new Array<number>() };
  private readonly codeOf = new Map<Scalar, number>();

  constructor(rowCount: number) {
    this.present = emptyBitmap(rowCount);
  }

  /** Returns how many scalars the value holds. */
  add(row: number, value: Json): number {
    addRow(this.present, row);
    const scalars = scalarsOf(value);
    for (const scalar of scalars.length > 1 ? new Set(scalars) : scalars) {
      if (typeof scalar === "number") {
        this.numbers.rows.push(row);
        this.numbers.values.push(scalar);
        continue;
      }
      if (!this.codeOf.has(scalar)) this.codeOf.set(scalar, this.codeOf.size);
      this.others.rows.push(row);
      this.others.codes.push(this.codeOf.get(scalar)!);
    }
    return scalars.length;
  }

  async build(pacer: Pacer): Promise<Postings> {
    const { numbers, others, codeOf } = this;
    const sorted = new Float64Array(numbers.values).sort();
    const distinct = sorted.filter((value, i) => value !== sorted[i - 1]);
    const codes = new Uint32Array(others.codes.length + sorted.length);
    codes.set(others.codes);
    for (const [i, value] of numbers.values.entries()) {
      codes[others.codes.length + i] = codeOf.size + bisect(distinct.length, (at) => distinct[at]! < value);
      if (pacer.spend(1 / 4)) await pacer.rest();
    }

    const starts = new Uint32Array(codeOf.size + distinct.length + 1);
    for (const code of codes) starts[code + 1]!++;
    for (let code = 1; code < starts.length; code++) starts[code]! += starts[code - 1]!;
    const rows = new Uint32Array(codes.length);
    const filled = starts.slice();
    others.rows.concat(numbers.rows).forEach((row, i) => (rows[filled[codes[i]!]!++] = row));
    return new Postings(this.present, distinct, codeOf, starts, rows);
  }
}

/**
 * For one field of one segment, the rows that hold each value. Each distinct value has a code; numbers have the
 * last codes, in order, so that a range of numbers is one stretch of rows.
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
    if (typeof value === "number") {
      const rank = bisect(this.numbers.length, (i) => this.numbers[i]! < value);
      if (this.numbers[rank] === value) this.markRanks(rank, rank + 1, out);
      return;
    }
    const code = this.others.get(value);
    if (code !== undefined) this.markCodes(code, code + 1, out);
  }

  /** Marks the numbers that pass a test which holds either for all up to some bound, or for all from it. */
  markNumbers(passes: (value: number | bigint) => boolean, out: Bitmap): void {
    const { numbers } = this;
    const lowestPasses = numbers.length > 0 && passes(numbers[0]!);
    const turn = bisect(numbers.length, (i) => passes(numbers[i]!) === lowestPasses);
    if (lowestPasses) this.markRanks(0, turn, out);
    else this.markRanks(turn, numbers.length, out);
    for (const value of this.bigints) if (passes(value)) this.markEqual(value, out);
  }

  markStrings(passes: (value: string) => boolean, out: Bitmap): void {
    this.others.forEach((code, value) => {
      if (typeof value === "string" && passes(value)) this.markCodes(code, code + 1, out);
    });
  }

  private markRanks(from: number, to: number, out: Bitmap): void {
    this.markCodes(this.others.size + from, this.others.size + to, out);
  }

  private markCodes(from: number, to: number, out: Bitmap): void {
    const { rows } = this;
    for (let i = this.starts[from]!, end = this.starts[to]!; i < end; i++) addRow(out, rows[i]!);
  }
}
