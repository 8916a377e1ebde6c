import type { Measurements } from "../measure.js";
import type { SpeedAtRecall } from "./speed-at-recall.js";
import type { Verdict } from "./verdict.js";

/** All that the search suite found. */
export interface Report extends Measurements {
  readonly peerVersion: string;
  readonly dataset: {
    readonly name: string;
    readonly rows: number;
    readonly rowsAvailable: number;
    readonly dimension: number;
    readonly rawBytes: number;
    readonly queries: number;
  };
  readonly topK: number;
  readonly passes: number;
  readonly speeds: readonly SpeedAtRecall[];
  readonly verdicts: readonly Verdict[];
}
