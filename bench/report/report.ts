import { availableParallelism, cpus, loadavg, totalmem } from "node:os";
import type { Measurements } from "../measure.js";
import type { SpeedAtRecall } from "./speed-at-recall.js";
import type { Verdict } from "./targets.js";

/** All that a run found. It is saved as JSON. */
export interface Report extends Measurements {
  readonly startedAt: string;
  readonly machine: Machine;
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

export interface Machine {
  readonly cpu: string;
  readonly cores: number;
  readonly memoryBytes: number;
  readonly system: string;
  readonly node: string;
  /** Over the minute before the run. Other work on the machine makes the times unreliable. */
  readonly load: number;
}

export function describeMachine(): Machine {
  return {
    cpu: cpus()[0]?.model.trim() ?? "an unknown CPU",
    cores: availableParallelism(),
    memoryBytes: Math.min(totalmem(), process.constrainedMemory() || Infinity),
    system: `${process.platform} ${process.arch}`,
    node: process.versions.node,
    load: loadavg()[0]!,
  };
}
