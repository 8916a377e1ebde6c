import { kmeans } from "ml-kmeans";
import { expect, it } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { assignNearest } from "../../src/pq/kmeans.js";
import { dirtyScratch, matrixOf, rowsOf } from "../kernels/test-matrix.js";
import { uniformVectors } from "../query/datasets.js";
import { exactDistance } from "../support/brute-force.js";
import { clusteredVectors } from "../support/engines.js";
import { trainCentroids } from "./train-in-memory.js";

const gapsOf = (point: Float32Array, centroids: readonly ArrayLike<number>[]) =>
  centroids.map((centroid) => exactDistance("euclidean", point, centroid));
const costOf = (points: Float32Array[], centroids: readonly ArrayLike<number>[]) =>
  points.reduce((sum, point) => sum + Math.min(...gapsOf(point, centroids)), 0);

function train(points: Float32Array[], count: number) {
  const scratch = dirtyScratch();
  return rowsOf(trainCentroids(scratch, matrixOf(scratch, points), count, seededRandom(1)));
}

it.each([
  [1, 1, 16],
  [129, 3, 16],
  [300, 13, 48],
  [50, 37, 400],
])("assigns each of %i points to the nearest of %i centroids, in %i dimensions", (count, centroidCount, dimension) => {
  const scratch = dirtyScratch();
  const [points, centroids] = [uniformVectors(count, dimension, 1), uniformVectors(centroidCount, dimension, 2)];
  const [nearest, gaps] = [scratch.take(count * 4), scratch.take(count * 4)];
  assignNearest(matrixOf(scratch, points), matrixOf(scratch, centroids), nearest, gaps);
  points.forEach((point, i) => {
    const exact = gapsOf(point, centroids);
    expect(exact[scratch.arena.words(nearest, count)[i]]).toBe(Math.min(...exact));
    expect(scratch.arena.floats(gaps, count)[i] / Math.min(...exact)).toBeCloseTo(1, 4);
  });
});

it.each([
  ["clustered", clusteredVectors(1500, 32)],
  ["uniform", uniformVectors(1500, 32)],
])("clusters %s points within a tenth of the cost that ml-kmeans reaches", (_, points) => {
  const lists = points.map((point) => [...point]);
  const { centroids } = kmeans(lists, 32, { seed: 1, maxIterations: 30 });
  expect(costOf(points, train(points, 32))).toBeLessThan(1.1 * costOf(points, centroids));
});

it("leaves no cost when there are fewer distinct points than centroids", () => {
  const distinct = uniformVectors(3, 16);
  const points = Array.from({ length: 300 }, (_, i) => distinct[i % 3]);
  expect(costOf(points, train(points, 20))).toBeLessThan(1e-6);
});
