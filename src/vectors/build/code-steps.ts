// The steps that train a segment's quantizer, encode its rows and tune its scan.
import { sampleBelow, seededRandom } from "../../base/random.js";
import { type Matrix, rowAddress } from "../../kernels/matrix.js";
import type { Metric } from "../../kernels/metric.js";
import { type Scratch, withScratch } from "../../kernels/scratch.js";
import { sampleQueryCountFor } from "../../pq/code-shape.js";
import { codesAt, codesBytes, type CodeShape, storeCentroids } from "../../pq/codes.js";
import { type Means, measureMeans } from "../../pq/kmeans.js";
import { meetRows, queriesOf, type SampleQuery } from "../../pq/sample-queries.js";
import {
  type Assignment,
  beginQuantizer,
  encodeRows,
  pilotRowsFor,
  placeQuantizer,
  projectRows,
  type Quantizer,
  quantizerOf,
  trainCodebook,
  trainingRowsFor,
} from "../../pq/train-codes.js";
import { type ScanTuning, tuneScan } from "../../pq/tuning.js";
import type { StepContext } from "./job.js";
import { gatherRows, readMatrix, readValue, sliceOf, type Spilled, type SpilledMatrix, spillValue } from "./spill.js";

export interface Sample {
  /** It has its scale and its origin. */
  readonly quantizer: Quantizer;
  /** The training rows, projected, in random order. */
  readonly points: SpilledMatrix;
  /** The centroids to start from. */
  readonly start: Float32Array;
  readonly queries: Spilled<SampleQuery[]>;
}

/** What one slice of the input came to. Rows have their numbers in the input. */
export interface EncodedSlice {
  readonly firstRow: number;
  readonly records: Spilled<Uint8Array>;
  readonly rows: Spilled<Assignment & { checksums: Int32Array; neighbours: SampleQuery["neighbours"][] }>;
}

export interface SpilledCodes {
  readonly shape: CodeShape;
  readonly offset: number;
}

export function drawSample(
  { scratch, spill }: StepContext,
  { vectors, metric, seed }: { vectors: SpilledMatrix; metric: Metric; seed: number },
): Sample {
  const { arena } = scratch;
  const random = seededRandom(seed);
  const pilotRows = pilotRowsFor(vectors.dimension);
  const drawn = sampleBelow(random, vectors.rowCount, trainingRowsFor(vectors.rowCount));
  const { quantizer, maxLength } = withScratch(arena, (inner) =>
    beginQuantizer(gatherRows(spill, inner, vectors, drawn.subarray(0, pilotRows)), metric, vectors.rowCount),
  );
  const codes = placeQuantizer(scratch, quantizer);
  const points = { offset: spill.reserve(drawn.length * codes.width * 4), rowCount: 0, dimension: codes.width };
  for (let first = 0; first < drawn.length; first += pilotRows) {
    withScratch(arena, (inner) => {
      const batch = gatherRows(spill, inner, vectors, drawn.subarray(first, first + pilotRows));
      const { address, rowCount } = projectRows(inner, codes, batch, maxLength);
      spill.write(sliceOf(points, points.rowCount, rowCount).offset, [
        arena.bytes(address, rowCount * codes.width * 4),
      ]);
      points.rowCount += rowCount;
    });
  }
  const start = gatherRows(spill, scratch, points, sampleBelow(random, points.rowCount, codes.clusterCount));
  const queryRows = sampleBelow(random, vectors.rowCount, sampleQueryCountFor(vectors.rowCount));
  const queries = spillValue(spill, queriesOf(gatherRows(spill, scratch, vectors, queryRows), queryRows));
  return { quantizer, points, start: arena.floats(start.address, start.rowCount * codes.width).slice(), queries };
}

function matrixOf(scratch: Scratch, floats: Float32Array, dimension: number): Matrix {
  return { arena: scratch.arena, address: scratch.copyOf(floats), rowCount: floats.length / dimension, dimension };
}

export function measureSlice(
  { scratch, spill }: StepContext,
  { slice, centroids }: { slice: SpilledMatrix; centroids: Float32Array },
): Means {
  return measureMeans(readMatrix(spill, scratch, slice), matrixOf(scratch, centroids, slice.dimension));
}

export function finishQuantizer(
  { scratch, spill }: StepContext,
  params: Pick<Sample, "quantizer" | "points"> & { centroids: Float32Array; seed: number },
): Spilled<Quantizer> {
  const { quantizer, points, centroids, seed } = params;
  const codes = placeQuantizer(scratch, quantizer);
  storeCentroids(codes, matrixOf(scratch, centroids, codes.width));
  const pilot = readMatrix(
    spill,
    scratch,
    sliceOf(points, 0, Math.min(points.rowCount, pilotRowsFor(codes.dimension))),
  );
  trainCodebook(codes, pilot, seededRandom(seed));
  return spillValue(spill, quantizerOf(codes, quantizer.shape));
}

export function encodeSlice(
  { scratch, spill }: StepContext,
  params: { firstRow: number; slice: SpilledMatrix; quantizer: Spilled<Quantizer>; queries: Spilled<SampleQuery[]> },
): EncodedSlice {
  const { firstRow, slice } = params;
  const { arena } = scratch;
  const vectors = readMatrix(spill, scratch, slice);
  const codes = placeQuantizer(scratch, readValue(spill, params.quantizer), slice.rowCount);
  const assignment = encodeRows(codes, vectors);
  const queries = readValue(spill, params.queries);
  const rows = new Uint32Array(slice.rowCount).map((_, i) => firstRow + i);
  meetRows(queries, vectors, rows, codes.metric);
  const checksums = new Int32Array(slice.rowCount).map((_, row) =>
    arena.kernels.hashWords(rowAddress(vectors, row), slice.dimension, 0),
  );
  return {
    firstRow,
    records: spillValue(spill, arena.bytes(codes.records, slice.rowCount * codes.recordBytes)),
    rows: spillValue(spill, { ...assignment, checksums, neighbours: queries.map((query) => query.neighbours) }),
  };
}

export function tuneCodes(
  { scratch, spill }: StepContext,
  { codes: { shape, offset }, queries }: { codes: SpilledCodes; queries: Spilled<SampleQuery[]> },
): ScanTuning {
  const address = scratch.take(codesBytes(shape));
  spill.read(offset, scratch.arena.bytes(address, codesBytes(shape)));
  return tuneScan(codesAt(scratch.arena, address, shape), readValue(spill, queries));
}
