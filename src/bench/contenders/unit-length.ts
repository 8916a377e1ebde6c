import type { Metric } from "../../kernels/metric.js";

/** Under the cosine metric a peer gets unit vectors, untimed, which lets it use its cheaper measures. */
export function scaledFor(metric: Metric, vector: Float32Array): Float32Array {
  if (metric !== "cosine") return vector;
  const length = Math.sqrt(vector.reduce((sum, value) => sum + value * value, 0));
  return vector.map((value) => value / length);
}
