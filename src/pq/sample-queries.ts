import { KIB } from "../base/bytes.js";
import { type Matrix, rowAddress, rowOf } from "../kernels/matrix.js";
import { type Metric, METRIC_CODES } from "../kernels/metric.js";
import { withScratch } from "../kernels/scratch.js";

/** Segments tune themselves for this many results; other sizes are scaled from it. */
export const TUNING_TOP_K = 10;
const CHUNK_BYTES = 256 * KIB;

interface Neighbour {
  readonly row: number;
  readonly distance: number;
}

/** One of a segment's own rows, used as a query. */
export interface SampleQuery {
  readonly row: number;
  readonly vector: Float32Array;
  /** Its true nearest rows, itself left out, nearest first. */
  readonly neighbours: Neighbour[];
}

/** Queries that have met no row yet. `rows` numbers the first of the vectors. */
export function queriesOf(vectors: Matrix, rows: Uint32Array): SampleQuery[] {
  return Array.from(rows, (row, i) => ({ row, vector: rowOf(vectors, i).slice(), neighbours: [] }));
}

/** Gives each query the nearest of some vectors, by brute force. `rows` numbers them. */
export function meetRows(queries: readonly SampleQuery[], vectors: Matrix, rows: Uint32Array, metric: Metric): void {
  const { arena, rowCount, dimension } = vectors;
  const chunkRows = Math.ceil(CHUNK_BYTES / (dimension * 4));
  withScratch(arena, (scratch) => {
    const addresses = queries.map(({ vector }) => scratch.copyOf(vector));
    const out = scratch.take(chunkRows * 8);
    // Every query meets a chunk while it is in the processor's cache.
    for (let first = 0; first < rowCount; first += chunkRows) {
      const count = Math.min(chunkRows, rowCount - first);
      const distances = arena.f64.subarray(out / 8, out / 8 + count);
      queries.forEach((query, at) => {
        arena.kernels.distances(
          METRIC_CODES[metric],
          addresses[at]!,
          rowAddress(vectors, first),
          count,
          dimension,
          out,
        );
        let worst = worstOf(query);
        for (let i = 0; i < count; i++) {
          if (distances[i]! >= worst) continue;
          keepIfNear(query, { row: rows[first + i]!, distance: distances[i]! });
          worst = worstOf(query);
        }
      });
    }
  });
}

function worstOf({ neighbours }: SampleQuery): number {
  return neighbours[TUNING_TOP_K - 1]?.distance ?? Infinity;
}

export function keepIfNear({ row, neighbours }: SampleQuery, found: Neighbour): void {
  if (found.row === row) return;
  neighbours.splice(neighbours.findLastIndex(({ distance }) => distance <= found.distance) + 1, 0, found);
  if (neighbours.length > TUNING_TOP_K) neighbours.pop();
}
