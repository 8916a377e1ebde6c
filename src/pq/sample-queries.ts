import { KIB } from "../base/bytes.js";
import { type Random, sampleBelow } from "../base/random.js";
import { type Matrix, rowAddress, rowOf } from "../kernels/matrix.js";
import { type Metric, METRIC_CODES } from "../kernels/metric.js";
import { withScratch } from "../kernels/scratch.js";
import { sampleQueryCountFor } from "./code-shape.js";

/** Segments tune themselves for this many results; other sizes are scaled from it. */
export const TUNING_TOP_K = 10;
const CHUNK_BYTES = 256 * KIB;

/** One of a segment's own rows, used as a query. */
export interface SampleQuery {
  readonly row: number;
  readonly vector: Float32Array;
  /** Its true nearest rows, itself left out, nearest first. */
  readonly neighbours: { row: number; distance: number }[];
}

/** Picks queries and answers them by brute force. */
export function sampleQueries(vectors: Matrix, metric: Metric, random: Random): SampleQuery[] {
  const { arena, rowCount, dimension } = vectors;
  const queries = Array.from(sampleBelow(random, rowCount, sampleQueryCountFor(rowCount)), (row): SampleQuery => ({
    row,
    vector: rowOf(vectors, row).slice(),
    neighbours: [],
  }));
  const chunkRows = Math.ceil(CHUNK_BYTES / (dimension * 4));
  withScratch(arena, (scratch) => {
    const out = scratch.take(chunkRows * 8);
    // Every query meets a chunk while it is in the processor's cache.
    for (let first = 0; first < rowCount; first += chunkRows) {
      const count = Math.min(chunkRows, rowCount - first);
      const distances = arena.f64.subarray(out / 8, out / 8 + count);
      for (const query of queries) {
        arena.kernels.distances(
          METRIC_CODES[metric],
          rowAddress(vectors, query.row),
          rowAddress(vectors, first),
          count,
          dimension,
          out,
        );
        keepNearest(query, first, distances);
      }
    }
  });
  return queries;
}

function keepNearest({ row: own, neighbours }: SampleQuery, firstRow: number, distances: Float64Array): void {
  let worst = neighbours[TUNING_TOP_K - 1]?.distance ?? Infinity;
  for (let i = 0; i < distances.length; i++) {
    const distance = distances[i]!;
    if (distance >= worst || firstRow + i === own) continue;
    const at = neighbours.findLastIndex((neighbour) => neighbour.distance <= distance) + 1;
    neighbours.splice(at, 0, { row: firstRow + i, distance });
    if (neighbours.length > TUNING_TOP_K) neighbours.pop();
    worst = neighbours[TUNING_TOP_K - 1]?.distance ?? Infinity;
  }
}
