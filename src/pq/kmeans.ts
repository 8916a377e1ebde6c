import { type Random, sampleBelow } from "../base/random.js";
import type { Address } from "../kernels/exports.js";
import { type Matrix, rowOf } from "../kernels/matrix.js";
import { withScratch } from "../kernels/scratch.js";

const ROUNDS = 12;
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

/** Lloyd's algorithm from a random start. There are no more centroids than points. */
export function trainCentroids(points: Matrix, centroids: Matrix, random: Random): void {
  const { arena, rowCount, dimension } = points;
  sampleBelow(random, rowCount, centroids.rowCount).forEach((row, cluster) => {
    rowOf(centroids, cluster).set(rowOf(points, row));
  });
  withScratch(arena, (scratch) => {
    const nearest = scratch.take(rowCount * 4);
    const gaps = scratch.take(rowCount * 4);
    const sizes = scratch.take(centroids.rowCount * 4);
    for (let round = 0; round < ROUNDS; round++) {
      assignNearest(points, centroids, nearest, gaps);
      arena.kernels.accumulateMeans(
        points.address,
        rowCount,
        centroids.address,
        centroids.rowCount,
        dimension,
        nearest,
        sizes,
      );
      if (round < ROUNDS - 3) splitLargest(centroids, arena.words(sizes, centroids.rowCount), rowCount, random);
    }
  });
}

/** Spends nearly empty clusters on halving the largest ones, which would otherwise make every scan near them slow. */
function splitLargest(centroids: Matrix, sizes: Uint32Array, pointCount: number, random: Random): void {
  const mean = pointCount / sizes.length;
  const bySize = Array.from(sizes.keys()).sort((a, b) => sizes[a]! - sizes[b]!);
  for (let low = 0, high = bySize.length - 1; low < high; low++, high--) {
    if (sizes[bySize[low]!]! > mean / 8 || sizes[bySize[high]!]! < mean * 2) return;
    const spare = rowOf(centroids, bySize[low]!);
    rowOf(centroids, bySize[high]!).forEach((value, d) => {
      spare[d] = value * (1 + (random() - 0.5) * SPLIT_NUDGE);
    });
  }
}
