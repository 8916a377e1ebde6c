import type { IndexSpec, Settings, StoreRequests } from "../contenders/contender.js";
import type { Run } from "../processes/timing.js";
import { mean, percentile } from "../report/spread.js";
import { rankCurves } from "./rank-curves.js";
import type { Curve, Series, Workload } from "./series.js";
import { interpolate, type Probe, Sweep } from "./sweep.js";

export const TARGET_RECALLS = [0.95, 0.99] as const;
/** Compilers have done their work after so many queries, or so long. */
const WARM_UP = { runs: 10, ms: 500 };

export interface Entry {
  readonly series: Series;
  readonly workload: Workload;
}

export interface MeasureOptions {
  readonly passes: number;
  /** How many queries a slow series gets. */
  readonly slowQueries: number;
  /** Adds a point beyond each end of a curve, for a chart. */
  readonly isPlotted?: boolean;
  readonly onProgress: (message: string) => void;
}

/** One setting of one index. */
export interface Point {
  readonly label: string;
  readonly index?: IndexSpec;
  readonly settings: Settings;
  readonly recall: number;
  readonly queries: number;
  /** The mean time of a query, in the order of the passes. */
  readonly msByPass: number[];
  readonly cpuMs: number;
  /** Over the queries of all passes. */
  readonly latencyMs: { readonly p50: number; readonly p95: number; readonly p99: number };
  /** For each query. */
  readonly requests?: StoreRequests;
}

export interface Speed {
  readonly target: number;
  /** Above the target if the fastest setting already is. Nothing is extrapolated. */
  readonly recall: number;
  readonly qpsByPass: number[];
  readonly cpuMs: number;
  /** The fastest setting that reaches the target. */
  readonly point: Point;
}

export interface Result {
  readonly name: string;
  readonly oneIn?: number;
  readonly points: readonly Point[];
  /** A target that the series does not reach is left out. */
  readonly speeds: readonly Speed[];
  readonly defaults?: Point;
}

interface Trial extends Probe {
  readonly sweep: Sweep;
  readonly runs: Omit<Run, "answers">[];
}

interface Plan {
  readonly entry: Entry;
  readonly trials: readonly Trial[];
  /** One for each target. */
  readonly brackets: readonly (readonly Trial[])[];
  readonly defaults?: Trial;
}

/** Tunes each series, and then times them all in interleaved passes. Gives a result for each entry. */
export async function measureSeries(entries: readonly Entry[], options: MeasureOptions): Promise<Result[]> {
  const plans: Plan[] = [];
  for (const entry of entries) {
    options.onProgress(`Tuning ${entry.series.name}`);
    plans.push(await planTrials(entry, options));
  }
  // Settings of like recall run back to back, so that a slow moment of the machine falls on both sides of a ratio.
  const interleaved = plans.flatMap(({ trials }) => trials).sort((a, b) => a.recall - b.recall);
  // Only now, since the page cache may have let an index go while others were tuned. Its last trial reads the most.
  for (const trial of new Map(interleaved.map((each) => [each.sweep.curve.subject, each])).values())
    await warmUp(trial);
  for (let pass = 1; pass <= options.passes; pass++) {
    options.onProgress(`Timing pass ${pass} of ${options.passes}`);
    for (const { sweep, settings, runs } of interleaved) {
      const { answers, ...run } = await sweep.run(settings);
      runs.push(run);
    }
  }
  return plans.map(toResult);
}

async function planTrials(entry: Entry, { slowQueries, isPlotted }: MeasureOptions): Promise<Plan> {
  const { series, workload } = entry;
  const questions = { oneIn: workload.oneIn, count: series.isSlow ? slowQueries : Infinity };
  const sweepOf = (curve: Curve): Sweep => new Sweep(curve, { ...questions, truth: workload.reported });
  const trials: Trial[] = [];
  const trialOf = (sweep: Sweep, probe: Probe): Trial => {
    const settings = JSON.stringify(probe.settings);
    const same = trials.find(
      (trial) => trial.sweep.curve.subject === sweep.curve.subject && JSON.stringify(trial.settings) === settings,
    );
    return same ?? trials[trials.push({ ...probe, sweep, runs: [] }) - 1]!;
  };

  const rankings = await rankCurves(series.curves, TARGET_RECALLS, { ...questions, truth: workload.tuning });
  const brackets: Trial[][] = [];
  for (const [i, target] of TARGET_RECALLS.entries()) {
    const bracket: Trial[] = [];
    // A curve that only just reached the target in tuning may miss it on these queries. The next is then taken.
    for (const sweep of rankings.slice(i).flat().map(sweepOf)) {
      for (const probe of await sweep.bracket(target)) bracket.push(trialOf(sweep, probe));
      if (bracket.length === 0) continue;
      if (isPlotted) trialOf(sweep, await sweep.probe(i === 0 ? bracket[0]!.value / 2 : bracket.at(-1)!.value * 2));
      break;
    }
    brackets.push(bracket);
  }
  const plain = series.defaults && sweepOf(series.defaults);
  const defaults = plain && trialOf(plain, await plain.probe());
  return { entry, trials, brackets, defaults };
}

async function warmUp({ sweep, settings }: Trial): Promise<void> {
  for (let [runs, ms] = [0, 0]; runs < WARM_UP.runs && ms < WARM_UP.ms; runs++)
    ms += (await sweep.run(settings)).wallMs;
}

function toResult({ entry, trials, brackets, defaults }: Plan): Result {
  const speeds = TARGET_RECALLS.flatMap((target, i) => speedAt(brackets[i]!.map(toPoint), target) ?? []);
  const points = trials.map(toPoint).sort((a, b) => a.recall - b.recall);
  const { series, workload } = entry;
  return { name: series.name, oneIn: workload.oneIn, points, speeds, defaults: defaults && toPoint(defaults) };
}

function speedAt(bracket: readonly Point[], target: number): Speed | undefined {
  const point = bracket.at(-1);
  if (!point) return undefined;
  const between = (msOf: (side: Point) => number): number =>
    interpolate(
      bracket.map((side) => ({ recall: side.recall, ms: msOf(side) })),
      target,
    );
  const qpsByPass = point.msByPass.map((_, pass) => 1000 / between((side) => side.msByPass[pass]!));
  const recall = bracket.length === 1 ? point.recall : target;
  return { target, recall, qpsByPass, cpuMs: between((side) => side.cpuMs), point };
}

function toPoint({ sweep, settings, recall, runs }: Trial): Point {
  const { label, index } = sweep.curve.subject;
  const latencies = runs.flatMap((run) => run.latenciesMs);
  const queries = latencies.length / runs.length;
  const perQuery = (kind: keyof StoreRequests): number => mean(runs.map((run) => run.requests![kind])) / queries;
  return {
    label,
    index,
    settings,
    recall,
    queries,
    msByPass: runs.map(({ wallMs }) => wallMs / queries),
    cpuMs: percentile(
      runs.map(({ cpuMs }) => cpuMs / queries),
      0.5,
    ),
    latencyMs: { p50: percentile(latencies, 0.5), p95: percentile(latencies, 0.95), p99: percentile(latencies, 0.99) },
    requests: runs[0]?.requests && { gets: perQuery("gets"), putsAndLists: perQuery("putsAndLists") },
  };
}
