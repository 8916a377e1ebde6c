// The stages of making a segment's codes. None needs more than a batch of its vectors.
import { type Random, randomBelow } from "../base/random.js";
import { type Matrix, rowAddress, rowOf } from "../kernels/matrix.js";
import type { Metric } from "../kernels/metric.js";
import { type Scratch, withScratch } from "../kernels/scratch.js";
import { clusterCountFor, subDimensionFor } from "./code-shape.js";
import { type Codes, codesAt, codesBytes, type CodeShape, expandCentroids, projectRow } from "./codes.js";
import { ASSIGN_BATCH_ROWS, assignNearest } from "./kmeans.js";

const TRAINING_ROWS_PER_CLUSTER = 48;
const PILOT_ROWS = 4096;
const MAX_PILOT_FLOATS = 2 ** 22;
const CODEBOOK_ROUNDS = 12;
const WILD_LENGTH = 100;
const MAX_WILD_SHARE = 0.01;

/** So many rows, drawn at random, give the scale, the origin and the codebook. */
export function pilotRowsFor(dimension: number): number {
  return Math.min(PILOT_ROWS, Math.floor(MAX_PILOT_FLOATS / dimension));
}

/** How many rows the clusters are trained on. */
export function trainingRowsFor(rowCount: number): number {
  return Math.min(rowCount, Math.max(clusterCountFor(rowCount) * TRAINING_ROWS_PER_CLUSTER, PILOT_ROWS));
}

/** Codes without records, which is all that encoding needs. */
export interface Quantizer {
  readonly shape: CodeShape;
  readonly bytes: Uint8Array;
}

export function quantizerOf(codes: Codes, shape: CodeShape): Quantizer {
  return { shape, bytes: codes.arena.bytes(codes.origin, codes.records - codes.origin).slice() };
}

/** The records of the result are zeros. */
export function placeQuantizer(home: Scratch, { shape, bytes }: Quantizer, rowCount = 0): Codes {
  const size = codesBytes({ ...shape, rowCount });
  const address = home.take(size);
  home.arena.bytes(address, size).fill(0).set(bytes);
  return codesAt(home.arena, address, { ...shape, rowCount });
}

/**
 * Sets the scale and the origin for `rowCount` rows. Rows longer than `maxLength` are to be left out of training: they
 * would drag the origin and the centroids away from all the others.
 */
export function beginQuantizer(
  pilot: Matrix,
  metric: Metric,
  rowCount: number,
): { quantizer: Quantizer; maxLength: number } {
  const { arena, dimension } = pilot;
  const { scale, maxLength } = metric === "cosine" ? { scale: 0, maxLength: Infinity } : measureLengths(pilot);
  const clusterCount = clusterCountFor(rowCount);
  const shape = { metric, dimension, rowCount, clusterCount, subDimension: subDimensionFor(dimension), scale };
  return withScratch(arena, (scratch) => {
    const codes = placeQuantizer(scratch, { shape, bytes: new Uint8Array() });
    const { address, rowCount: count } = projectRows(scratch, codes, pilot, maxLength);
    const oneCluster = scratch.copyOf(new Uint32Array(count));
    arena.kernels.accumulateMeans(address, count, codes.origin, 1, codes.width, oneCluster, scratch.take(4));
    return { quantizer: quantizerOf(codes, shape), maxLength };
  });
}

function lengthOf(vectors: Matrix, row: number): number {
  return Math.sqrt(vectors.arena.kernels.squaredNorm(rowAddress(vectors, row), vectors.dimension));
}

function measureLengths(pilot: Matrix): { scale: number; maxLength: number } {
  const lengths = Float64Array.from({ length: pilot.rowCount }, (_, row) => lengthOf(pilot, row));
  const positive = lengths.filter((length) => length > 0).sort();
  const median = positive[positive.length >> 1] ?? 1;
  const wild = lengths.filter((length) => length > median * WILD_LENGTH);
  // If there are many, they are no accident, and need clusters of their own.
  const maxLength = wild.length <= lengths.length * MAX_WILD_SHARE ? median * WILD_LENGTH : Infinity;
  return { scale: 1 / median, maxLength };
}

