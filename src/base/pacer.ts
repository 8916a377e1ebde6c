import { setImmediate as nextTurn } from "node:timers/promises";

/** A unit is about a microsecond of work. A request that arrives meanwhile waits for the turn to end. */
const UNITS_PER_TURN = 2000;

/** Splits a long loop over turns of the event loop: `if (pacer.spend(n)) await pacer.rest()`. */
export class Pacer {
  private spent = 0;

  /** True when it is time to rest. */
  spend(units = 1): boolean {
    return (this.spent += units) >= UNITS_PER_TURN;
  }

  rest(): Promise<void> {
    this.spent = 0;
    return nextTurn();
  }
}
