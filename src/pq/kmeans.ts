import type { Random } from "../base/random.js";
import type { Address } from "../kernels/exports.js";
import type { Matrix } from "../kernels/matrix.js";
import { withScratch } from "../kernels/scratch.js";

const ROUNDS = 12;
const HASTY_ROUNDS = 5;
/** The last rounds split no cluster. */
const SETTLING_ROUNDS = 3;
/** Points are assigned this many at a time, so that they stay in the processor's cache while the centroids pass. */
export const ASSIGN_BATCH_ROWS = 128;
const SPLIT_NUDGE = 1 / 64;

/** Writes each point's nearest centroid (u32) and its squared distance (f32). The dimension is a multiple of 16. */
export function assignNearest(points: Matrix, centroids: Matrix, nearest: Address, gaps: Address): void {
  const { arena, dimension } = points;
  withScratch(arena, (scratch) => {
    const work = scratch.take(64);
    for (let first = 0; first < points.rowCount; first += ASSIGN_BATCH_ROWS) {
      const count = Math.min(ASSIGN_BATCH_ROWS, points.rowCount - first);
      const batch = points.address + first * dimension * 4;
      const out = first * 4;
      arena.kernels.assignNearest(
        batch,
        count,
        centroids.address,
        centroids.rowCount,
        dimension,
        nearest + out,
        gaps + out,
        work,
      );
    }
  });
}

/** For each cluster, how many of some points are nearest to it, and their mean. */
export interface Means {
  readonly sizes: Uint32Array;
  readonly means: Float32Array;
}

/** Overwrites `centroids`. */
export function measureMeans(points: Matrix, centroids: Matrix): Means {
  const { arena, rowCount, dimension } = points;
  const clusterCount = centroids.rowCount;
  return withScratch(arena, (scratch) => {
    const [nearest, sizes] = [scratch.take(rowCount * 4), scratch.take(clusterCount * 4)];
    assignNearest(points, centroids, nearest, scratch.take(rowCount * 4));
    arena.kernels.accumulateMeans(points.address, rowCount, centroids.address, clusterCount, dimension, nearest, sizes);
    return {
      sizes: arena.words(sizes, clusterCount).slice(),
      means: arena.floats(centroids.address, clusterCount * dimension).slice(),
    };
  });
}

/** Lloyd's algorithm. In each round the caller measures the points in parts, which may be done on any thread. */
export class KMeans {
  /** Those of the present round. */
  centroids: Float32Array;
  private next: Float32Array;
  private readonly sizes: Uint32Array;
  private roundsLeft: number;

  constructor(
    start: Float32Array,
    private readonly width: number,
    private readonly random: Random,
    isHasty = false,
  ) {
    this.centroids = start;
    this.next = start.slice();
    this.sizes = new Uint32Array(start.length / width);
    this.roundsLeft = this.sizes.length === 1 ? 1 : isHasty ? HASTY_ROUNDS : ROUNDS;
  }

  get isDone(): boolean {
    return this.roundsLeft === 0;
  }

  add({ sizes, means }: Means): void {
    const { next, width } = this;
    for (let cluster = 0; cluster < sizes.length; cluster++) {
      if (sizes[cluster] === 0) continue;
      const weight = sizes[cluster]! / (this.sizes[cluster]! += sizes[cluster]!);
      for (let at = cluster * width, end = at + width; at < end; at++)
        next[at] = next[at]! * (1 - weight) + means[at]! * weight;
    }
  }

  endRound(): void {
    if (--this.roundsLeft >= SETTLING_ROUNDS) this.splitLargest();
    this.centroids = this.next;
    this.next = this.next.slice();
    this.sizes.fill(0);
  }

  /** Spends nearly empty clusters on halving the largest ones, which would otherwise make every scan near them slow. */
  private splitLargest(): void {
    const { next, sizes, width } = this;
    const mean = sizes.reduce((sum, size) => sum + size) / sizes.length;
    const bySize = Array.from(sizes.keys()).sort((a, b) => sizes[a]! - sizes[b]!);
    for (let low = 0, high = bySize.length - 1; low < high; low++, high--) {
      const [spare, large] = [bySize[low]!, bySize[high]!];
      if (sizes[spare]! > mean / 8 || sizes[large]! < mean * 2) return;
      for (let d = 0; d < width; d++)
        next[spare * width + d] = next[large * width + d]! * (1 + (this.random() - 0.5) * SPLIT_NUDGE);
    }
  }
}
