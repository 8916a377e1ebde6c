import { firstRows, rawBytes } from "../../dist/bench/data/vector-file.js";
import type { Section, Verdict } from "../../dist/bench/report/report.js";
import { verdict } from "../../dist/bench/report/spread.js";
import { type Footprint, footprintOf } from "../../dist/bench/search/compare.js";
import { type Field, seracSeries, SERIES, subjectOf } from "../../dist/bench/search/lineup.js";
import { type Entry, measureSeries, type Result, TARGET_RECALLS } from "../../dist/bench/search/measure-series.js";
import { ratioOf, speedOf } from "../../dist/bench/search/ratios.js";
import { workloadOf } from "../../dist/bench/search/workload.js";
import { buildTable, lastingBytes, memoryTable, ownBytes } from "../../dist/bench/sections/cost-section.js";
import { describeDataset, speedTable } from "../../dist/bench/sections/speeds.js";
import { SYNTHETIC_ROWS, syntheticDataset } from "../datasets/catalog.js";
import type { SuiteContext } from "../suite.js";
import { atSize } from "./targets.js";
import { compareOptionsOf, testbedOf } from "./testbed.js";

const QUICK_ROWS = 50_000;
const [RECALL] = TARGET_RECALLS;
/** hnswlib allocates M links for each row whatever the graph's quality, so a poor graph takes the same memory. */
const FOR_MEMORY_ONLY = { M: 16, efConstruction: 16 };

interface Findings {
  /** The smaller size first, in both. */
  readonly results: readonly Result[];
  readonly footprints: readonly Footprint[];
  readonly peer?: Footprint;
}

/** Serac at two sizes, ten times apart, and its memory beside hnswlib-node's at the larger. */
export async function scaleSuite(context: SuiteContext): Promise<Section[]> {
  const { profile } = context;
  const large = await syntheticDataset(context, context.rows ?? (profile === "quick" ? QUICK_ROWS : SYNTHETIC_ROWS));
  const field = { testbed: testbedOf(context), dataset: large, profile };
  const findings = await measure(field, context).finally(() => field.testbed.releaseAll());
  const { results, footprints, peer } = findings;
  return [
    {
      id: "scale",
      title: "Ten times the rows",
      method: [
        `${describeDataset(large)} The smaller index has the first tenth of them. Both are built, swept and timed as in the search suite, in interleaved passes.`,
        `Memory is the resident set of a whole fresh process that has answered the queries, with the page cache apart. hnswlib-node's index has M ${FOR_MEMORY_ONLY.M} and an efConstruction of only ${FOR_MEMORY_ONLY.efConstruction}, which shortens its build and does not change its size. It serves for memory alone.`,
      ],
      charts: [],
      tables: [
        speedTable("Speed at equal recall", results),
        buildTable(footprints),
        memoryTable(peer ? [...footprints, peer] : footprints),
      ],
      verdicts: judge(findings).map((each) => ({
        ...each,
        target: atSize(each.target, large.rows.count, SYNTHETIC_ROWS),
      })),
      data: findings,
    },
  ];
}

async function measure(field: Field, context: SuiteContext): Promise<Findings> {
  const { testbed, dataset: large } = field;
  const options = compareOptionsOf(context);
  const small = { ...large, rows: firstRows(large.rows, Math.ceil(large.rows.count / 10)) };
  const entries: Entry[] = [];
  for (const dataset of [small, large]) {
    const name = `${SERIES.serac}, ${dataset.rows.count.toLocaleString("en-US")} rows`;
    context.onProgress(`Finding the true neighbours among ${dataset.rows.count} rows`);
    const workload = await workloadOf(dataset, options);
    entries.push({ series: seracSeries({ ...field, dataset }, name, "bare"), workload });
  }
  const results = await measureSeries(entries, options);
  const footprints: Footprint[] = [];
  for (const [i, result] of results.entries())
    footprints.push((await footprintOf(testbed, result, entries[i]!.workload))!);
  if (!options.peers.includes("hnswlib")) return { results, footprints };

  const { label, index } = subjectOf(field, "hnswlib", FOR_MEMORY_ONLY);
  const memory = await testbed.memory(index, { queries: firstRows(large.queries, options.queries), settings: {} });
  return {
    results,
    footprints,
    peer: { name: SERIES.hnswlib, label, index, memory, build: await testbed.build(index) },
  };
}

function judge({ results, footprints, peer }: Findings): Verdict[] {
  const [small, large] = [footprints[0]!, footprints[1]!];
  const slowdown = ratioOf(speedOf(results, small.name, RECALL), speedOf(results, large.name, RECALL))?.median;
  return [
    verdict(`With ten times the rows, a query at recall ${RECALL} is at most 2 times slower`, slowdown, (n) => n <= 2),
    verdict(
      "With ten times the rows, the build is at most 13 times slower",
      large.build.wallMs / small.build.wallMs,
      (n) => n <= 13,
    ),
    verdict(
      `Recall at the default effort is ${RECALL} or more`,
      results[1]?.defaults?.recall,
      (recall) => recall >= RECALL,
    ),
    verdict(
      "The whole process's memory, over hnswlib-node's, is under 0.1",
      peer && (ownBytes(large) ?? NaN) / (ownBytes(peer) ?? NaN),
      (share) => share < 0.1,
    ),
    verdict(
      "Stored bytes once history has expired, over the raw vectors, is at most 1.2",
      lastingBytes(large.build) / rawBytes(large.index.rows),
      (ratio) => ratio <= 1.2,
    ),
  ];
}
