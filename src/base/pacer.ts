import { setImmediate as nextTurn } from "node:timers/promises";
import type { Deadline } from "./deadline.js";

/** A unit is about a microsecond of work. A request that arrives meanwhile waits for the turn to end. */
const UNITS_PER_TURN = 2000;

/** Splits a long loop over turns of the event loop: `if (pacer.spend(n)) await pacer.rest()`. */
export class Pacer {
  private spent = 0;

  /** With a deadline, a rest that ends past it fails. Work that several callers share takes none. */
  constructor(private readonly deadline?: Deadline) {}

  /** True when it is time to rest. */
  spend(units = 1): boolean {
    return (this.spent += units) >= UNITS_PER_TURN;
  }

  /** Does `count` steps, each of `units`. A tight loop is compiled sooner, and better, in a function that does not wait. */
  async inRuns(count: number, units: number, run: (from: number, to: number) => void): Promise<void> {
    const length = Math.ceil(UNITS_PER_TURN / units / 4);
    for (let from = 0; from < count; from += length) {
      const to = Math.min(count, from + length);
      run(from, to);
      if (this.spend((to - from) * units)) await this.rest();
    }
  }

  rest(): Promise<void> {
    this.spent = 0;
    const { deadline } = this;
    return deadline ? nextTurn().then(() => deadline.check()) : nextTurn();
  }
}
