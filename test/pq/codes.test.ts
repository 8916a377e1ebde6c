import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import type { Metric } from "../../src/kernels/metric.js";
import { CodeSearch } from "../../src/pq/code-search.js";
import { type Codes, expandCentroids } from "../../src/pq/codes.js";
import { trainCodes } from "./train-in-memory.js";
import { addRow, emptyBitmap } from "../../src/vectors/bitmap.js";
import { dirtyScratch, matrixOf, rowsOf } from "../kernels/test-matrix.js";
import { uniformVectors } from "../query/datasets.js";
import { exactDistance } from "../support/brute-force.js";
import { clusteredVectors } from "../support/engines.js";

type Floats = ArrayLike<number>;
const dot = (a: Floats, b: Floats) => -exactDistance("dot", a, b);
const gap = (a: Floats, b: Floats) => exactDistance("euclidean", a, b);
const TAIL_BYTES = 12;

/** Reads a record as assembly/pq.ts draws it. */
function decode(codes: Codes, row: number) {
  const { arena, width, subDimension, recordBytes } = codes;
  const record = Buffer.from(arena.bytes(codes.records + row * recordBytes, recordBytes));
  const tail = record.subarray(-TAIL_BYTES);
  const codebook = arena.floats(codes.codebook, width * 16);
  const codeOf = (subspace: number) => (record[subspace >> 1] >> ((subspace & 1) * 4)) & 15;
  const cluster = tail.readUInt16LE(4);
  const sketch = Buffer.from(arena.bytes(codes.centroids + cluster * (width + 16), width + 16));
  return {
    cluster,
    centroid: Array.from({ length: width }, (_, d) => sketch.readInt8(d) * sketch.readFloatLE(width)),
    residual: Array.from({ length: width }, (_, d) => codebook[d * 16 + codeOf(Math.floor(d / subDimension))]),
    bias: tail.readFloatLE(0),
    stretch: tail.readFloatLE(8),
  };
}

function project({ arena, origin, width, scale }: Codes, vector: Float32Array) {
  const factor = scale || 1 / Math.sqrt(dot(vector, vector));
  return Array.from(arena.floats(origin, width), (mean, d) => (vector[d] ?? 0) * factor - mean);
}

function trained(metric: Metric, input: Float32Array[]) {
  const scratch = dirtyScratch();
  const vectors = matrixOf(scratch, input);
  const { codes, order } = trainCodes(vectors, metric, seededRandom(1), scratch);
  const scan = (query: Float32Array, poolSize = input.length, passing = 0) => {
    const search = new CodeSearch(scratch, codes, scratch.copyOf(query), passing, poolSize);
    search.scan(input.length, 0);
    search.finish(0, 1);
    return Array.from({ length: search.candidateCount }, (_, i) => ({
      row: search.row(i),
      raw: search.rawEstimate(i),
      estimate: search.estimate(i),
      rounding: search.margin(i),
    }));
  };
  return { scratch, codes, order, rows: rowsOf(vectors), scan };
}

describe("training", () => {
  it("puts each row in its nearest cluster, and the rows of a cluster together", () => {
    const input = clusteredVectors(900, 20);
    const { scratch, codes, order, rows } = trained("euclidean", input);
    const { arena, clusterCount } = codes;
    expect(order.toSorted()).toEqual(Uint32Array.from(input.keys()));
    expect(rows.map(String)).toEqual(Array.from(order, (row) => String(input[row])));
    const starts = arena.words(codes.clusterStarts, clusterCount + 1);
    expect([clusterCount > 1, starts[0], starts[clusterCount]]).toEqual([true, 0, 900]);
    const centroids = rowsOf(expandCentroids(scratch, codes));
    rows.forEach((vector, row) => {
      const { cluster } = decode(codes, row);
      const point = project(codes, vector);
      const gaps = centroids.map((centroid) => gap(point, centroid));
      expect(row >= starts[cluster] && row < starts[cluster + 1]).toBe(true);
      expect(gaps[cluster]).toBeCloseTo(Math.min(...gaps), 5);
    });
  });

  it.each([7, 50, 300])("gives each subspace of %i dimensions its nearest codeword", (dimension) => {
    const { codes, rows } = trained("cosine", clusteredVectors(100, dimension));
    const codebook = codes.arena.floats(codes.codebook, codes.width * 16);
    let worst = 0;
    rows.forEach((vector, row) => {
      const { centroid, residual } = decode(codes, row);
      const exact = project(codes, vector).map((value, d) => value - centroid[d]);
      for (let first = 0; first < codes.width; first += codes.subDimension) {
        const part = exact.slice(first, first + codes.subDimension);
        const codeword = (code: number) => part.map((_, d) => codebook[(first + d) * 16 + code]);
        const least = Math.min(...Array.from({ length: 16 }, (_, code) => gap(part, codeword(code))));
        worst = Math.max(worst, gap(part, residual.slice(first, first + part.length)) - least);
      }
    });
    expect(worst).toBeLessThan(1e-6);
  });
});

