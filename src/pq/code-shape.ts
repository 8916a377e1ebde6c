// How finely a segment is clustered and encoded, and how many queries it is tuned on.

/** Below this, scanning every code costs less than ranking centroids would save. */
const MIN_ROWS_TO_CLUSTER = 512;
/** A cluster's number has 12 bits in assembly/search.ts. */
const MAX_CLUSTERS = 4096;

export function clusterCountFor(rowCount: number): number {
  return rowCount < MIN_ROWS_TO_CLUSTER ? 1 : Math.min(MAX_CLUSTERS, Math.round(2 * Math.sqrt(rowCount)));
}

/** One bit a dimension from 384 dimensions up. Below that, the reads that finer codes spare cost more than their scan. */
export function subDimensionFor(dimension: number): number {
  return dimension <= 32 ? 1 : dimension < 384 ? 2 : 4;
}

/** Each is answered by brute force when the segment is built. */
export function sampleQueryCountFor(rowCount: number): number {
  return Math.min(rowCount, 256);
}
