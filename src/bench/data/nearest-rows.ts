import { setImmediate } from "node:timers/promises";
import { KIB } from "../../base/bytes.js";
import { Arena } from "../../kernels/arena.js";
import { Scratch } from "../../kernels/scratch.js";
import { type Metric, METRIC_CODES } from "../../kernels/metric.js";
import type { VectorFile } from "./dataset.js";
import { rawBytes, readBlocks, rowsOf } from "./vector-file.js";

/** So many bytes of rows stay in the CPU's cache while every query passes over them. */
const TILE_BYTES = 128 * KIB;
/** Twice the rounding error of one float32 operation. */
const EPSILON = 2 ** -23;

export interface Neighbour {
  readonly row: number;
  readonly distance: number;
}

export interface Search {
  readonly query: Float32Array;
  /** The rows that may be found, in ascending order. By default, all. */
  readonly among?: Uint32Array;
}

/** In float64 and plain loops. It shares nothing with the engine, so that no mistake can be made on both sides. */
export function exactDistance(metric: Metric, a: Float32Array, b: Float32Array): number {
  if (metric === "dot") return 0 - dot(a, b);
  if (metric === "cosine") return 1 - dot(a, b) / Math.sqrt(dot(a, a) * dot(b, b));
  let sum = 0;
  for (let d = 0; d < a.length; d++) {
    const gap = a[d]! - b[d]!;
    sum += gap * gap;
  }
  return sum;
}

function dot(a: Float32Array, b: Float32Array): number {
  let sum = 0;
  for (let d = 0; d < a.length; d++) sum += a[d]! * b[d]!;
  return sum;
}

export const normOf = (vector: Float32Array): number => Math.sqrt(dot(vector, vector));

/**
 * Brute force, in one pass over the file. The kernels only rule out rows that are too far whatever float32 has rounded
 * away; every other row gets its exact distance. Of rows that tie, the first are kept.
 */
export async function nearestRows(
  rows: VectorFile,
  metric: Metric,
  searches: readonly Search[],
  topK: number,
): Promise<Neighbour[][]> {
  const { dimension } = rows;
  const rowBytes = rawBytes({ count: 1, dimension });
  const tileRows = Math.ceil(TILE_BYTES / rowBytes);
  const scratch = new Scratch(new Arena());
  const { arena } = scratch;
  const [tile, out] = [scratch.take(tileRows * rowBytes), scratch.take(tileRows * Float64Array.BYTES_PER_ELEMENT)];
  const states = searches.map(({ query, among }) => {
    const nearest: Neighbour[] = [];
    return { query, among, next: 0, address: scratch.copyOf(query), norm: normOf(query), nearest };
  });
  const estimates = arena.f64.subarray(out / Float64Array.BYTES_PER_ELEMENT);
  const code = METRIC_CODES[metric === "euclidean" ? metric : "dot"];
  const error = (dimension + 2) * EPSILON;
  const leastDistance = (estimate: number, norms: number): number => {
    if (metric === "euclidean") return estimate * (1 - error);
    return metric === "dot" ? estimate - error * norms : 1 + estimate / norms - error;
  };

  let first = 0;
  for (const block of readBlocks(rows, tileRows)) {
    arena.floats(tile, block.length).set(block);
    const vectors = rowsOf(block, dimension);
    const norms = Float64Array.from(vectors, normOf);
    for (const state of states) {
      const { query, among, address, norm, nearest } = state;
      let radius = nearest[topK - 1]?.distance ?? Infinity;
      const offer = (at: number, estimate: number): void => {
        if (leastDistance(estimate, norm * norms[at]!) > radius) return;
        const distance = exactDistance(metric, query, vectors[at]!);
        if (distance >= radius) return;
        nearest.splice(nearest.findLastIndex((each) => each.distance <= distance) + 1, 0, {
          row: first + at,
          distance,
        });
        if (nearest.length > topK) nearest.pop();
        radius = nearest[topK - 1]?.distance ?? Infinity;
      };
      if (among) {
        for (; state.next < among.length && among[state.next]! < first + vectors.length; state.next++) {
          const at = among[state.next]! - first;
          offer(at, arena.kernels.distance(code, address, tile + at * rowBytes, dimension));
        }
      } else {
        arena.kernels.distances(code, address, tile, vectors.length, dimension, out);
        for (let at = 0; at < vectors.length; at++) offer(at, estimates[at]!);
      }
    }
    first += vectors.length;
    // Lets a signal's handler run.
    await setImmediate();
  }
  return states.map(({ nearest }) => nearest);
}
