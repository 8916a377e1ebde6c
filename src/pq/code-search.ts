import { roundUp } from "../base/bytes.js";
import type { Address } from "../kernels/exports.js";
import { METRIC_CODES } from "../kernels/metric.js";
import type { Scratch } from "../kernels/scratch.js";
import { sketchBytesOf } from "../kernels/sketches.js";
import { type Codes, projectRow } from "./codes.js";

const CROWDED_MARGINS = 0.6;

/** An estimated distance past which rows are not wanted, in the index's metric. */
export interface EstimateLimit {
  readonly distance: number;
  /** How much of that is room for the error of an estimate. */
  readonly margin: number;
}

/**
 * One query on one segment's codes. A scan or a graph walk fills its pool; `finish` turns the pool into candidates,
 * best estimate first. All its memory belongs to the scratch that it was given.
 */
export class CodeSearch {
  readonly codes: Codes;
  readonly address: Address;
  candidateCount = 0;
  /** Multiplies every margin. */
  caution = 1;
  /** The candidates' place, in words. */
  private first = 0;
  /** An estimate e in the space of the codes is the distance `e * factor + shift`. */
  private readonly factor: number;
  private readonly shift: number = 0;

  /**
   * `query` is the user's vector. `passing` is a bitmap of the rows that may be results, or 0 for all. `limit` is widened
   * if it has no room for `error`, which is that of a typical row of these codes, times the error scale.
   */
  constructor(
    scratch: Scratch,
    codes: Codes,
    query: Address,
    passing: Address,
    poolSize: number,
    limit?: EstimateLimit,
    error = 0,
  ) {
    const { kernels } = codes.arena;
    const { metric, dimension, width, subDimension, clusterCount, scale } = codes;
    const queryBytes = width * 4 + 2 * sketchBytesOf(width);
    const searchBytes = roundUp(kernels.searchBytes(width, subDimension, clusterCount, poolSize), 64);
    this.codes = codes;
    this.address = scratch.take(searchBytes + queryBytes);
    const projected = this.address + searchBytes;
    const sketch = projected + width * 4;
    if (metric === "dot") {
      // Moving the query would change the order of its products, so it is only brought to length 1.
      codes.arena.u8.fill(0, projected, sketch);
      kernels.project(query, dimension, 0, projected, width, projected);
      this.factor = Math.sqrt(kernels.squaredNorm(query, dimension)) / (2 * scale);
      this.shift = kernels.distance(METRIC_CODES.dot, query, codes.origin, dimension) / scale;
    } else {
      projectRow(codes, query, projected);
      this.factor = metric === "cosine" ? 0.5 : 1 / (scale * scale);
    }
    kernels.sketchQuery(projected, width, sketch);
    kernels.dotSketches(sketch, codes.centroids, 0, clusterCount, width, kernels.clusterTermsOf(this.address));
    kernels.beginSearch(
      this.address,
      projected,
      width,
      subDimension,
      metric === "dot",
      codes.codebook,
      codes.centroidNorms,
      clusterCount,
      codes.records,
      passing,
      poolSize,
      limit && this.factor > 0 ? this.thresholdOf(limit, error) : Infinity,
    );
  }

  /** In the space of the codes. The margin is that of `finishSearch`, less the table's rounding. */
  private thresholdOf({ distance, margin }: EstimateLimit, error: number): number {
    const estimate = (distance - this.shift) / this.factor;
    const lever = this.codes.metric === "dot" ? 1 : Math.sqrt(Math.abs(estimate));
    return estimate + Math.max(0, error * lever - margin / this.factor);
  }

  /** Returns how many rows it estimated. assembly/scan.ts explains when it stops. */
  scan(minRows: number, reach: number, anchor = 0): number {
    return this.codes.arena.kernels.scanClusters(this.address, this.codes.clusterStarts, minRows, anchor, reach);
  }

  /** Estimates every passing row, and returns their number. */
  scanAll(): number {
    return this.codes.arena.kernels.scanPassing(this.address, this.codes.rowCount);
  }

  /** How far the query is from each cluster, in the space of the codes. */
  clusterTerms(): Float32Array {
    const { arena, clusterCount } = this.codes;
    return arena.floats(arena.kernels.clusterTermsOf(this.address), clusterCount);
  }

  /** The two scales set the width of each candidate's margin: for its code's error, and for the table's rounding. */
  finish(errorScale: number, roundingScale: number): void {
    const { arena } = this.codes;
    this.first = arena.kernels.finishSearch(this.address, errorScale, roundingScale) / 4;
    this.candidateCount = arena.u32[this.first - 1]!;
  }

  /**
   * Whether the pool ends so close to its `topK`-th candidate, for the margins there, that rows left out of it are likely
   * to be nearer. It happens far from the query, where many rows are almost equally distant.
   */
  isCrowded(topK: number): boolean {
    const last = this.candidateCount - 1;
    if (last < topK) return false;
    let margins = 0;
    for (let candidate = topK - 1; candidate <= last; candidate++) margins += this.margin(candidate);
    const gap = this.estimate(last) - this.estimate(topK - 1);
    // No gap at all means copies of one vector, and any of them will do.
    return gap > 0 && gap < (CROWDED_MARGINS * margins) / (last - topK + 2);
  }

  row(candidate: number): number {
    return this.codes.arena.u32[this.first + candidate * 3]!;
  }

  /** The estimate in the space of the codes. */
  rawEstimate(candidate: number): number {
    return this.codes.arena.f32[this.first + candidate * 3 + 1]!;
  }

  /** The estimated distance, in the index's metric. */
  estimate(candidate: number): number {
    return this.rawEstimate(candidate) * this.factor + this.shift;
  }

  /** How far the true distance is likely to be from the estimate, at most. */
  margin(candidate: number): number {
    return this.codes.arena.f32[this.first + candidate * 3 + 2]! * this.factor * this.caution;
  }
}
