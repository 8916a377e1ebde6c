import type { VectorFile } from "../datasets/vector-file.js";

/** A library under test. It builds in one process and serves in another; `folder` is all that the two share. */
export interface Contender {
  /** Only the work passed to `timed` counts as its build time. */
  build(folder: string, rows: VectorFile, timed: Timed): Promise<void>;
  open(folder: string, queries: readonly Float32Array[], topK: number): Promise<Searcher>;
}

export type Timed = (work: () => void | Promise<void>) => Promise<void>;

export interface Searcher {
  readonly series: readonly Series[];
  /** Fixes the setting, and returns what is timed: the search for one query, by its number. */
  tune(series: string, value: number): (query: number) => Answer | Promise<Answer>;
  /** What an index that keeps its vectors on disk says that it holds in RAM. */
  ramTierBytes?(): Promise<number>;
  close?(): Promise<void>;
}

/** One curve of recall against speed. */
export interface Series {
  readonly name: string;
  /** The setting that trades one for the other. */
  readonly knob: string;
  /** Ascending. The sweep adds values between these, around each target recall. */
  readonly values: readonly number[];
  /** Every value is a multiple of this. */
  readonly step: number;
}

export interface Answer {
  readonly rows: number[];
  /** How it was found, if the contender has several ways. */
  readonly plan?: string;
}
