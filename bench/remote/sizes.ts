import type { Dataset } from "../../dist/bench/data/dataset.js";
import type { Profile } from "../../dist/bench/report/report.js";
import { TEXT_ROWS } from "../datasets/catalog.js";
import type { SuiteContext } from "../suite.js";
import type { LanceIndexType } from "./lance-table.js";

export interface Sizes {
  readonly rows: number;
  /** To choose a setting by, and as many again to measure its recall. */
  readonly recallQueries: number;
  readonly lanceIndexes: readonly LanceIndexType[];
  readonly coldPasses: number;
  /** In each pass, after the one from a fresh process. */
  readonly coldQueries: number;
  readonly steadyMs: number;
  readonly crowdMs: number;
  /** In each of the passes. */
  readonly diskQueries: number;
}

export const SIZES: Record<Profile, Sizes> = {
  quick: {
    rows: 20_000,
    recallQueries: 50,
    lanceIndexes: ["ivfRq"],
    coldPasses: 1,
    coldQueries: 1,
    steadyMs: 1500,
    crowdMs: 500,
    diskQueries: 20,
  },
  full: {
    rows: TEXT_ROWS,
    recallQueries: 100,
    lanceIndexes: ["ivfRq", "ivfFlat"],
    coldPasses: 3,
    coldQueries: 1,
    steadyMs: 32_000,
    crowdMs: 2000,
    diskQueries: 100,
  },
};

export interface Run extends SuiteContext {
  readonly sizes: Sizes;
  readonly dataset: Dataset;
  /** A sentence about the data set. */
  readonly size: string;
  /** MinIO's own, with no delay. */
  readonly endpoint: string;
}
