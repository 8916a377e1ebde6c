import { formatNumber } from "../../dist/bench/report/format.js";
import type { Chart, Section, Table, Verdict } from "../../dist/bench/report/report.js";
import { verdict } from "../../dist/bench/report/spread.js";
import { TOP_K } from "../suite.js";
import type { FirstUse } from "./first-use.js";
import type { CellResult } from "./measure-cells.js";
import { RECALL, type Timing } from "./trial.js";
import { RARITIES, RELATIONS } from "./workload.js";

const MAX_OVER_UNFILTERED = 3;
const MAX_OVER_FORCED = 1.5;
const PLANS = ["exact", "scan", "graph"] as const;

interface FiltersReport {
  readonly dataset: { name: string; rows: number; dimension: number; metric: string; queries: number };
  readonly passes: number;
  readonly cells: readonly CellResult[];
  readonly firstUses: readonly FirstUse[];
}

/** A planner that misses the recall has no time at it, and fails every target. */
function over(own: Timing | undefined, other: Timing | undefined, figure: keyof Timing = "meanMs"): number {
  return (own?.[figure] ?? Infinity) / (other?.[figure] ?? NaN);
}

const overUnfiltered = ({ timings }: CellResult): number => over(timings.planned, timings.unfiltered);
const overForced = ({ timings }: CellResult): number =>
  Math.max(...PLANS.flatMap((plan) => (timings[plan] ? over(timings.planned, timings[plan]) : [])));

function judge(cells: readonly CellResult[]): Verdict[] {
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

export function toSection(report: FiltersReport): Section {
  const { dataset, passes, cells, firstUses } = report;
  const { name, rows, dimension, metric, queries } = dataset;
  const firstUseRows = firstUses.map(({ form, ms }) => [form, ms]);
  return {
    id: `filters-${name.toLowerCase().replaceAll(" ", "-")}`,
    title: `Filters on ${name}: ${formatNumber(rows)} x ${dimension}, ${metric}, recall@${TOP_K}`,
    method: [
      `A time is the mean over ${formatNumber(queries)} warm queries of each one's median of ${passes} interleaved ` +
        `passes. The first three figures are at the default effort. The rest are at recall ${RECALL}: interpolated ` +
        "between the efforts on either side of it, or at the least effort if that is above it. A forced plan has no " +
        "time if it misses the recall or is far too slow to be the best.",
    ],
    charts: [
      byShare(cells, "recall", `Recall@${TOP_K} at the default effort`, (each) =>
        Math.min(...each.map(({ recall }) => recall)),
      ),
      byShare(cells, "time", "Time over the unfiltered query's", (each) => Math.max(...each.map(overUnfiltered))),
    ],
    tables: [
      cellTable(cells),
      { title: "The first use of a field", columns: ["Predicate", "Milliseconds"], rows: firstUseRows },
    ],
    verdicts: judge(cells),
    data: report,
  };
}

function byShare(
  cells: readonly CellResult[],
  id: string,
  label: string,
  worst: (cells: CellResult[]) => number,
): Chart {
  const series = RELATIONS.map((relation) => ({
    name: relation,
    points: RARITIES.map((rarity) => ({
      x: 100 / rarity,
      y: worst(cells.filter((cell) => cell.relation === relation && cell.rarity === rarity)),
    })),
  }));
  const title = `${label}, for the worst of the predicates`;
  return {
    kind: "lines",
    id,
    title,
    x: { label: "Rows that pass, %", scale: "log" },
    y: { label, scale: "linear" },
    series,
  };
}

function cellTable(cells: readonly CellResult[]): Table {
  const microseconds = (timing: Timing | undefined): number | null => (timing ? 1000 * timing.meanMs : null);
  const rows = cells.map((cell) => {
    const { relation, rarity, form, recall, plans, timings } = cell;
    return [
      `${relation}, ${100 / rarity}%, ${form}`,
      recall,
      plans.join(", "),
      over(timings.byDefault, timings.unfilteredByDefault),
      ...(["unfiltered", "planned", ...PLANS] as const).map((series) => microseconds(timings[series])),
      overUnfiltered(cell),
      over(timings.planned, timings.unfiltered, "p99Ms"),
      overForced(cell),
    ];
  });
  const atDefault = ["Recall", "Plan", "Over unfiltered"];
  const atRecall = ["Unfiltered µs", "Planner", "Exact", "Scan", "Graph", "Over unfiltered", "At p99", "Over forced"];
  return { title: "Every filter", columns: ["Filter", ...atDefault, ...atRecall], rows };
}