/** The vectors that are no longer than `maxLength`, in the space of the codes. */
export function projectRows(home: Scratch, codes: Codes, vectors: Matrix, maxLength: number): Matrix {
  const { arena, width } = codes;
  const points = { arena, address: home.take(vectors.rowCount * width * 4), rowCount: 0, dimension: width };
  for (let row = 0; row < vectors.rowCount; row++) {
    if (maxLength === Infinity || lengthOf(vectors, row) <= maxLength)
      projectRow(codes, rowAddress(vectors, row), rowAddress(points, points.rowCount++));
  }
  return points;
}

/** The centroids are in `codes` already. Overwrites `points` with their residuals. */
export function trainCodebook(codes: Codes, points: Matrix, random: Random): void {
  const { arena, width, subDimension } = codes;
  withScratch(arena, (scratch) => {
    const centroids = expandCentroids(scratch, codes);
    const nearest = scratch.take(points.rowCount * 4);
    const work = scratch.take(width * 128);
    assignNearest(points, centroids, nearest, scratch.take(points.rowCount * 4));
    arena.kernels.subtractCentroids(points.address, points.rowCount, width, centroids.address, nearest);
    const codebook = arena.floats(codes.codebook, width * 16);
    const first = randomBelow(random, points.rowCount);
    for (let codeword = 0; codeword < 16; codeword++) {
      rowOf(points, (first + codeword) % points.rowCount).forEach((value, d) => (codebook[d * 16 + codeword] = value));
    }
    for (let round = 0; round < CODEBOOK_ROUNDS; round++) {
      arena.kernels.refineCodebook(points.address, points.rowCount, width, subDimension, codes.codebook, work);
    }
  });
}

/** For each row, its cluster and its squared distance from the centroid. */
export interface Assignment {
  readonly clusters: Uint32Array;
  readonly gaps: Float32Array;
}

/** Writes the vectors' records to those of `codes`, in the order in which they come. */
export function encodeRows(codes: Codes, vectors: Matrix): Assignment {
  const { arena, width } = codes;
  const { rowCount } = vectors;
  return withScratch(arena, (scratch) => {
    const centroids = expandCentroids(scratch, codes);
    const [nearest, gaps] = [scratch.take(rowCount * 4), scratch.take(rowCount * 4)];
    const batch = scratch.take(ASSIGN_BATCH_ROWS * width * 4);
    for (let first = 0; first < rowCount; first += ASSIGN_BATCH_ROWS) {
      const count = Math.min(ASSIGN_BATCH_ROWS, rowCount - first);
      for (let i = 0; i < count; i++) projectRow(codes, rowAddress(vectors, first + i), batch + i * width * 4);
      const clusters = nearest + first * 4;
      assignNearest(
        { arena, address: batch, rowCount: count, dimension: width },
        centroids,
        clusters,
        gaps + first * 4,
      );
      arena.kernels.subtractCentroids(batch, count, width, centroids.address, clusters);
      arena.kernels.encodeRecords(
        batch,
        count,
        width,
        codes.subDimension,
        codes.codebook,
        centroids.address,
        clusters,
        codes.metric !== "dot",
        codes.records + first * codes.recordBytes,
      );
    }
    return { clusters: arena.words(nearest, rowCount).slice(), gaps: arena.floats(gaps, rowCount).slice() };
  });
}

/** Sets the clusters' starts. Row `i` of the segment is row `order[i]` of the assignment. */
export function orderByCluster(codes: Codes, { clusters, gaps }: Assignment): Uint32Array {
  const starts = codes.arena.words(codes.clusterStarts, codes.clusterCount + 1);
  for (const cluster of clusters) starts[cluster + 1]!++;
  for (let cluster = 0; cluster < codes.clusterCount; cluster++) starts[cluster + 1]! += starts[cluster]!;
  const order = new Uint32Array(clusters.length);
  const ends = starts.slice();
  clusters.forEach((cluster, row) => (order[ends[cluster]!++] = row));
  for (let cluster = 0; cluster < codes.clusterCount; cluster++)
    order.subarray(starts[cluster], ends[cluster]).sort((a, b) => gaps[a]! - gaps[b]!);
  return order;
}
