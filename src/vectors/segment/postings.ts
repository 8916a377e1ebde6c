import { pacedSort } from "../../base/paced-sort.js";
import type { Pacer } from "../../base/pacer.js";
import { addRow, type Bitmap, emptyBitmap, hasRow } from "../bitmap.js";
import { compareTerms, type Term } from "../fields/readings.js";

const CHECKPOINTS = 16;
/** Roughly what a string or a bigint takes in an array, its text aside. */
const BOXED_TERM_BYTES = 32;
const FIXED_BYTES = 256;

/** Collects pairs of a row and a term, in any order, each pair once. */
export class PostingsBuilder {
  private readonly rows: number[] = [];
  private readonly codes: number[] = [];
  private readonly codeOf = new Map<Term, number>();

  add(row: number, term: Term): void {
    let code = this.codeOf.get(term);
    if (code === undefined) this.codeOf.set(term, (code = this.codeOf.size));
    this.rows.push(row);
    this.codes.push(code);
  }

  async addAll({ terms, starts, rows }: Postings, pacer: Pacer): Promise<void> {
    for (let rank = 0, at = 0; at < rows.length; at++) {
      if (at === starts[rank + 1]) rank++;
      this.add(rows[at]!, terms[rank]!);
      if (pacer.spend(1 / 8)) await pacer.rest();
    }
  }

  /** `singleValuedRows` is the segment's row count, if no row has two terms. */
  async build(pacer: Pacer, singleValuedRows?: number): Promise<Postings> {
    const { codeOf, codes } = this;
    const distinct = [...codeOf.keys()];
    const terms = distinct.every((term) => typeof term === "number")
      ? new Float64Array(distinct).sort()
      : await pacedSort(distinct, compareTerms, pacer);
    const rankOf = new Uint32Array(terms.length);
    for (let rank = 0; rank < terms.length; rank++) {
      rankOf[codeOf.get(terms[rank]!)!] = rank;
      if (pacer.spend(1 / 8)) await pacer.rest();
    }
    const starts = new Uint32Array(terms.length + 1);
    for (const code of codes) starts[rankOf[code]! + 1]!++;
    for (let rank = 1; rank < starts.length; rank++) starts[rank]! += starts[rank - 1]!;
    const rows = new Uint32Array(codes.length);
    const filled = starts.slice();
    for (let i = 0; i < codes.length; i++) rows[filled[rankOf[codes[i]!]!]!++] = this.rows[i]!;
    return new Postings(terms, starts, rows, singleValuedRows);
  }
}

/** A sorted dictionary of terms, and the rows that have each. A range of terms is one stretch of `rows`. */
export class Postings {
  /** The number of terms. */
  readonly size: number;
  readonly terms: ArrayLike<Term>;
  readonly starts: Uint32Array;
  readonly rows: Uint32Array;
  readonly memoryBytes: number;
  /** Checkpoint `i` marks the first `i * stride` of `rows`, so that a long stretch is the difference of two. */
  private readonly checkpoints: Bitmap[] = [];
  private readonly stride: number;

  constructor(terms: Float64Array | Term[], starts: Uint32Array, rows: Uint32Array, singleValuedRows?: number) {
    this.size = terms.length;
    this.terms = terms;
    this.starts = starts;
    this.rows = rows;
    this.stride = Math.ceil(rows.length / CHECKPOINTS);
    // A stride must hold more rows than a bitmap has words, or marking them one by one is faster.
    if (singleValuedRows !== undefined && this.stride > singleValuedRows / 32) {
      const marked = emptyBitmap(singleValuedRows);
      for (let from = 0; from <= rows.length; from += this.stride) {
        this.checkpoints.push(marked.slice());
        this.markEach(from, Math.min(from + this.stride, rows.length), marked);
      }
    }
    const termBytes = Array.isArray(terms)
      ? terms.reduce((sum: number, term) => sum + BOXED_TERM_BYTES + String(term).length, 0)
      : terms.byteLength;
    const arrays = [starts, rows, ...this.checkpoints];
    this.memoryBytes = arrays.reduce((sum, array) => sum + array.byteLength, FIXED_BYTES + termBytes);
  }

  termAt(rank: number): Term {
    return this.terms[rank]!;
  }

  /** Marks the rows of the terms from one rank up to another. */
  mark(fromRank: number, toRank: number, out: Bitmap): void {
    const { checkpoints, stride } = this;
    const from = this.starts[fromRank]!;
    const to = this.starts[toRank]!;
    const first = Math.ceil(from / stride);
    const last = Math.floor(to / stride);
    if (checkpoints.length === 0 || last <= first) return this.markEach(from, to, out);
    const before = checkpoints[first]!;
    const through = checkpoints[last]!;
    for (let i = 0; i < out.length; i++) out[i]! |= through[i]! & ~before[i]!;
    this.markEach(from, first * stride, out);
    this.markEach(last * stride, to, out);
  }

  /** How many of a term's rows are in a bitmap. */
  count(rank: number, within: Bitmap): number {
    let count = 0;
    for (let at = this.starts[rank]!; at < this.starts[rank + 1]!; at++) if (hasRow(within, this.rows[at]!)) count++;
    return count;
  }

  private markEach(from: number, to: number, out: Bitmap): void {
    const { rows } = this;
    for (let at = from; at < to; at++) addRow(out, rows[at]!);
  }
}
