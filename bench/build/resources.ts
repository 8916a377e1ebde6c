import { execFile } from "node:child_process";
import { readFileSync } from "node:fs";
import { rm } from "node:fs/promises";
import { availableParallelism } from "node:os";
import { join } from "node:path";
import { fileURLToPath } from "node:url";
import { promisify } from "node:util";
import { MIB } from "../../dist/base/bytes.js";
import { rawBytes } from "../../dist/bench/data/vector-file.js";
import type { Section } from "../../dist/bench/report/report.js";
import { spreadOf, verdict } from "../../dist/bench/report/spread.js";
import { syntheticDataset } from "../datasets/catalog.js";
import type { SuiteContext } from "../suite.js";
import type { BuildCost, BuildOrder } from "./build-process.js";

const CORES_ROWS = { quick: 15_000, full: 100_000 };
const CORES_PASSES = { quick: 1, full: 3 };
const BUDGET_ROWS = { quick: 30_000, full: 500_000 };
const BUDGET_BYTES = 256 * MIB;
/** Each core after the first must bring this share of a core's speed. */
const LEAST_GAIN = 0.5;

/** `launcher` is a command that runs the one after it. */
async function build(order: BuildOrder, launcher: readonly string[] = []): Promise<BuildCost> {
  const program = fileURLToPath(new URL("build-process.ts", import.meta.url));
  const [command, ...args] = [...launcher, process.execPath, ...process.execArgv, program, JSON.stringify(order)];
  try {
    return JSON.parse((await promisify(execFile)(command, args)).stdout) as BuildCost;
  } finally {
    await rm(order.folder, { recursive: true, force: true });
  }
}

/** Only Linux can hold a process to one core. */
function oneCoreLauncher(): string[] | undefined {
  if (process.platform !== "linux") return undefined;
  return ["taskset", "--cpu-list", /^Cpus_allowed_list:\s*(\d+)/m.exec(readFileSync("/proc/self/status", "utf8"))![1]!];
}

export async function coresSection(context: SuiteContext): Promise<Section> {
  const dataset = await syntheticDataset(context, context.rows ?? CORES_ROWS[context.profile]);
  const order = { folder: join(context.scratch, "cores"), dataset };
  const [cores, launcher] = [availableParallelism(), oneCoreLauncher()];
  const [one, all]: [BuildCost[], BuildCost[]] = [[], []];
  for (let pass = 0; pass < CORES_PASSES[context.profile]; pass++) {
    context.onProgress(`Building ${dataset.rows.count} rows on one core and on ${cores}`);
    one.push(await build({ ...order, buildThreads: 1 }, launcher));
    all.push(await build(order));
  }
  const figures = ["wallSeconds", "cpuSeconds", "writesPerRow"] as const;
  const cells = (costs: BuildCost[]): ReturnType<typeof spreadOf>[] =>
    figures.map((figure) => spreadOf(costs.map((cost) => cost[figure])));
  const speedUp = spreadOf(one.map((cost, pass) => cost.wallSeconds / all[pass]!.wallSeconds)).median;
  const least = 1 + (cores - 1) * LEAST_GAIN;
  return {
    id: "build-cores",
    title: "A build on one core and on all",
    method: [
      `${dataset.rows.count.toLocaleString("en")} synthetic rows of ${dataset.rows.dimension} dimensions are put by one writer into a local folder, and optimized. The passes are interleaved, each in a fresh process.`,
      launcher
        ? "For one core, the whole process is held to it."
        : "For one core there is one build thread, but the main thread may use another core.",
    ],
    charts: [],
    tables: [
      {
        title: "From raw vectors to a durable index",
        columns: ["Cores", "Seconds", "Processor seconds", "Data files written, over the raw vectors"],
        rows: [
          [1, ...cells(one)],
          [cores, ...cells(all)],
        ],
      },
    ],
    verdicts: [
      verdict(
        `The time on one core, over that on ${cores}, is ${least} or more`,
        cores > 1 ? speedUp : undefined,
        (ratio) => ratio >= least,
      ),
    ],
    data: { cores, one, all },
  };
}

export async function budgetSection(context: SuiteContext): Promise<Section> {
  const dataset = await syntheticDataset(context, context.rows ?? BUDGET_ROWS[context.profile]);
  context.onProgress(`Building ${dataset.rows.count} rows in a budget of ${BUDGET_BYTES / MIB} MiB`);
  const cost = await build({ folder: join(context.scratch, "budget"), dataset, memoryBytes: BUDGET_BYTES });
  const raw = rawBytes(dataset.rows);
  const share = (cost.peakBytes - cost.idleBytes) / (2 * BUDGET_BYTES);
  const target = "The peak less the idle process, over the two budgets together, is 1 or less";
  const shortfall = raw > 2 * BUDGET_BYTES ? "" : "On rows that fit the budgets, where the target names more: ";
  return {
    id: "build-budget",
    title: "An index larger than its memory budget",
    method: [
      `${dataset.rows.count.toLocaleString("en")} synthetic rows of ${dataset.rows.dimension} dimensions are put and optimized, with ${BUDGET_BYTES / MIB} MiB for the RAM tier and as much for builds.`,
      "Memory is the peak resident set of the whole process: the writer, the memtable and the build threads. The page cache, which holds the store's files and the build's spill file while it has room, is left out.",
    ],
    charts: [],
    tables: [
      {
        title: "The build",
        columns: ["Raw vectors, MiB", "Idle, MiB", "Peak, MiB", "Seconds", "Segments"],
        rows: [[raw / MIB, cost.idleBytes / MIB, cost.peakBytes / MIB, cost.wallSeconds, cost.segments]],
      },
    ],
    verdicts: [verdict(shortfall + target, share, (ratio) => ratio <= 1)],
    data: cost,
  };
}
