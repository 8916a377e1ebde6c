import { TOP_K } from "../contenders/contender.js";
import { groupOf, rowsOfGroups } from "../contenders/groups.js";
import type { Dataset, VectorFile } from "../data/dataset.js";
import { groundTruth, type GroundTruth } from "../data/ground-truth.js";
import { firstRows } from "../data/vector-file.js";
import { unlessAborted } from "../unless-aborted.js";
import type { Workload } from "./series.js";

export interface WorkloadOptions {
  /** The most to take of each set. */
  readonly queries: number;
  /** Where the true neighbours are kept between runs. */
  readonly truthFolder?: string;
  readonly signal?: AbortSignal;
}

export async function workloadOf(dataset: Dataset, options: WorkloadOptions, oneIn?: number): Promise<Workload> {
  const { rows, metric } = dataset;
  const groups = oneIn === undefined ? undefined : rowsOfGroups(rows.count, oneIn);
  const among = groups && ((query: number) => groups[groupOf(query, groups.length)]!);
  const truthOf = (all: VectorFile): Promise<GroundTruth> => {
    const queries = firstRows(all, options.queries);
    const truth = groundTruth({ rows, queries, metric, topK: TOP_K, among, cacheFolder: options.truthFolder });
    return unlessAborted(truth, options.signal);
  };
  return { oneIn, tuning: await truthOf(dataset.tuningQueries), reported: await truthOf(dataset.queries) };
}
