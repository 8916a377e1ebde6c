import { describe, expect, it } from "vitest";
import { Arena } from "../../src/kernels/arena.js";
import { METRIC_CODES } from "../../src/kernels/metric.js";
import { withScratch } from "../../src/kernels/scratch.js";
import { uniformVectors } from "../query/datasets.js";
import { exactDistance } from "../support/brute-force.js";

const arena = new Arena();
const DIMENSIONS = [1, 2, 3, 5, 15, 16, 17, 31, 33, 63, 65, 127, 383, 1023, 4095, 4096];
const times = (vector: Float32Array, factor: number) => vector.map((value) => value * factor);

describe.each(["euclidean", "cosine", "dot"] as const)("the %s kernel", (metric) => {
  /** NaN lies on both sides of each vector, so a read past either end shows. */
  const measure = (a: Float32Array, b: Float32Array) =>
    withScratch(arena, (scratch) => {
      const [first, second] = [a, b].map((vector) => scratch.copyOf(Float32Array.of(NaN, ...vector, NaN)) + 4);
      return arena.kernels.distance(METRIC_CODES[metric], first, second, a.length);
    });

  function expectAgreement(a: Float32Array, b: Float32Array) {
    const exact = exactDistance(metric, a, b);
    const norms = Math.sqrt(exactDistance("dot", a, a) * exactDistance("dot", b, b));
    const tolerance = 1e-5 * { euclidean: exact, cosine: 1, dot: norms }[metric];
    expect(Math.abs(measure(a, b) - exact), `${a.length} dimensions`).toBeLessThanOrEqual(tolerance);
  }

  it.each([
    [1, 1],
    [1e-30, 1e-30],
    [1e30, 1e30],
    [1e-30, 1e30],
    [1e-20, 1e-20],
    [1e-16, 1e-16],
    [1e18, 1e18],
    [3e38, 3e38],
    [1e-40, 1],
  ])("agrees with float64 at every dimension, for magnitudes %d and %d", (first, second) => {
    for (const dimension of DIMENSIONS) {
      const [a, b] = uniformVectors(2, dimension, dimension);
      expectAgreement(times(a, first), times(b, second));
    }
  });

  it("agrees with float64 when huge terms cancel", () => {
    expectAgreement(Float32Array.of(1e30, 1e30, 1), Float32Array.of(1e30, -1e30, 1));
  });

  it("gives the same for a run of vectors as for each alone", () => {
    const [query, ...rows] = uniformVectors(8, 37);
    withScratch(arena, (scratch) => {
      const [run, out] = [scratch.copyOf(Float32Array.from(rows.flatMap((row) => [...row]))), scratch.take(56)];
      arena.kernels.distances(METRIC_CODES[metric], scratch.copyOf(query), run, 7, 37, out);
      expect([...arena.f64.subarray(out / 8, out / 8 + 7)]).toEqual(rows.map((row) => measure(query, row)));
    });
  });

  it("gives a plain zero where the distance is none", () => {
    for (const dimension of DIMENSIONS) {
      const [vector] = uniformVectors(1, dimension);
      expect(measure(vector, metric === "dot" ? new Float32Array(dimension) : vector)).toBe(0);
    }
  });
});
