/** Distances are squared Euclidean, one less the cosine, and the negated dot product. Smaller is nearer in all. */
export type Metric = "euclidean" | "cosine" | "dot";

/** The number by which the kernels know each metric. */
export const METRIC_CODES: Readonly<Record<Metric, number>> = { euclidean: 0, cosine: 1, dot: 2 };
