import { describe, expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { usableKernelSets } from "../../src/kernels/kernel-set.js";
import { METRIC_CODES } from "../../src/kernels/metric.js";
import { type Scratch, withScratch } from "../../src/kernels/scratch.js";
import { CodeSearch, type EstimateLimit } from "../../src/pq/code-search.js";
import { type Codes, codesAt, codesBytes } from "../../src/pq/codes.js";
import { assignNearest } from "../../src/pq/kmeans.js";
import { addRow, emptyBitmap } from "../../src/vectors/bitmap.js";
import { trainCodes } from "../pq/train-in-memory.js";
import { uniformVectors } from "../query/datasets.js";
import { exactDistance } from "../support/brute-force.js";
import { clusteredVectors } from "../support/engines.js";
import { dirtyScratch, matrixOf } from "./test-matrix.js";

const METRICS = ["euclidean", "cosine", "dot"] as const;
const wasm = dirtyScratch("wasm");

describe.each(usableKernelSets())("the %s kernels", (set) => {
  const own = dirtyScratch(set);

  it.each(METRICS)("measure a run of rows by %s with the bits that WebAssembly gives each", (metric) => {
    for (const dimension of [1, 15, 16, 33, 384, 1023]) {
      const factors = [1, 1, 1e-30, 1e30, 1e-20, 3e38, 1e-40, 1e18, 1, 1, 1];
      const [query, ...rows] = uniformVectors(12, dimension).map((row, i) => row.map((x) => x * (factors[i] ?? 1)));
      const alone = (row: Float32Array) =>
        wasm.arena.kernels.distance(METRIC_CODES[metric], wasm.copyOf(query), wasm.copyOf(row), dimension);
      const out = own.take(88);
      own.arena.kernels.distances(
        METRIC_CODES[metric],
        own.copyOf(query),
        matrixOf(own, rows).address,
        11,
        dimension,
        out,
      );
      expect([...own.arena.f64.subarray(out / 8, out / 8 + 11)]).toEqual(rows.map(alone));
    }
  });

  it.each([
    [1, 1, 16],
    [7, 5, 48],
    [131, 18, 400],
  ])("assign each of %i points to the nearest of %i centroids", (count, centroidCount, width) => {
    const [points, centroids] = [uniformVectors(count, width, 1), uniformVectors(centroidCount, width, 2)];
    const [nearest, gaps] = [own.take(count * 4), own.take(count * 4)];
    assignNearest(matrixOf(own, points), matrixOf(own, centroids), nearest, gaps);
    points.forEach((point, i) => {
      const exact = centroids.map((centroid) => exactDistance("euclidean", point, centroid));
      expect(own.arena.words(nearest, count)[i]).toBe(exact.indexOf(Math.min(...exact)));
      expect(own.arena.floats(gaps, count)[i] / Math.min(...exact)).toBeCloseTo(1, 4);
    });
  });
});

interface Scan {
  share: number;
  poolSize: number;
  /** Undefined for a scan of all rows. */
  reach?: number;
  limit?: EstimateLimit;
}

function candidatesOf(home: Scratch, codes: Codes, query: Float32Array, { share, poolSize, reach, limit }: Scan) {
  const random = seededRandom(3);
  const bitmap = emptyBitmap(codes.rowCount);
  for (let row = 0; row < codes.rowCount; row++) if (random() < share) addRow(bitmap, row);
  return withScratch(home.arena, (scratch) => {
    const passing = share < 1 ? scratch.copyOf(bitmap) : 0;
    const search = new CodeSearch(scratch, codes, scratch.copyOf(query), passing, poolSize, limit);
    const scanned = reach === undefined ? search.scanAll() : search.scan(20, reach, 0.5);
    search.finish(1, 1);
    const found = Array.from({ length: search.candidateCount }, (_, i) => [search.row(i), search.estimate(i)]);
    return { scanned, found };
  });
}

// Their codes end 8, 16, 24 and 0 bytes into a register. 500 rows are one cluster, longer than a scan's queue.
it.each([
  ["euclidean", 5, 1500],
  ["cosine", 50, 700],
  ["dot", 90, 700],
  ["cosine", 256, 500],
  ["euclidean", 440, 600],
  ["dot", 784, 37],
  ["cosine", 4096, 37],
] as const)("every set finds the same candidates, by %s in %i dimensions", (metric, dimension, rowCount) => {
  const [query, ...rows] = clusteredVectors(rowCount + 1, dimension);
  const { codes } = trainCodes(matrixOf(wasm, rows), metric, seededRandom(1), wasm);
  const limit = { distance: candidatesOf(wasm, codes, query, { share: 1, poolSize: 12 }).found[11][1], margin: 0 };
  const scans = [1, 0.9, 0.3, 0.02].flatMap((share) =>
    [1, 13, 256, 257].flatMap((poolSize) =>
      [undefined, 0, 0.3, 1e9].flatMap((reach) => [
        { share, poolSize, reach },
        { share, poolSize, reach, limit },
      ]),
    ),
  );
  const expected = scans.map((scan) => candidatesOf(wasm, codes, query, scan));
  expect(candidatesOf(wasm, codes, query, { share: 1, poolSize: 257, reach: 1e9, limit }).found.length).toBeLessThan(
    13,
  );
  for (const set of usableKernelSets()) {
    const own = dirtyScratch(set);
    const address = own.take(codesBytes(codes));
    own.arena.u8.set(wasm.arena.bytes(codes.origin, codesBytes(codes)), address);
    const copy = codesAt(own.arena, address, codes);
    expect(
      scans.map((scan) => candidatesOf(own, copy, query, scan)),
      set,
    ).toEqual(expected);
  }
});
