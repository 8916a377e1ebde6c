import { ratio, spread, table, whole } from "../report/format.js";
import { listVerdicts, type Verdict, verdict } from "../report/verdict.js";
import type { Outcome, SuiteContext } from "../suite.js";
import { measurePlanning, type Planning } from "./planning.js";
import { type Comparison, measureTinyCommits, ROWS_PER_COMMIT, type TinyCommits } from "./tiny-commits.js";

const COMMITS = 1000;
const FILES = 10_000;
const MAX_RATIO = 1.5;

/** What maintenance gives back after a stream of tiny commits, and what planning reads in a table of many files. */
export async function tablesSuite(context: SuiteContext): Promise<Outcome> {
  const commits = context.commits ?? COMMITS;
  const tiny = await measureTinyCommits(context, commits);
  const planning = await measurePlanning(context, Math.round((FILES * commits) / COMMITS));
  const verdicts = judge(tiny, planning);
  const markdown = [
    "# Tables: tiny commits, maintenance and planning",
    `${whole(commits)} commits of ${ROWS_PER_COMMIT} rows, one after another, on a local store with no background work: ` +
      `${tiny.commitsPerSecond.toFixed(1)} a second. Maintenance with its defaults then took ` +
      `${tiny.maintenanceSeconds.toFixed(1)} s. Each figure is for one filtered scan, beside the same rows loaded in ` +
      "one commit; the two sides alternate. A cold scan is the first of a fresh node.",
    comparisonTable(tiny.comparisons),
    `Planning over ${whole(planning.files)} files in ${planning.days} daily partitions, which each commit spans, ` +
      "for one day, on a fresh node:",
    planningTable(planning),
    ...listVerdicts(verdicts),
  ];
  return { report: { tiny, planning, verdicts }, markdown: markdown.join("\n\n") };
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
      `LIST requests in planning over ${whole(files)} files are 0`,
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

function comparisonTable(comparisons: readonly Comparison[]): string {
  const rows = comparisons.map(({ stage, cache, files, snapshots, stream, bulk, timeRatio }) => [
    stage,
    cache,
    whole(files),
    whole(snapshots),
    stream.ms.toFixed(1),
    bulk.ms.toFixed(1),
    spread(timeRatio, ratio),
    whole(stream.requests),
    whole(bulk.requests),
  ]);
  return table(["Table", "Scan", "Files", "Snapshots", "ms", "Bulk ms", "Ratio", "Requests", "Bulk requests"], rows);
}

function planningTable({ plans }: Planning): string {
  const rows = plans.map(({ stage, manifests, manifestsRead, filesPlanned, requests, lists, ms }) => [
    stage,
    ...[manifests, manifestsRead, filesPlanned, requests, lists, ms].map(whole),
  ]);
  return table(["Table", "Manifests", "Read", "Files planned", "Requests", "LISTs", "ms"], rows);
}
