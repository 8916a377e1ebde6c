import { type ChildProcess, fork } from "node:child_process";
import type { SimulationName } from "../names.js";
import type { Outcome } from "../simulations.js";

export interface Task {
  readonly simulation: SimulationName;
  readonly seed: number;
  readonly trace: boolean;
}

export interface Report extends Partial<Outcome> {
  readonly failure?: string;
  /** The trace, if it was asked for. */
  readonly lines?: readonly string[];
  readonly cpuMs?: number;
  readonly residentBytes?: number;
}

/** A process is replaced once it has grown to this size. */
const MAX_RESIDENT_BYTES = 2 ** 30;
/** Virtual time cannot stop a loop that never waits. */
const MAX_SEED_MINUTES = 10;
/** Nearly all that a run allocates is soon garbage, and every core already has a process. */
const V8_FLAGS = ["--max-semi-space-size=64", "--single-threaded-gc"];

/** Runs seeds in a child process. One that kills its process, or never ends, has failed like any other. */
export class SeedProcess {
  private child: ChildProcess | undefined;

  constructor(private readonly script = new URL("worker.ts", import.meta.url)) {}

  async run(task: Task): Promise<Report> {
    const child = (this.child ??= fork(this.script, { execArgv: ["--import", "tsx", ...V8_FLAGS] }));
    let timer: NodeJS.Timeout | undefined;
    const report = await new Promise<Report>((resolve) => {
      timer = setTimeout(
        () => resolve({ failure: `it ran for over ${MAX_SEED_MINUTES} minutes` }),
        MAX_SEED_MINUTES * 60_000,
      );
      child.once("message", resolve);
      child.once("exit", (code, signal) => resolve({ failure: `its process ended with ${signal ?? code}` }));
      // If the process is gone, its exit tells.
      child.send(task, () => {});
    });
    clearTimeout(timer);
    child.removeAllListeners("message").removeAllListeners("exit");
    if ((report.residentBytes ?? Infinity) > MAX_RESIDENT_BYTES) this.close();
    return report;
  }

  close() {
    this.child?.kill("SIGKILL");
    this.child = undefined;
  }
}
