import { type Clock, systemClock } from "./clock.js";
import { type Random, systemRandom } from "./random.js";

/** Every source of non-determinism besides the store. */
export interface Runtime {
  readonly clock: Clock;
  readonly random: Random;
}

export const systemRuntime: Runtime = { clock: systemClock, random: systemRandom };

const BACKOFF_BASE_MS = 25;
const BACKOFF_CAP_MS = 5_000;

/** Exponential backoff with full jitter. `attempt` counts from 0. */
export function backOff({ clock, random }: Runtime, attempt: number): Promise<void> {
  return clock.sleep(random() * Math.min(BACKOFF_CAP_MS, BACKOFF_BASE_MS * 2 ** attempt));
}
