import { describe, expect, it } from "vitest";
import { usableKernelSets } from "../../src/kernels/kernel-set.js";
import { type Metric, METRIC_CODES } from "../../src/kernels/metric.js";
import { withScratch } from "../../src/kernels/scratch.js";
import { SketchSearch, sketchBytesOf } from "../../src/kernels/sketches.js";
import { addRow, emptyBitmap } from "../../src/vectors/bitmap.js";
import { uniformVectors } from "../query/datasets.js";
import { exactDistance } from "../support/brute-force.js";
import { dirtyScratch, matrixOf } from "./test-matrix.js";

const METRICS = ["euclidean", "cosine", "dot"] as const;

describe.each(usableKernelSets())("sketches, on %s", (set) => {
  const { arena } = dirtyScratch(set);

  function pick(metric: Metric, query: Float32Array, rows: Float32Array[], { bound = Infinity, step = 1 } = {}) {
    return withScratch(arena, (scratch) => {
      const sketches = scratch.take(rows.length * sketchBytesOf(query.length));
      arena.kernels.sketchRows(matrixOf(scratch, rows).address, rows.length, query.length, sketches);
      const passing = emptyBitmap(rows.length);
      for (let row = 0; row < rows.length; row += step) addRow(passing, row);
      const search = new SketchSearch(scratch, METRIC_CODES[metric], scratch.copyOf(query), query.length, rows.length);
      return [...search.pick(sketches, rows.length, step === 1 ? 0 : scratch.copyOf(passing), 10, bound)];
    });
  }

  /** The ten nearest, and all that tie with them. */
  function nearest(metric: Metric, query: Float32Array, rows: Float32Array[]) {
    const distances = rows.map((row) => exactDistance(metric, query, row));
    const tenth = distances.toSorted((a, b) => a - b)[9];
    return [...rows.keys()].filter((row) => distances[row] <= tenth);
  }

  it.each(METRICS)("keep the nearest rows by %s, and few others", (metric) => {
    for (const dimension of [3, 17, 50, 384, 4096]) {
      const [query, ...rows] = uniformVectors(302, dimension, dimension);
      const kept = pick(metric, query, rows);
      expect(kept).toEqual(expect.arrayContaining(nearest(metric, query, rows)));
      expect(kept.length, `${dimension} dimensions`).toBeLessThan(dimension < 4096 ? 30 : 60);
    }
  });

  it.each(METRICS)("never lose a nearest row by %s, whatever the magnitudes", (metric) => {
    const changes: ((value: number, d: number, row: number) => number)[] = [
      ...[1e-40, 1e-30, 1e-15, 1e14, 1e19, 3e38].map((factor) => (value: number) => value * factor),
      (value) => 1000 + value / 100,
      (value, d) => (d === 0 ? 500 : value),
      (value, _, row) => value * 10 ** ((row % 60) - 30),
      (value) => Math.sign(value),
      () => 1,
    ];
    for (const [seed, change] of changes.entries()) {
      const [query, ...rows] = uniformVectors(200, 37, seed).map((row, i) => row.map((x, d) => change(x, d, i + 30)));
      expect(pick(metric, query, rows), `change ${seed}`).toEqual(expect.arrayContaining(nearest(metric, query, rows)));
    }
  });

  it("does not overflow when every product is the largest", () => {
    const rows = Array.from({ length: 40 }, (_, i) => new Float32Array(4096).fill(i - 20));
    expect(pick("dot", new Float32Array(4096).fill(1), rows)).toEqual([30, 31, 32, 33, 34, 35, 36, 37, 38, 39]);
  });

  it("keeps only rows that pass, and may be within the bound", () => {
    const rows = Array.from({ length: 70 }, (_, i) => Float32Array.of(i, 0));
    expect(pick("euclidean", Float32Array.of(60, 0), rows, { bound: 50, step: 3 })).toEqual([54, 57, 60, 63, 66]);
  });
});
