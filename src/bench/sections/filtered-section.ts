import type { Section } from "../report/report.js";
import { spreadOf } from "../report/spread.js";
import type { Comparison } from "../search/compare.js";
import { type Result, TARGET_RECALLS } from "../search/measure-series.js";
import { speedOf } from "../search/ratios.js";
import { describeDataset, sectionId, speedTable } from "./speeds.js";

const PEER_METHODS = {
  hnswlib: [
    "hnswlib-node uses its filter callback. The plain loop is what its users may write instead: JavaScript over the vectors in RAM, given a ready list of the passing rows.",
  ],
  lancedb: [
    "LanceDB filters first, through a bitmap index, and gets the fastest of its vector indexes and of brute force. With nothing set, it uses its default IVF-PQ index.",
  ],
  faiss: ["faiss is not measured with filters."],
} as const;

/** The results for each filter, the widest first. */
export function byFilter(results: readonly Result[]): { percent: number; results: Result[] }[] {
  return Array.from(new Set(results.map(({ oneIn }) => oneIn!)), (oneIn) => ({
    percent: 100 / oneIn,
    results: results.filter((result) => result.oneIn === oneIn),
  }));
}

export function filteredSection({ dataset, peers, filtered }: Comparison): Section {
  const filters = byFilter(filtered);
  const names = [...new Set(filtered.map(({ name }) => name))];
  const [target] = TARGET_RECALLS;
  return {
    id: sectionId("filtered", dataset),
    title: `Filtered search: ${dataset.name}`,
    method: [
      `${describeDataset(dataset)} Three fields deal the rows in turn into 10, 100 and 1,000 groups, and each query asks for the next group: Serac by "where" with a parameter. The groups take no account of the vectors. A filter that passes fewer than ten rows is left out. Each filter is tuned and timed apart, in the way of the unfiltered search.`,
      ...peers.flatMap((peer) => PEER_METHODS[peer]),
    ],
    charts: [
      {
        kind: "lines",
        id: "recall",
        title: "Recall against selectivity, with nothing set",
        x: { label: "Rows that pass, %", scale: "log" },
        y: { label: "Recall@10", scale: "linear" },
        series: names.map((name) => ({
          name,
          points: filtered
            .flatMap((each) =>
              each.name === name && each.defaults ? { x: 100 / each.oneIn!, y: each.defaults.recall } : [],
            )
            .reverse(),
        })),
      },
      {
        kind: "bars",
        id: "throughput",
        title: `Throughput at a recall of ${target}, by the rows that pass`,
        value: { label: "Queries a second", scale: "log" },
        categories: filters.map(({ percent }) => `${percent}%`),
        series: names.map((name) => ({
          name,
          values: filters.map(({ results }) => {
            const speed = speedOf(results, name, target);
            return speed ? spreadOf(speed.qpsByPass) : null;
          }),
        })),
      },
    ],
    tables: filters.map(({ percent, results }) => speedTable(`${percent}% of the rows pass`, results)),
    verdicts: [],
    data: filtered,
  };
}
