import { ratio, spread, table, whole } from "../report/format.js";
import { listVerdicts, type Verdict, verdict } from "../report/verdict.js";
import { TOP_K } from "../suite.js";
import type { FirstUse } from "./first-use.js";
import type { CellResult } from "./measure-cells.js";
import { RECALL, type Timing } from "./trial.js";

const MAX_OVER_UNFILTERED = 3;
const MAX_OVER_FORCED = 1.5;
const PLANS = ["exact", "scan", "graph"] as const;

export interface FiltersReport {
  readonly dataset: { name: string; rows: number; dimension: number; metric: string; queries: number };
  readonly passes: number;
  readonly cells: readonly CellResult[];
  readonly firstUses: readonly FirstUse[];
  readonly verdicts: readonly Verdict[];
}

/** A planner that misses the recall has no time at it, and fails every target. */
function over(own: Timing | undefined, other: Timing | undefined, figure: keyof Timing = "meanMs"): number {
  return (own?.[figure] ?? Infinity) / (other?.[figure] ?? NaN);
}

const overUnfiltered = ({ timings }: CellResult): number => over(timings.planned, timings.unfiltered);
const overForced = ({ timings }: CellResult): number =>
  Math.max(...PLANS.flatMap((plan) => (timings[plan] ? over(timings.planned, timings[plan]) : [])));

export function judge(cells: readonly CellResult[]): Verdict[] {
  return [
    verdict(
      `The lowest recall of any filter, at the default effort, is ${RECALL} or more`,
      Math.min(...cells.map(({ recall }) => recall)),
      (recall) => recall >= RECALL,
    ),
    verdict(
      "Answers with other than min(k, matches) rows, or with a row that fails the filter, are 0",
      cells.reduce((sum, { faults }) => sum + faults, 0),
      (faults) => faults === 0,
    ),
    verdict(
      `The slowest filter's time at recall ${RECALL}, over the unfiltered time, is ${MAX_OVER_UNFILTERED} or less`,
      Math.max(...cells.map(overUnfiltered)),
      (times) => times <= MAX_OVER_UNFILTERED,
    ),
    verdict(
      `The planner's time, over that of the best forced plan, is ${MAX_OVER_FORCED} or less for every filter`,
      Math.max(...cells.map(overForced)),
      (times) => times <= MAX_OVER_FORCED,
    ),
  ];
}

export function toMarkdown({ dataset, passes, cells, firstUses, verdicts }: FiltersReport): string {
  const microseconds = (timing: Timing | undefined): string => (timing ? whole(1000 * timing.meanMs) : "");
  const rows = cells.map((cell) => {
    const { relation, rarity, form, recall, plans, timings } = cell;
    return [
      `${relation}, ${100 / rarity}%, ${form}`,
      recall.toFixed(4),
      plans.join(", "),
      ratio(over(timings.byDefault, timings.unfilteredByDefault)),
      ...(["unfiltered", "planned", ...PLANS] as const).map((series) => microseconds(timings[series])),
      ratio(overUnfiltered(cell)),
      ratio(over(timings.planned, timings.unfiltered, "p99Ms")),
      ratio(overForced(cell)),
    ];
  });
  const atDefault = ["Recall", "Plan", "Over unfiltered"];
  const atRecall = ["Unfiltered µs", "Planner", "Exact", "Scan", "Graph", "Over unfiltered", "At p99", "Over forced"];
  return [
    `# Filters on ${dataset.name}: ${whole(dataset.rows)} x ${dataset.dimension}, ${dataset.metric}, recall@${TOP_K}`,
    `A time is the mean over ${whole(dataset.queries)} warm queries of each one's median of ${passes} interleaved ` +
      `passes. The first three figures are at the default effort. The rest are at recall ${RECALL}: interpolated ` +
      "between the efforts on either side of it, or at the least effort if that is above it. A forced plan has no " +
      "time if it misses the recall or is far too slow to be the best.",
    table(["Filter", ...atDefault, ...atRecall], rows),
    "## The first use of a field",
    table(
      ["Predicate", "Milliseconds"],
      firstUses.map(({ form, ms }) => [form, spread(ms, (each) => each.toFixed(1))]),
    ),
    ...listVerdicts(verdicts),
  ].join("\n\n");
}
