import { PEERS } from "../peers/peers.js";
import type { BarChart, LineChart, Section, Table } from "../report/report.js";
import { mean, spreadOf } from "../report/spread.js";
import type { Comparison } from "../search/compare.js";
import { MAX_STALENESS_MS, SERIES } from "../search/lineup.js";
import { type Point, type Result, TARGET_RECALLS } from "../search/measure-series.js";
import { describeDataset, describePoint, MICROSECONDS_PER_MS, sectionId, speedTable } from "./speeds.js";

const PEER_METHODS = {
  hnswlib:
    "holds everything in RAM, and is swept by ef. It is compiled as npm does it, without AVX. Its queries are turned into plain arrays beforehand",
  lancedb:
    "reads a folder with readConsistencyInterval 0, so that it too looks for new writes before each query. Its index is prewarmed, and it returns ids. Its times are those of its Node client, with the planning of each query",
  faiss: "holds everything in RAM. It is timed inside Python, through search_c, with arrays allocated beforehand",
} as const;

export function searchSection(comparison: Comparison): Section {
  const { dataset, unfiltered } = comparison;
  return {
    id: sectionId("search", dataset),
    title: `Search: ${dataset.name}`,
    method: methodOf(comparison),
    charts: [throughputChart(unfiltered), latencyChart(unfiltered)],
    tables: [speedTable("Speed at equal recall", unfiltered), defaultsTable(unfiltered)],
    verdicts: [],
    data: unfiltered,
  };
}

function methodOf({ dataset, peers, passes, isPinned, unfiltered, footprints }: Comparison): string[] {
  const counts = new Set(unfiltered.flatMap(({ points }) => points.map(({ queries }) => queries)));
  const inUse = footprints.find(({ name }) => name === SERIES.inUse);
  const endpoints = unfiltered.filter(({ points }) => points.some(({ index }) => !index));
  return [
    `${describeDataset(dataset)} Recall@10 is against brute force, on ${Math.max(...counts)} queries that are not among the rows${counts.size > 1 ? `; engines that take milliseconds a query get the first ${Math.min(...counts)}` : ""}.`,
    `Each index is served by a process of its own, warm, one query a call, ${isPinned ? "pinned to one core" : "with its library set to one thread but not pinned, for want of taskset"}. Files come from the page cache: these are not speeds from disk.`,
    `Each engine's index and fixed settings are the fastest on a separate set of queries. Its one remaining setting is swept on the reported queries, and the time is interpolated between the values on either side of the target. A figure is the median of ${passes} interleaved passes, with the lowest and the highest. Ratios are taken within a pass.`,
    `Serac is the whole engine on a local folder, called in process and swept by effort. Its reads are consistent: each first looks for new writes. With bounded staleness (${MAX_STALENESS_MS} ms) it skips that, as the in-memory libraries do.`,
    ...(inUse
      ? [
          `"In use" is Serac as users meet it: not optimized (${inUse.build.remark}), and returning each hit's metadata.`,
        ]
      : []),
    ...peers.map((peer) => `${PEERS[peer].title} ${PEERS[peer].version} ${PEER_METHODS[peer]}.`),
    ...endpoints.map(
      ({ name }) =>
        `${name} is driven by the AWS SDK, which has no setting to sweep. Its times include the network and the client, and its CPU time is the client's alone.`,
    ),
  ];
}

function throughputChart(results: readonly Result[]): LineChart {
  return {
    kind: "lines",
    id: "throughput",
    title: "Recall against throughput, on one thread",
    x: { label: "Recall@10", scale: "linear" },
    y: { label: "Queries a second", scale: "log" },
    series: results.map((result) => ({
      name: result.name,
      points: frontier(result).map((point) => ({
        x: point.recall,
        y: spreadOf(point.msByPass.map((ms) => 1000 / ms)),
        note: describePoint(point),
      })),
    })),
  };
}

/** Leaves out the points that another beats in both ways, and a default far below the targets, which would squeeze the rest. */
function frontier({ points, defaults }: Result): Point[] {
  const shown = points.filter(
    (point) => points.length === 1 || point.recall !== defaults?.recall || point.recall >= TARGET_RECALLS[0],
  );
  return shown.filter(
    (point) => !shown.some((other) => other.recall >= point.recall && mean(other.msByPass) < mean(point.msByPass)),
  );
}

function latencyChart(results: readonly Result[]): BarChart {
  const percentiles = ["p50", "p95", "p99"] as const;
  return {
    kind: "bars",
    id: "latency",
    title: `Latency, at the first setting with a recall of ${TARGET_RECALLS[0]}`,
    value: { label: "Microseconds", scale: "log" },
    categories: percentiles,
    series: results.map(({ name, speeds: [speed] }) => ({
      name,
      values: percentiles.map((each) => (speed ? speed.point.latencyMs[each] * MICROSECONDS_PER_MS : null)),
    })),
  };
}

function defaultsTable(results: readonly Result[]): Table {
  return {
    title: "With nothing set",
    columns: ["Engine", "Recall@10", "Queries a second", "p50 µs", "p95 µs", "p99 µs"],
    rows: results.flatMap(({ name, defaults }) => {
      if (!defaults) return [];
      const { recall, msByPass, latencyMs } = defaults;
      const latencies = [latencyMs.p50, latencyMs.p95, latencyMs.p99].map((ms) => ms * MICROSECONDS_PER_MS);
      return [[name, recall, spreadOf(msByPass.map((ms) => 1000 / ms)), ...latencies]];
    }),
  };
}
