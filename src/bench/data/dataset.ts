import type { Metric } from "../../kernels/metric.js";

/** Raw little-endian float32, row after row. It is read in batches, so no process has to hold a whole data set. */
export interface VectorFile {
  readonly path: string;
  readonly count: number;
  readonly dimension: number;
}

/** Rows to index, and two sets of queries that are not among them. A row's number is its id. */
export interface Dataset {
  readonly name: string;
  readonly isSynthetic: boolean;
  readonly metric: Metric;
  readonly rows: VectorFile;
  /** Every setting is chosen on these. */
  readonly tuningQueries: VectorFile;
  /** Every figure is measured on these. */
  readonly queries: VectorFile;
}
