import { installPeers } from "./contenders/install-peers.js";
import { firstVectors, float32Bytes } from "./datasets/dataset.js";
import { loadFashionMnist } from "./datasets/fashion-mnist.js";
import { groundTruth } from "./datasets/ground-truth.js";
import { measure } from "./measure.js";
import { toMarkdown } from "./report/markdown.js";
import type { Report } from "./report/report.js";
import { speedsAtRecall } from "./report/speed-at-recall.js";
import { judge } from "./report/targets.js";
import { type Outcome, type SuiteContext, TOP_K } from "./suite.js";

const QUERIES = 1000;

/** Unfiltered vector search, beside hnswlib-node. */
export async function searchSuite(context: SuiteContext): Promise<Outcome> {
  const whole = loadFashionMnist(context.datasets);
  const rows = firstVectors(whole.rows, context.rows ?? whole.rows.count);
  const queries = firstVectors(whole.queries, context.queries ?? QUERIES);
  const peerVersion = installPeers(context.onProgress);

  context.onProgress("Finding the true neighbours");
  const measurements = await measure(groundTruth({ ...whole, rows, queries }, TOP_K), context);
  const speeds = speedsAtRecall(measurements.points);
  const rawBytes = float32Bytes(rows);
  const report: Report = {
    peerVersion,
    dataset: {
      name: whole.name,
      rows: rows.count,
      rowsAvailable: whole.rows.count,
      dimension: rows.dimension,
      rawBytes,
      queries: queries.count,
    },
    topK: TOP_K,
    passes: context.passes,
    ...measurements,
    speeds,
    verdicts: judge(measurements, speeds, rawBytes),
  };
  return { report, markdown: toMarkdown(report) };
}
