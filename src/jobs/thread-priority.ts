import { constants, getPriority, setPriority } from "node:os";

/** A thread this much nicer gets about a tenth of a core that another wants, so it is slowed and never stopped. */
const NICENESS = 10;

/** Lowers the calling thread's priority. Only Linux has one for each thread; elsewhere it would be the process's. */
export function yieldToQueries(): void {
  if (process.platform !== "linux") return;
  try {
    setPriority(Math.min(constants.priority.PRIORITY_LOW, getPriority() + NICENESS));
  } catch {
    // A sandbox may forbid it, and builds then share the cores as equals.
  }
}
