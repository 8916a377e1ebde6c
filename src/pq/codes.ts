import { roundUp } from "../base/bytes.js";
import type { Arena } from "../kernels/arena.js";
import type { Address } from "../kernels/exports.js";
import { type Matrix, rowAddress } from "../kernels/matrix.js";
import type { Metric } from "../kernels/metric.js";
import type { Scratch } from "../kernels/scratch.js";
import { sketchBytesOf } from "../kernels/sketches.js";

/** The numbers that fix the layout and the meaning of a segment's codes. */
export interface CodeShape {
  readonly metric: Metric;
  readonly dimension: number;
  readonly rowCount: number;
  readonly clusterCount: number;
  /** How many dimensions one 4-bit code stands for. */
  readonly subDimension: number;
  /** The factor that brings a typical row to length 1; 0 if every row is brought there. */
  readonly scale: number;
}

/**
 * The part of a segment that every query reads, as it lies both in the store and in an arena:
 *
 *     origin          width f32        the mean of the scaled rows, which projection subtracts
 *     centroids       clusterCount sketches, as assembly/sketch.ts draws them
 *     codebook        width x 16 f32
 *     centroidNorms   clusterCount f32, squared
 *     clusterStarts   clusterCount + 1 u32; a cluster's rows are consecutive, the most central first
 *     records         one a row; assembly/pq.ts draws it
 *     padding         32 bytes, since the native kernels read whole registers
 */
export interface Codes extends CodeShape {
  readonly arena: Arena;
  /** The dimension, padded for the kernels. */
  readonly width: number;
  readonly recordBytes: number;
  readonly origin: Address;
  readonly centroids: Address;
  readonly codebook: Address;
  readonly centroidNorms: Address;
  readonly clusterStarts: Address;
  readonly records: Address;
}

const RECORD_TAIL_BYTES = 12;
const PADDING_BYTES = 32;
const ERROR_SAMPLES = 64;

export function recordBytesOf({ dimension, subDimension }: CodeShape): number {
  return roundUp(roundUp(dimension, 16) / subDimension / 2, 8) + RECORD_TAIL_BYTES;
}

function layOut(shape: CodeShape, origin: Address): Omit<Codes, keyof CodeShape | "arena"> {
  const width = roundUp(shape.dimension, 16);
  const centroids = origin + width * 4;
  const codebook = centroids + shape.clusterCount * sketchBytesOf(width);
  const centroidNorms = codebook + width * 64;
  const clusterStarts = centroidNorms + shape.clusterCount * 4;
  const records = origin + roundUp(clusterStarts + (shape.clusterCount + 1) * 4 - origin, 64);
  return {
    width,
    recordBytes: recordBytesOf(shape),
    origin,
    centroids,
    codebook,
    centroidNorms,
    clusterStarts,
    records,
  };
}

export function codesBytes(shape: CodeShape): number {
  const { records, recordBytes } = layOut(shape, 0);
  return records + shape.rowCount * recordBytes + PADDING_BYTES;
}

export function codesAt(arena: Arena, address: Address, shape: CodeShape): Codes {
  const { metric, dimension, rowCount, clusterCount, subDimension, scale } = shape;
  return { metric, dimension, rowCount, clusterCount, subDimension, scale, arena, ...layOut(shape, address) };
}

/** The norm of what a row's code loses, on average over a few rows. */
export function meanErrorOf({ arena, records, recordBytes, rowCount }: Codes): number {
  const bits = new Uint32Array(Math.min(ERROR_SAMPLES, rowCount)).map((_, i, { length }) => {
    const end = records + (Math.floor(((i + 0.5) * rowCount) / length) + 1) * recordBytes;
    // The last word but one has the cluster in its low half.
    return arena.u32[end / 4 - 2]! & 0xffff0000;
  });
  return new Float32Array(bits.buffer).reduce((sum, error) => sum + error / bits.length, 0);
}

/** Writes a row of the table in the space of the codes: `width` floats. */
export function projectRow(codes: Codes, vector: Address, out: Address): void {
  codes.arena.kernels.project(vector, codes.dimension, codes.scale, codes.origin, codes.width, out);
}

/** Also rounds `centroids` to what is stored, so that the residuals from them make up for the rounding. */
export function storeCentroids(codes: Codes, centroids: Matrix): void {
  const { arena, clusterCount, width } = codes;
  arena.kernels.sketchRows(centroids.address, clusterCount, width, codes.centroids);
  arena.kernels.expandSketches(codes.centroids, clusterCount, width, centroids.address);
  for (let cluster = 0; cluster < clusterCount; cluster++)
    arena.f32[codes.centroidNorms / 4 + cluster] = arena.kernels.squaredNorm(rowAddress(centroids, cluster), width);
}

/** The centroids as floats. */
export function expandCentroids(scratch: Scratch, { arena, centroids, clusterCount, width }: Codes): Matrix {
  const address = scratch.take(clusterCount * width * 4);
  arena.kernels.expandSketches(centroids, clusterCount, width, address);
  return { arena, address, rowCount: clusterCount, dimension: width };
}
