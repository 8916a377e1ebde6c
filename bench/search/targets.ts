import type { Verdict } from "../../dist/bench/report/report.js";
import { verdict } from "../../dist/bench/report/spread.js";
import type { Comparison } from "../../dist/bench/search/compare.js";
import { SERIES } from "../../dist/bench/search/lineup.js";
import { type Result, TARGET_RECALLS } from "../../dist/bench/search/measure-series.js";
import { fastestOf, ratioOf, speedOf } from "../../dist/bench/search/ratios.js";
import { byFilter } from "../../dist/bench/sections/filtered-section.js";
import { TEXT_ROWS } from "../datasets/catalog.js";

const [RECALL] = TARGET_RECALLS;

/** A target holds at the size that it names, so a smaller run says how large it was. */
export function atSize(target: string, rows: number, namedRows: number): string {
  const [ran, named] = [rows, namedRows].map((count) => count.toLocaleString("en-US"));
  return rows >= namedRows ? target : `On ${ran} rows only, where the target names ${named}: ${target}`;
}

function textVerdict(
  { dataset }: Comparison,
  target: string,
  measured: number | undefined,
  isMet: (measured: number) => boolean,
): Verdict {
  return verdict(atSize(target, dataset.rows.count, TEXT_ROWS), measured, isMet);
}

/** Undefined unless all of those peers ran. */
function leadOver(results: readonly Result[], peers: readonly string[]): number | undefined {
  if (!peers.every((peer) => results.some(({ name }) => name === peer))) return undefined;
  return ratioOf(speedOf(results, SERIES.serac, RECALL), fastestOf(results, peers, RECALL))?.median;
}

export function searchVerdicts(comparison: Comparison): Verdict[] {
  const { unfiltered } = comparison;
  const lead = (whose: string, peers: string[], least: number): Verdict =>
    textVerdict(
      comparison,
      `Queries a second at recall ${RECALL}, over those of ${whose}, is ${least} or more`,
      leadOver(unfiltered, peers),
      (ratio) => ratio >= least,
    );
  return [
    lead(SERIES.hnswlib, [SERIES.hnswlib], 3),
    lead(SERIES.lancedb, [SERIES.lancedb], 20),
    lead("faiss's best index", [SERIES.faissHnsw, SERIES.faissIvf], 1),
    textVerdict(
      comparison,
      `Recall at the default effort is ${RECALL} or more`,
      unfiltered.find(({ name }) => name === SERIES.serac)?.defaults?.recall,
      (recall) => recall >= RECALL,
    ),
  ];
}

export function filteredVerdicts(comparison: Comparison): Verdict[] {
  const rivals = [
    ["the better of hnswlib-node and LanceDB", [SERIES.hnswlib, SERIES.lancedb]],
    ["a plain loop over the passing rows in RAM", [SERIES.loop]],
  ] as const;
  return rivals.flatMap(([whose, peers]) =>
    byFilter(comparison.filtered).map(({ percent, results }) =>
      textVerdict(
        comparison,
        `With ${percent}% passing, queries a second at recall ${RECALL}, over ${whose}, is 3 or more`,
        leadOver(results, peers),
        (ratio) => ratio >= 3,
      ),
    ),
  );
}

export function buildVerdicts(comparison: Comparison): Verdict[] {
  const own = comparison.footprints.find(({ name }) => name === SERIES.serac);
  const peerMs = comparison.builds.flatMap(({ index, build }) => (index.contender === "hnswlib" ? build.wallMs : []));
  return [
    textVerdict(
      comparison,
      "The wall time of hnswlib-node's fastest build, over Serac's, is 3 or more",
      own && Math.min(...peerMs) / own.build.wallMs,
      (ratio) => ratio >= 3,
    ),
  ];
}
