import { roundUp } from "../base/bytes.js";
import type { Address } from "./exports.js";
import type { Scratch } from "./scratch.js";

/** What `sketchRows` writes for one row. */
export function sketchBytesOf(dimension: number): number {
  return roundUp(dimension, 16) + 16;
}

/** One query's first pass over rows that have sketches (`sketchRows`). It never rules out a true neighbour. */
export class SketchSearch {
  private readonly scratch: Scratch;
  private readonly metricCode: number;
  private readonly width: number;
  private readonly query: Address;
  private readonly rows: Address;
  private readonly products: Address;
  private readonly heap: Address;

  /** No call of `pick` may be on more than `mostRows`. */
  constructor(scratch: Scratch, metricCode: number, query: Address, dimension: number, mostRows: number) {
    const { kernels } = scratch.arena;
    const queryBytes = 2 * sketchBytesOf(dimension);
    this.scratch = scratch;
    this.metricCode = metricCode;
    this.width = roundUp(dimension, 16);
    this.query = scratch.take(queryBytes + mostRows * 16);
    this.heap = this.query + queryBytes;
    this.rows = this.heap + mostRows * 8;
    this.products = this.rows + mostRows * 4;
    kernels.sketchQuery(query, dimension, this.query);
  }

  /**
   * Of `count` consecutive sketches, those that pass (a bitmap, or 0 for all) and may be among the `topK` nearest
   * within `bound`. The answer is valid until the next call.
   */
  pick(sketches: Address, count: number, passing: Address, topK: number, bound: number): Uint32Array {
    const { metricCode, query, rows, width, products, heap } = this;
    const { arena } = this.scratch;
    const listed = arena.kernels.listBits(passing, count, rows);
    arena.kernels.dotSketches(query, sketches, rows, listed, width, products);
    return arena.words(
      rows,
      arena.kernels.pickSketches(metricCode, query, sketches, rows, listed, width, products, topK, bound, heap),
    );
  }
}
