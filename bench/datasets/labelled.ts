import type { Metric } from "../../dist/kernels/metric.js";

/** A data set in memory, whose rows fall into classes. A row's number is its id. */
export interface LabelledDataset {
  readonly name: string;
  readonly metric: Metric;
  readonly rows: readonly Float32Array[];
  readonly queries: readonly Float32Array[];
  /** Each row's class, numbered from 0. */
  readonly labels: Uint8Array;
}
