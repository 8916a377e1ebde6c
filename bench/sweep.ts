import type { Series } from "./contenders/contender.js";
import { type GroundTruth, recallOf } from "./datasets/ground-truth.js";
import type { Run } from "./processes/host.js";
import { quantile, type Spread, spreadOf } from "./statistics.js";

export const TARGET_RECALLS = [0.95, 0.99] as const;
/** How often the gap between the settings on either side of a target is halved. */
const REFINEMENTS = 3;

export interface Entry {
  readonly series: Series;
  run(value: number): Promise<Run>;
}

/** One setting of one series. */
export interface Point {
  readonly series: string;
  readonly knob: string;
  readonly value: number;
  readonly recall: number;
  /** How many queries took each plan. */
  readonly plans: Record<string, number>;
  /** In the order of the passes. */
  readonly qpsByPass: number[];
  readonly qps: Spread;
  /** Over the queries of all passes. */
  readonly p50Ms: number;
  readonly p99Ms: number;
  readonly cpuMsPerQuery: number;
}

interface Setting extends Pick<Point, "value" | "recall" | "plans"> {
  readonly entry: Entry;
  readonly runs: Omit<Run, "answers">[];
}

/** Returns the points of each series in turn, by ascending value. */
export async function sweep(
  entries: readonly Entry[],
  truth: GroundTruth,
  passes: number,
  onProgress: (message: string) => void,
): Promise<Point[]> {
  const settings: Setting[] = [];
  for (const entry of entries) {
    onProgress(`Finding the recall of ${entry.series.name}`);
    settings.push(...(await chooseSettings(entry, truth)));
  }
  // Settings of like recall run back to back, so that a slow moment of the machine falls on both sides of a ratio.
  const interleaved = settings.toSorted((a, b) => a.recall - b.recall);
  for (let pass = 1; pass <= passes; pass++) {
    onProgress(`Timing pass ${pass} of ${passes}`);
    for (const { entry, value, runs } of interleaved) {
      const { answers, ...run } = await entry.run(value);
      runs.push(run);
    }
  }
  return settings.map(summarize);
}

/** These runs are not timed. They warm the compiler and the page cache. */
async function chooseSettings(entry: Entry, truth: GroundTruth): Promise<Setting[]> {
  const { values, step } = entry.series;
  const settings: Setting[] = [];
  for (const value of values) settings.push(await trySetting(entry, value, truth));
  for (const target of TARGET_RECALLS) {
    for (let round = 0; round < REFINEMENTS; round++) {
      const above = settings.findIndex(({ recall }) => recall >= target);
      if (above < 1) break;
      const [low, high] = [settings[above - 1]!.value, settings[above]!.value];
      const middle = Number((Math.round((low + high) / 2 / step) * step).toPrecision(10));
      if (middle === low || middle === high) break;
      settings.splice(above, 0, await trySetting(entry, middle, truth));
    }
  }
  return settings;
}

async function trySetting(entry: Entry, value: number, truth: GroundTruth): Promise<Setting> {
  const { answers } = await entry.run(value);
  const plans: Record<string, number> = {};
  for (const { plan } of answers) if (plan) plans[plan] = (plans[plan] ?? 0) + 1;
  const found = answers.map(({ rows }) => rows);
  return { entry, value, recall: recallOf(truth, found), plans, runs: [] };
}

function summarize({ entry: { series }, runs, ...setting }: Setting): Point {
  const latenciesMs = runs.flatMap((run) => run.latenciesMs);
  const qpsByPass = runs.map((run) => (1000 * run.latenciesMs.length) / run.wallMs);
  return {
    series: series.name,
    knob: series.knob,
    ...setting,
    qpsByPass,
    qps: spreadOf(qpsByPass),
    p50Ms: quantile(latenciesMs, 0.5),
    p99Ms: quantile(latenciesMs, 0.99),
    cpuMsPerQuery: runs.reduce((sum, run) => sum + run.cpuMs, 0) / latenciesMs.length,
  };
}
