import { mean } from "../report/spread.js";
import type { Dataset } from "./dataset.js";
import { exactDistance, nearestRows } from "./nearest-rows.js";
import { firstRows, readAll, readRows } from "./vector-file.js";

const NEIGHBOURS = 100;
const CONTRAST_RANK = 10;
const SAMPLE_ROWS = 200;

/** Two measures of how hard it is to find the neighbours. Both use Euclidean distance. */
export interface Hardness {
  /** The mean of the queries' maximum-likelihood estimates, from 100 neighbours each. Higher is harder. */
  readonly intrinsicDimension: number;
  /** The mean distance to a row, over the mean distance to the tenth nearest. Lower is harder. */
  readonly relativeContrast: number;
}

export async function measureHardness({ rows, tuningQueries }: Dataset, queryCount: number): Promise<Hardness> {
  const queries = readAll(firstRows(tuningQueries, queryCount));
  const searches = queries.map((query) => ({ query }));
  const radii = (await nearestRows(rows, "euclidean", searches, NEIGHBOURS)).map((nearest) =>
    nearest.map(({ distance }) => Math.sqrt(distance)),
  );
  const spaced = Array.from({ length: SAMPLE_ROWS }, (_, i) => Math.floor((i * rows.count) / SAMPLE_ROWS));
  const sample = readRows(rows, spaced);
  const gaps = queries.flatMap((query) => sample.map((row) => Math.sqrt(exactDistance("euclidean", query, row))));
  const dimensionAt = (each: number[]): number =>
    1 / mean(each.slice(0, -1).flatMap((radius) => (radius > 0 ? Math.log(each.at(-1)! / radius) : [])));
  return {
    intrinsicDimension: mean(radii.map(dimensionAt)),
    relativeContrast: mean(gaps) / mean(radii.map((each) => each[CONTRAST_RANK - 1]!)),
  };
}
