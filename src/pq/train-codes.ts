import { type Random, randomBelow, sampleBelow } from "../base/random.js";
import type { Address } from "../kernels/exports.js";
import { type Matrix, permuteRows, rowAddress, rowOf } from "../kernels/matrix.js";
import type { Metric } from "../kernels/metric.js";
import { type Scratch, withScratch } from "../kernels/scratch.js";
import { clusterCountFor, subDimensionFor } from "./code-shape.js";
import {
  type Codes,
  codesAt,
  codesBytes,
  type CodeShape,
  expandCentroids,
  projectRow,
  storeCentroids,
} from "./codes.js";
import { ASSIGN_BATCH_ROWS, assignNearest, trainCentroids } from "./kmeans.js";

const TRAINING_ROWS_PER_CLUSTER = 48;
const CODEBOOK_TRAINING_ROWS = 4096;
const CODEBOOK_ROUNDS = 12;
const WILD_LENGTH = 100;
const MAX_WILD_SHARE = 0.01;

export interface TrainedCodes {
  readonly shape: CodeShape;
  readonly codes: Codes;
  /** Row `i` was row `order[i]` of the input. */
  readonly order: Uint32Array;
}

/** Clusters the vectors, reorders them in place by cluster, and encodes them. The codes live in `home`. */
export function trainCodes(vectors: Matrix, metric: Metric, random: Random, home: Scratch): TrainedCodes {
  const { arena, rowCount, dimension } = vectors;
  const clusterCount = clusterCountFor(rowCount);
  const drawn = sampleBelow(
    random,
    rowCount,
    Math.max(clusterCount * TRAINING_ROWS_PER_CLUSTER, CODEBOOK_TRAINING_ROWS),
  );
  const { sample, scale } = metric === "cosine" ? { sample: drawn, scale: 0 } : ordinaryRows(vectors, drawn);
  const shape = { metric, dimension, rowCount, clusterCount, subDimension: subDimensionFor(dimension), scale };
  const address = home.take(codesBytes(shape));
  arena.bytes(address, codesBytes(shape)).fill(0);
  const codes = codesAt(arena, address, shape);

  withScratch(arena, (scratch) => {
    const points = {
      arena,
      address: scratch.take(sample.length * codes.width * 4),
      rowCount: sample.length,
      dimension: codes.width,
    };
    centerSample(codes, vectors, sample, points);
    const centroids = expandCentroids(scratch, codes);
    trainCentroids(points, centroids, random);
    storeCentroids(codes, centroids);
    trainCodebook(codes, centroids, { ...points, rowCount: Math.min(points.rowCount, CODEBOOK_TRAINING_ROWS) }, random);
  });
  const order = encodeInClusterOrder(codes, vectors);
  permuteRows(vectors, order);
  return { shape, codes, order };
}

/** Leaves out the rows that are wildly longer than the median, which would drag the origin away from all the others. */
function ordinaryRows(vectors: Matrix, drawn: Uint32Array): { sample: Uint32Array; scale: number } {
  const { kernels } = vectors.arena;
  const lengths = Float64Array.from(drawn, (row) =>
    Math.sqrt(kernels.squaredNorm(rowAddress(vectors, row), vectors.dimension)),
  );
  const positive = lengths.filter((length) => length > 0).sort();
  const median = positive[positive.length >> 1] ?? 1;
  const ordinary = drawn.filter((_, i) => lengths[i]! <= median * WILD_LENGTH);
  // If there are many, they are no accident, and need clusters of their own.
  return { sample: ordinary.length >= drawn.length * (1 - MAX_WILD_SHARE) ? ordinary : drawn, scale: 1 / median };
}

/** Sets the origin to the sample's mean, and leaves the projected sample in `points`. */
function centerSample(codes: Codes, vectors: Matrix, sample: Uint32Array, points: Matrix): void {
  const projectAll = (): void =>
    sample.forEach((row, i) => projectRow(codes, rowAddress(vectors, row), rowAddress(points, i)));
  projectAll();
  withScratch(codes.arena, (scratch) => {
    const oneCluster = scratch.copyOf(new Uint32Array(sample.length));
    codes.arena.kernels.accumulateMeans(
      points.address,
      sample.length,
      codes.origin,
      1,
      codes.width,
      oneCluster,
      scratch.take(4),
    );
  });
  projectAll();
}

/** Overwrites `points` with their residuals. */
function trainCodebook(codes: Codes, centroids: Matrix, points: Matrix, random: Random): void {
  const { arena, width, subDimension } = codes;
  withScratch(arena, (scratch) => {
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

function encodeInClusterOrder(codes: Codes, vectors: Matrix): Uint32Array {
  const { arena, rowCount, recordBytes } = codes;
  const order = withScratch(arena, (scratch) => {
    const nearest = scratch.take(rowCount * 4);
    const gaps = scratch.take(rowCount * 4);
    encodeRows(
      codes,
      expandCentroids(scratch, codes),
      vectors,
      nearest,
      gaps,
      scratch.take(ASSIGN_BATCH_ROWS * codes.width * 4),
    );
    const [clusterOf, gapOf] = [arena.words(nearest, rowCount), arena.floats(gaps, rowCount)];
    const starts = arena.words(codes.clusterStarts, codes.clusterCount + 1);
    for (const cluster of clusterOf) starts[cluster + 1]!++;
    for (let cluster = 0; cluster < codes.clusterCount; cluster++) starts[cluster + 1]! += starts[cluster]!;
    return Uint32Array.from(clusterOf.keys()).sort((a, b) => clusterOf[a]! - clusterOf[b]! || gapOf[a]! - gapOf[b]!);
  });
  const records = arena.bytes(codes.records, rowCount * recordBytes);
  const unordered = records.slice();
  order.forEach((source, row) =>
    records.set(unordered.subarray(source * recordBytes, (source + 1) * recordBytes), row * recordBytes),
  );
  return order;
}

function encodeRows(
  codes: Codes,
  centroids: Matrix,
  vectors: Matrix,
  nearest: Address,
  gaps: Address,
  batch: Address,
): void {
  const { arena, width } = codes;
  for (let first = 0; first < codes.rowCount; first += ASSIGN_BATCH_ROWS) {
    const count = Math.min(ASSIGN_BATCH_ROWS, codes.rowCount - first);
    for (let i = 0; i < count; i++) projectRow(codes, rowAddress(vectors, first + i), batch + i * width * 4);
    const clusters = nearest + first * 4;
    assignNearest({ arena, address: batch, rowCount: count, dimension: width }, centroids, clusters, gaps + first * 4);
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
}