describe("the scan", () => {
  /** Each estimate may differ from the plain sum only by the rounding of the table, which the search itself reports. */
  function expectPlainEstimates(
    { codes, rows, scan }: ReturnType<typeof trained>,
    query: Float32Array,
    deviations = 6,
  ) {
    const point = project(codes, query);
    const candidates = scan(query);
    expect(new Set(candidates.map(({ row }) => row)).size).toBe(rows.length);
    const strays = candidates.filter(({ row, raw, estimate, rounding }) => {
      const { centroid, residual, bias, stretch } = decode(codes, row);
      const plain = gap(point, centroid) + bias - 2 * stretch * dot(point, residual);
      return !(Math.abs(raw - plain) <= (deviations * rounding * raw) / estimate + 1e-5);
    });
    expect(strays).toEqual([]);
    return candidates;
  }

  it.each([
    [1, 600],
    [17, 601],
    [33, 15],
    [100, 530],
    [257, 33],
    [1000, 17],
  ])("agrees with a plain decode, in %i dimensions and %i rows", (dimension, count) => {
    const [query, ...input] = uniformVectors(count + 1, dimension);
    expectPlainEstimates(trained("euclidean", input), query);
  });

  // Every subspace is alike, so all reach their extreme in the same row, and all round the same way.
  const diagonal = Array.from({ length: 40 }, (_, i) => new Float32Array(4096).fill(i - 20));

  it("does not overflow at 4,096 dimensions, when a row takes the largest entry of every table", () => {
    const built = trained("euclidean", diagonal);
    for (const value of [-25, 25]) expectPlainEstimates(built, new Float32Array(4096).fill(value), 100);
  });

  it("gives a sane estimate for a row whose codewords are next to zero", () => {
    const { rows, scan } = trained("euclidean", diagonal);
    const query = new Float32Array(4096).fill(-25);
    const errors = scan(query).map(({ row, estimate }) => Math.abs(estimate / gap(query, rows[row]) - 1));
    // Half a step of the table, in every subspace at once, is two thirds of the nearest row's distance.
    expect(Math.max(...errors)).toBeLessThan(0.7);
  });

  it.each(["euclidean", "cosine", "dot"] as const)("estimates in the units of the %s distance", (metric) => {
    const [query, ...input] = clusteredVectors(601, 64).map((vector) => vector.map((value) => value * 50 + 100));
    const { rows, scan } = trained(metric, input);
    const exact = rows.map((row) => exactDistance(metric, query, row));
    const error = scan(query).reduce((sum, { row, estimate }) => sum + Math.abs(estimate - exact[row]), 0) / 600;
    expect(error).toBeLessThan(0.03 * (Math.max(...exact) - Math.min(...exact)));
  });

  it("keeps the best estimates of exactly the rows that pass", () => {
    const [query, ...input] = clusteredVectors(1001, 24);
    const { scratch, scan } = trained("euclidean", input);
    const all = scan(query);
    expect(all.map(({ raw }) => raw)).toEqual(all.map(({ raw }) => raw).sort((a, b) => a - b));
    for (const passes of [
      (row: number) => row % 3 === 0,
      (row: number) => row % 32 === 31,
      (row: number) => row > 998,
    ]) {
      const bitmap = emptyBitmap(1000);
      for (const row of input.keys()) if (passes(row)) addRow(bitmap, row);
      expect(scan(query, 20, scratch.copyOf(bitmap))).toEqual(all.filter(({ row }) => passes(row)).slice(0, 20));
    }
  });
});
