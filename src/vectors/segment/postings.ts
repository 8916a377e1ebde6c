import { bisect } from "../../base/bisect.js";
import { pacedSort } from "../../base/paced-sort.js";
import type { Pacer } from "../../base/pacer.js";
import { addRow, addRowWithin, type Bitmap, countBits, emptyBitmap, hasRow } from "../bitmap.js";
import { compareTerms, type Term } from "../fields/readings.js";
import { sortByNumber } from "./radix-sort.js";

/** Roughly what a string or a bigint takes in an array, its text aside. */
const BOXED_TERM_BYTES = 32;
const FIXED_BYTES = 256;
/** Marking fewer rows than this is not worth the memory of a checkpoint. */
const MIN_STRIDE = 256;

/** Collects pairs of a row and a term, in any order, each pair once. */
export class PostingsBuilder {
  private count = 0;
  private rows = new Uint32Array(8);
  /** The terms themselves while all are numbers, which are often distinct and so costly in a Map. Then their codes. */
  private numbers = new Float64Array(8);
  private codes: Map<Term, number> | undefined;

  add(row: number, term: Term): void {
    if (this.count === this.rows.length) this.grow();
    if (typeof term !== "number" && !this.codes) {
      this.codes = new Map();
      for (let i = 0; i < this.count; i++) this.numbers[i] = this.codeOf(this.numbers[i]!);
    }
    this.rows[this.count] = row;
    this.numbers[this.count++] = this.codes ? this.codeOf(term) : normalized(Number(term));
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
    const given = { rows: this.rows.slice(0, this.count), numbers: this.numbers.subarray(0, this.count) };
    const coded = this.codes && (await codesToRanks(this.codes, given.numbers, pacer));
    const { rows, numbers } = await sortByNumber(given, pacer);
    const starts = startsOfRuns(numbers);
    const terms = coded ?? new Float64Array(starts.length - 1).map((_, rank) => numbers[starts[rank]!]!);
    return new Postings(terms, starts, rows, singleValuedRows);
  }

  private codeOf(term: Term): number {
    const codes = this.codes!;
    let code = codes.get(term);
    if (code === undefined) codes.set(term, (code = codes.size));
    return code;
  }

  private grow(): void {
    const { rows, numbers } = this;
    (this.rows = new Uint32Array(2 * rows.length)).set(rows);
    (this.numbers = new Float64Array(2 * rows.length)).set(numbers);
  }
}

/** One zero, and one NaN. */
function normalized(term: number): number {
  return Number.isNaN(term) ? NaN : term + 0;
}

/** Replaces each code by the rank of its term, and returns the terms in order. */
async function codesToRanks(codeOf: ReadonlyMap<Term, number>, codes: Float64Array, pacer: Pacer): Promise<Term[]> {
  const terms = await pacedSort([...codeOf.keys()], compareTerms, pacer);
  const rankOf = new Uint32Array(terms.length);
  await pacer.inRuns(terms.length, 1 / 8, (from, to) => {
    for (let rank = from; rank < to; rank++) rankOf[codeOf.get(terms[rank]!)!] = rank;
  });
  await pacer.inRuns(codes.length, 1 / 128, (from, to) => {
    for (let i = from; i < to; i++) codes[i] = rankOf[codes[i]!]!;
  });
  return terms;
}

/** Where each run of one number starts, and where the last one ends. */
function startsOfRuns(sorted: Float64Array): Uint32Array {
  const starts = new Uint32Array(sorted.length + 1);
  let size = 0;
  for (let i = 0; i < sorted.length; i++) if (i === 0 || !Object.is(sorted[i], sorted[i - 1])) starts[size++] = i;
  starts[size] = sorted.length;
  return starts.slice(0, size + 1);
}

/** A sorted dictionary of terms, and the rows that have each. A range of terms is one stretch of `rows`. */
export class Postings {
  /** The number of terms. */
  readonly size: number;
  readonly terms: ArrayLike<Term>;
  readonly starts: Uint32Array;
  readonly rows: Uint32Array;
  readonly memoryBytes: number;
  /** Each marks the rows of all terms before its rank, so that a long range of terms is the difference of two. */
  private readonly checkpoints: readonly Checkpoint[];

