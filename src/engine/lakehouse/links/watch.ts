import type { Clock } from "../../../base/clock.js";
import { messageOf } from "../../../base/errors.js";
import { Routine } from "../../../jobs/routine.js";

export interface WatchContext {
  readonly clock: Clock;
  readonly pollMs: number;
  onError(error: unknown): void;
}

const LONGEST_PAUSE_MS = 5 * 60_000;

/** Looks at once, then at each poll and whenever it is told to. It backs off while looks fail, and tells each cause once. */
export class Watch {
  private readonly routine: Routine;
  private dueAtMs = -Infinity;
  private failures = 0;
  private told: string | undefined;
  private isStopped = false;

  constructor(
    private readonly context: WatchContext,
    private readonly look: () => Promise<void>,
  ) {
    const duty = { name: "watch", dueAtMs: (): number => this.dueAtMs, run: (): Promise<void> => this.run() };
    this.routine = new Routine(duty, context.clock, (_, error) => context.onError(error));
    this.routine.poke();
  }

  lookNow(): void {
    this.dueAtMs = -Infinity;
    this.routine.poke();
  }

  stop(): Promise<void> {
    this.isStopped = true;
    return this.routine.stop();
  }

  private async run(): Promise<void> {
    const { clock, pollMs, onError } = this.context;
    this.dueAtMs = Infinity;
    try {
      await this.look();
      [this.failures, this.told] = [0, undefined];
    } catch (error) {
      this.failures++;
      if (!this.isStopped && this.told !== messageOf(error)) onError(error);
      this.told = messageOf(error);
    }
    const pauseMs = Math.max(pollMs, Math.min(LONGEST_PAUSE_MS, pollMs * 2 ** this.failures));
    this.dueAtMs = Math.min(this.dueAtMs, clock.now() + pauseMs);
  }
}
