// What a user of an in-memory library writes when few rows pass a filter: a plain loop over them.
import type { Metric } from "../../kernels/metric.js";
import { TOP_K } from "./contender.js";

/** Under the cosine metric, `vectors` must have unit length. */
export function nearestAmong(
  vectors: readonly Float32Array[],
  rows: readonly number[],
  query: Float32Array,
  metric: Metric,
): number[] {
  const measure = metric === "euclidean" ? squaredDistance : negatedDot;
  const nearest: { row: number; distance: number }[] = [];
  for (const row of rows) {
    const distance = measure(query, vectors[row]!);
    if (nearest.length === TOP_K && distance >= nearest[TOP_K - 1]!.distance) continue;
    nearest.splice(nearest.findLastIndex((other) => other.distance <= distance) + 1, 0, { row, distance });
    if (nearest.length > TOP_K) nearest.pop();
  }
  return nearest.map(({ row }) => row);
}

// Both keep two sums, so that an addition need not wait for the one before it.

function negatedDot(a: Float32Array, b: Float32Array): number {
  let even = a.length % 2 === 1 ? a[0]! * b[0]! : 0;
  let odd = 0;
  for (let i = a.length % 2; i < a.length; i += 2) {
    even += a[i]! * b[i]!;
    odd += a[i + 1]! * b[i + 1]!;
  }
  return -(even + odd);
}

function squaredDistance(a: Float32Array, b: Float32Array): number {
  let even = a.length % 2 === 1 ? (a[0]! - b[0]!) ** 2 : 0;
  let odd = 0;
  for (let i = a.length % 2; i < a.length; i += 2) {
    const first = a[i]! - b[i]!;
    const second = a[i + 1]! - b[i + 1]!;
    even += first * first;
    odd += second * second;
  }
  return even + odd;
}
