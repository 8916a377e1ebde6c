// `npm run bench`. The report goes to stdout, as Markdown, and progress to stderr.
import { writeFileSync } from "node:fs";
import { join } from "node:path";
import { Command, InvalidArgumentError } from "commander";
import { installPeers } from "./contenders/install-peers.js";
import { firstVectors, float32Bytes } from "./datasets/dataset.js";
import { loadFashionMnist } from "./datasets/fashion-mnist.js";
import { groundTruth } from "./datasets/ground-truth.js";
import { measure } from "./measure.js";
import { OUTPUT_FOLDER } from "./paths.js";
import { toMarkdown } from "./report/markdown.js";
import { describeMachine, type Report } from "./report/report.js";
import { speedsAtRecall } from "./report/speed-at-recall.js";
import { judge } from "./report/targets.js";

const TOP_K = 10;

interface Flags {
  readonly datasets?: string;
  readonly rows?: number;
  readonly queries: number;
  readonly passes: number;
}

function wholeNumberFrom(least: number): (text: string) => number {
  return (text) => {
    if (/^\d+$/.test(text) && Number(text) >= least) return Number(text);
    throw new InvalidArgumentError(`Give a whole number, ${least} or more.`);
  };
}

function progress(message: string): void {
  console.error(`${process.uptime().toFixed(0).padStart(4)} s  ${message}`);
}

async function run(flags: Flags): Promise<Report> {
  const [startedAt, machine] = [new Date().toISOString(), describeMachine()];
  const whole = loadFashionMnist(flags.datasets);
  const rows = firstVectors(whole.rows, flags.rows ?? whole.rows.count);
  const queries = firstVectors(whole.queries, flags.queries);
  const peerVersion = installPeers(progress);

  progress("Finding the true neighbours");
  const measurements = await measure(groundTruth({ ...whole, rows, queries }, TOP_K), flags.passes, progress);
  const speeds = speedsAtRecall(measurements.points);
  const rawBytes = float32Bytes(rows);
  return {
    startedAt,
    machine,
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
    passes: flags.passes,
    ...measurements,
    speeds,
    verdicts: judge(measurements, speeds, rawBytes),
  };
}

const flags = new Command("npm run bench --")
  .description("Measures Serac beside hnswlib-node on Fashion-MNIST.")
  .option("--datasets <folder>", "where to look for the data set first (default: $SERAC_DATASETS)")
  .option("--rows <count>", "index only the first rows", wholeNumberFrom(TOP_K))
  .option("--queries <count>", "the queries of one pass", wholeNumberFrom(1), 1000)
  .option("--passes <count>", "how often each setting is timed", wholeNumberFrom(1), 5)
  .parse()
  .opts<Flags>();

try {
  const report = await run(flags);
  const path = join(OUTPUT_FOLDER, `report-${report.startedAt.replaceAll(":", "-")}.json`);
  writeFileSync(path, `${JSON.stringify(report, null, 2)}\n`);
  console.log(toMarkdown(report));
  progress(`Wrote ${path}`);
} catch (error) {
  console.error(`The benchmark failed: ${error instanceof Error ? error.message : String(error)}`);
  process.exitCode = 1;
}
