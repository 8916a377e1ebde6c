// The reference that searches are judged against: plain loops in float64.

export function exactDistance(metric: string, a: ArrayLike<number>, b: ArrayLike<number>) {
  let [product, normA, normB, gaps] = [0, 0, 0, 0];
  for (let d = 0; d < a.length; d++) {
    product += a[d] * b[d];
    normA += a[d] * a[d];
    normB += b[d] * b[d];
    gaps += (a[d] - b[d]) ** 2;
  }
  if (metric === "euclidean") return gaps;
  return metric === "dot" ? 0 - product : 1 - product / Math.sqrt(normA * normB);
}

export function nearestRows(
  metric: string,
  query: ArrayLike<number>,
  rows: Iterable<{ key: string; vector: ArrayLike<number> }>,
  topK: number,
) {
  return Array.from(rows, ({ key, vector }) => ({ key, distance: exactDistance(metric, query, vector) }))
    .sort((a, b) => a.distance - b.distance)
    .slice(0, topK);
}
