import type { IndexSpec, Settings } from "../contenders/contender.js";
import type { GroundTruth } from "../data/ground-truth.js";
import type { Run, RunRequest } from "../processes/timing.js";

/** One line of a chart: a contender, at the best of its curves. */
export interface Series {
  readonly name: string;
  readonly curves: readonly Curve[];
  /** What a user gets who sets nothing. */
  readonly defaults?: Curve;
  /** It takes milliseconds a query, and so is given only the first queries. */
  readonly isSlow?: boolean;
}

/** One index, searched with fixed settings and one that is swept. */
export interface Curve {
  /** The same object for all curves of one index. */
  readonly subject: Subject;
  readonly settings: Settings;
  readonly knob?: Knob;
}

/** Something that answers queries. */
export interface Subject {
  readonly label: string;
  /** Missing for an endpoint. */
  readonly index?: IndexSpec;
  run(request: RunRequest): Promise<Run>;
  /** Frees its memory until the next run. */
  release?(): Promise<void>;
}

/** The setting that buys recall with time. */
export interface Knob {
  readonly name: string;
  readonly start: number;
  readonly least: number;
  readonly most: number;
  /** Every value is a multiple of this. */
  readonly step: number;
}

export interface Workload {
  /** The filter passes one row in so many. */
  readonly oneIn?: number;
  /** Curves are chosen on these queries. */
  readonly tuning: GroundTruth;
  /** All that is reported is measured on these. */
  readonly reported: GroundTruth;
}