  constructor(terms: Float64Array | Term[], starts: Uint32Array, rows: Uint32Array, singleValuedRows?: number) {
    this.size = terms.length;
    this.terms = terms;
    this.starts = starts;
    this.rows = rows;
    this.checkpoints = singleValuedRows === undefined ? [] : checkpointsOf(starts, rows, singleValuedRows);
    const termBytes = Array.isArray(terms)
      ? terms.reduce((sum: number, term) => sum + BOXED_TERM_BYTES + String(term).length, 0)
      : terms.byteLength;
    const arrays = [starts, rows, ...this.checkpoints.map(({ before }) => before)];
    this.memoryBytes = arrays.reduce((sum, array) => sum + array.byteLength, FIXED_BYTES + termBytes);
  }

  termAt(rank: number): Term {
    return this.terms[rank]!;
  }

  /** Marks those rows of `within` that have a term from one rank up to another. Returns how many of them `out` lacked. */
  mark(fromRank: number, toRank: number, within: Bitmap, out: Bitmap): number {
    const { checkpoints, starts } = this;
    if (starts[toRank]! - starts[fromRank]! < out.length) return this.markEach(fromRank, toRank, within, out);
    const first = bisect(checkpoints.length, (i) => checkpoints[i]!.rank < fromRank);
    const last = bisect(checkpoints.length, (i) => checkpoints[i]!.rank <= toRank) - 1;
    if (last <= first) return this.markEach(fromRank, toRank, within, out);
    const low = checkpoints[first]!;
    const high = checkpoints[last]!;
    return (
      starts[high.rank]! -
      starts[low.rank]! -
      markDifference(high.before, low.before, within, out) +
      this.markEach(fromRank, low.rank, within, out) +
      this.markEach(high.rank, toRank, within, out)
    );
  }

  /** How many of a term's rows are in a bitmap. */
  count(rank: number, within: Bitmap): number {
    let count = 0;
    for (let at = this.starts[rank]!; at < this.starts[rank + 1]!; at++) if (hasRow(within, this.rows[at]!)) count++;
    return count;
  }

  private markEach(fromRank: number, toRank: number, within: Bitmap, out: Bitmap): number {
    const { rows, starts } = this;
    let count = 0;
    for (let at = starts[fromRank]!, to = starts[toRank]!; at < to; at++) count += addRowWithin(out, rows[at]!, within);
    return count;
  }
}

interface Checkpoint {
  readonly rank: number;
  readonly before: Bitmap;
}

/**
 * They lie about as many rows apart as a bitmap has words, since fewer rows are marked faster one by one. A term that has
 * so many rows has one on each side.
 */
function checkpointsOf(starts: Uint32Array, rows: Uint32Array, rowCount: number): Checkpoint[] {
  const stride = Math.max(MIN_STRIDE, rowCount / 32);
  if (rows.length < stride) return [];
  const marked = emptyBitmap(rowCount);
  const checkpoints = [{ rank: 0, before: marked.slice() }];
  for (let rank = 1, at = 0; rank < starts.length; rank++) {
    const start = starts[rank]!;
    if (start - at < stride && rank + 1 < starts.length && starts[rank + 1]! - start < stride) continue;
    for (; at < start; at++) addRow(marked, rows[at]!);
    checkpoints.push({ rank, before: marked.slice() });
  }
  return checkpoints;
}

/** Returns how many rows of the difference it did not add. They are usually few, and so cheaper to count. */
function markDifference(through: Bitmap, before: Bitmap, within: Bitmap, out: Bitmap): number {
  let leftOut = 0;
  for (let i = 0; i < out.length; i++) {
    const rows = through[i]! ^ before[i]!;
    const added = rows & within[i]! & ~out[i]!;
    out[i]! |= added;
    if (added !== rows) leftOut += countBits(rows ^ added);
  }
  return leftOut;
}
