import { formatNumber } from "../../dist/bench/report/format.js";
import type { Section, Table, Verdict } from "../../dist/bench/report/report.js";
import { verdict } from "../../dist/bench/report/spread.js";
import type { SuiteContext } from "../suite.js";
import { measurePlanning, type Planning } from "./planning.js";
import { type Comparison, measureTinyCommits, ROWS_PER_COMMIT, type TinyCommits } from "./tiny-commits.js";

const COMMITS = 1000;
const FILES = 10_000;
const MAX_RATIO = 1.5;

/** What maintenance gives back after a stream of tiny commits, and what planning reads in a table of many files. */
export async function tablesSuite(context: SuiteContext): Promise<Section[]> {
  const commits = context.commits ?? COMMITS;
  const tiny = await measureTinyCommits(context, commits);
  const planning = await measurePlanning(context, Math.round((FILES * commits) / COMMITS));
  const method = [
    `${formatNumber(commits)} commits of ${ROWS_PER_COMMIT} rows, one after another, on a local store with no background work: ` +
      `${tiny.commitsPerSecond.toFixed(1)} a second. Maintenance with its defaults then took ` +
      `${tiny.maintenanceSeconds.toFixed(1)} s. Each figure is for one filtered scan, beside the same rows loaded in ` +
      "one commit; the two sides alternate. A cold scan is the first of a fresh node.",
    `Planning is over ${formatNumber(planning.files)} files in ${planning.days} daily partitions, which each commit ` +
      "spans, for one day, on a fresh node.",
  ];
  return [
    {
      id: "tables",
      title: "Tables: tiny commits, maintenance and planning",
      method,
      charts: [],
      tables: [comparisonTable(tiny.comparisons), planningTable(planning)],
      verdicts: judge(tiny, planning),
      data: { tiny, planning },
    },
  ];
}

function judge({ comparisons }: TinyCommits, { plans, files }: Planning): Verdict[] {
  const isZero = (count: number): boolean => count === 0;
  const isClose = (measured: number): boolean => measured <= MAX_RATIO;
  const total = (of: (plan: Planning["plans"][number]) => number): number =>
    plans.reduce((sum, one) => sum + of(one), 0);
  const maintained = comparisons.filter(({ stage }) => stage === "Maintained");
  return [
    ...maintained.flatMap(({ cache, timeRatio, stream, bulk }) => [
      verdict(
        `A ${cache} scan of the maintained table takes at most ${MAX_RATIO} times as long`,
        timeRatio.median,
        isClose,
      ),
      verdict(`It makes at most ${MAX_RATIO} times as many requests`, stream.requests / bulk.requests, isClose),
    ]),
    verdict(
      "Scans that give other rows than they should are 0",
      comparisons.reduce((sum, one) => sum + one.wrongAnswers, 0),
      isZero,
    ),
    verdict(
      `LIST requests in planning over ${formatNumber(files)} files are 0`,
      total((plan) => plan.lists),
      isZero,
    ),
    verdict(
      "Manifests read whose partitions cannot match are 0",
      total((plan) => plan.needlessManifests),
      isZero,
    ),
    verdict(
      "Files missing from a plan, or in it without cause, are 0",
      total((plan) => plan.wrongFiles),
      isZero,
    ),
  ];
}

function comparisonTable(comparisons: readonly Comparison[]): Table {
  return {
    title: "A scan, beside that of the bulk load",
    columns: ["Table", "Scan", "Files", "Snapshots", "ms", "Bulk ms", "Ratio", "Requests", "Bulk requests"],
    rows: comparisons.map(({ stage, cache, files, snapshots, stream, bulk, timeRatio }) => [
      stage,
      cache,
      files,
      snapshots,
      stream.ms,
      bulk.ms,
      timeRatio,
      stream.requests,
      bulk.requests,
    ]),
  };
}

function planningTable({ plans }: Planning): Table {
  return {
    title: "Planning",
    columns: ["Table", "Manifests", "Read", "Files planned", "Requests", "LISTs", "ms"],
    rows: plans.map(({ stage, manifests, manifestsRead, filesPlanned, requests, lists, ms }) => [
      stage,
      manifests,
      manifestsRead,
      filesPlanned,
      requests,
      lists,
      ms,
    ]),
  };
}
