import { type Command, InvalidArgumentError, Option } from "commander";
import { PEER_NAMES, type PeerName } from "../bench/peers/peers.js";
import type { Profile } from "../bench/report/report.js";
import { METRIC_CODES, type Metric } from "../kernels/metric.js";
import { examples } from "./examples.js";
import { parseUrl, setting, wholeNumber } from "./flags.js";

export interface BenchFlags {
  readonly queries?: string;
  readonly column?: string;
  readonly metric?: Metric;
  readonly rows?: number;
  readonly profile: Profile;
  readonly peers?: readonly PeerName[];
  readonly endpoint?: readonly string[];
  readonly region?: string;
  readonly out: string;
  readonly cacheFolder?: string;
  readonly json?: boolean;
}

const MIN_ROWS = 100;
const MAX_ROWS = 2 ** 31 - 1;

/** A parser for some of the choices, with commas between them. They come back in the choices' order. */
export function someOf<Choice extends string>(choices: readonly Choice[]): (text: string) => Choice[] {
  return (text) => {
    const given = text.split(",").map((each) => each.trim());
    if (!given.every((each) => choices.some((choice) => choice === each)))
      throw new InvalidArgumentError(`Give one or more of ${choices.join(",")}.`);
    return choices.filter((choice) => given.includes(choice));
  };
}

export function addBenchCommand(program: Command): void {
  program
    .command("bench")
    .description("measure recall, speed, memory and cost on your own vectors, beside other engines")
    .argument("[vectors]", "an fvecs, NumPy, Parquet or ann-benchmarks HDF5 file; without it, synthetic data")
    .option("--queries <file>", "query vectors; by default an HDF5 file's own, or rows that are held out")
    .option("--column <name>", "the vector column of a Parquet file")
    .addOption(
      new Option("--metric <metric>", "by default an HDF5 file's own, or cosine").choices(Object.keys(METRIC_CODES)),
    )
    .option("--rows <count>", "index only so many rows", wholeNumber(MIN_ROWS, MAX_ROWS))
    .addOption(
      new Option("--profile <profile>", "quick takes minutes; full takes every row, and tries more indexes")
        .choices(["quick", "full"])
        .default("quick"),
    )
    .option("--peers <names>", `install and measure these too: ${PEER_NAMES.join(",")}`, someOf(PEER_NAMES))
    // No variable sets it, so that no endpoint is written to unless this command names it.
    .option(
      "--endpoint <url>",
      "also measure this S3 Vectors endpoint, in a bucket that is made and removed; repeatable",
      (url, earlier: readonly string[] = []) => [...new Set([...earlier, parseUrl(url)])],
    )
    .option("--region <region>", "the endpoint's region; by default the one in its URL, AWS_REGION or us-east-1")
    .option("--out <folder>", "for report.json and report.html; the indexes are built there too", "./serac-bench")
    .addOption(setting("--cache-folder <folder>", "where the peers are installed; by default ~/.cache/serac"))
    .option("--json", "print what report.json holds")
    .addHelpText(
      "after",
      examples(
        "serac bench",
        "serac bench embeddings.npy --peers hnswlib,lancedb,faiss",
        "serac bench sift_base.fvecs --queries sift_query.fvecs --metric euclidean --profile full",
        "serac bench embeddings.parquet --endpoint https://s3vectors.us-east-1.api.aws",
      ),
    )
    .hook("preAction", refuseLoneFlags)
    .action(async (path: string | undefined, flags: BenchFlags) => (await import("./bench.js")).bench(path, flags));
}

function refuseLoneFlags(command: Command): void {
  const flags = command.opts<BenchFlags>();
  const lone = (["queries", "column", "metric"] as const).find((name) => flags[name] !== undefined);
  if (lone && command.args.length === 0) command.error(`error: --${lone} needs a file of vectors`);
  if (flags.region !== undefined && !flags.endpoint) command.error("error: --region needs --endpoint");
}
