import { type IndexSpec, TOP_K } from "../contenders/contender.js";
import { GROUP_COUNTS } from "../contenders/groups.js";
import type { Dataset } from "../data/dataset.js";
import { firstRows } from "../data/vector-file.js";
import type { PeerName } from "../peers/peers.js";
import type { Memory } from "../processes/memory.js";
import type { Build, Testbed } from "../processes/testbed.js";
import type { Profile } from "../report/report.js";
import { type Field, PEER_LINEUPS, seracLineup, SERIES } from "./lineup.js";
import { type MeasureOptions, measureSeries, type Result } from "./measure-series.js";
import type { Series, Workload } from "./series.js";
import { workloadOf, type WorkloadOptions } from "./workload.js";

export const PARTS = ["unfiltered", "filtered", "in-use", "memory"] as const;
export type Part = (typeof PARTS)[number];

export const EFFORT_BY_PROFILE = {
  quick: { queries: 500, slowQueries: 50, passes: 3 },
  full: { queries: 1000, slowQueries: 300, passes: 5 },
} as const satisfies Record<Profile, object>;

export interface CompareOptions extends MeasureOptions, WorkloadOptions {
  readonly peers: readonly PeerName[];
  /** Series that run outside the testbed. */
  readonly endpoints?: readonly Series[];
  readonly parts?: readonly Part[];
}

/** What one series' index takes, at its setting for the first target. */
export interface Footprint {
  readonly name: string;
  readonly label: string;
  readonly index: IndexSpec;
  readonly build: Build;
  readonly memory?: Memory;
}

export interface Comparison {
  readonly dataset: Dataset;
  readonly peers: readonly PeerName[];
  readonly passes: number;
  readonly isPinned: boolean;
  readonly unfiltered: readonly Result[];
  /** Each series at each share of the rows. */
  readonly filtered: readonly Result[];
  readonly footprints: readonly Footprint[];
  /** Of every index that was tried. */
  readonly builds: readonly { readonly index: IndexSpec; readonly build: Build }[];
}

/** Builds, tunes and times Serac and its peers on one data set. */
export async function compare(field: Field, options: CompareOptions): Promise<Comparison> {
  const { testbed, dataset } = field;
  const { peers, passes, endpoints = [], parts = PARTS, onProgress } = options;
  const lineups = [seracLineup(field), ...peers.map((peer) => PEER_LINEUPS[peer](field))];
  const seriesOf = (part: "unfiltered" | "filtered"): Series[] =>
    [...lineups.flatMap((lineup) => lineup[part]), ...endpoints].filter(
      ({ name }) => parts.includes(part) && (name !== SERIES.inUse || parts.includes("in-use")),
    );
  try {
    const curves = [...seriesOf("unfiltered"), ...seriesOf("filtered")].flatMap((series) => series.curves);
    const builds = [];
    for (const index of new Map(curves.map(({ subject }) => [JSON.stringify(subject.index), subject.index])).values())
      if (index) builds.push({ index, build: await testbed.build(index) });

    const measure = async (series: Series[], workload: Workload): Promise<Result[]> => {
      const entries = series.map((each) => ({ series: each, workload }));
      return measureSeries(entries, { ...options, isPlotted: workload.oneIn === undefined });
    };
    onProgress("Finding the true neighbours");
    const workload = await workloadOf(dataset, options);
    const unfiltered = await measure(seriesOf("unfiltered"), workload);
    await testbed.releaseAll();

    const filtered: Result[] = [];
    for (const oneIn of parts.includes("filtered") ? GROUP_COUNTS : []) {
      if (dataset.rows.count < TOP_K * oneIn) break;
      onProgress(`Filtering to one row in ${oneIn}`);
      filtered.push(...(await measure(seriesOf("filtered"), await workloadOf(dataset, options, oneIn))));
    }
    await testbed.releaseAll();

    const footprints: Footprint[] = [];
    for (const result of unfiltered.filter(({ name }) => name !== SERIES.stale)) {
      const footprint = await footprintOf(testbed, result, parts.includes("memory") ? workload : undefined);
      if (footprint) footprints.push(footprint);
    }
    return { dataset, peers, passes, isPinned: testbed.isPinned, unfiltered, filtered, footprints, builds };
  } finally {
    await testbed.releaseAll();
  }
}

/** Memory is measured only with a workload. */
export async function footprintOf(
  testbed: Testbed,
  { name, speeds, points }: Result,
  workload: Workload | undefined,
): Promise<Footprint | undefined> {
  const point = speeds[0]?.point ?? points.at(-1);
  if (!point?.index) return undefined;
  const { index, label, settings } = point;
  const queries = workload && firstRows(workload.reported.queries, point.queries);
  const memory = queries && (await testbed.memory(index, { queries, settings }));
  return { name, label, index, build: await testbed.build(index), memory };
}
