import type { Clock } from "../base/clock.js";

export interface Duty {
  readonly name: string;
  /** When it should next run, from what is in RAM; undefined if there is nothing to do. */
  dueAtMs(): number | undefined;
  run(): Promise<unknown>;
}

const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 5 * 60_000;
/** The least time between two starts, so that a duty which achieves nothing cannot spin. */
const MIN_PERIOD_MS = 50;
/** Node fires a longer timer at once. */
const MAX_TIMER_MS = 2 ** 31 - 1;

/** Runs a duty whenever it is due, one run at a time, and backs off while it fails. With nothing due it holds no timer. */
export class Routine {
  private timer: { atMs: number; cancel(): void } | undefined;
  private running: Promise<void> | undefined;
  private notBeforeMs = -Infinity;
  private failures = 0;
  private stopped = false;
  private readonly duty: Duty;
  private readonly clock: Clock;
  private readonly onError: (task: string, error: unknown) => void;

  constructor(duty: Duty, clock: Clock, onError: (task: string, error: unknown) => void) {
    this.duty = duty;
    this.clock = clock;
    this.onError = onError;
  }

  get isRunning(): boolean {
    return this.running !== undefined;
  }

  /** Call it when the duty may have become due sooner. */
  poke(): void {
    if (this.running || this.stopped) return;
    const atMs = this.nextAtMs();
    if (atMs >= (this.timer?.atMs ?? Infinity)) return;
    this.timer?.cancel();
    const delayMs = Math.min(MAX_TIMER_MS, Math.max(0, atMs - this.clock.now()));
    this.timer = { atMs, cancel: this.clock.schedule(delayMs, () => this.wake()) };
  }

  /** Resolves when the run under way, if any, has ended. */
  async stop(): Promise<void> {
    this.stopped = true;
    this.timer?.cancel();
    await this.running;
  }

  private nextAtMs(): number {
    return Math.max(this.duty.dueAtMs() ?? Infinity, this.notBeforeMs);
  }

  private wake(): void {
    this.timer = undefined;
    if (this.nextAtMs() > this.clock.now()) return this.poke();
    this.running = this.run().finally(() => {
      this.running = undefined;
      this.poke();
    });
  }

  private async run(): Promise<void> {
    this.notBeforeMs = this.clock.now() + MIN_PERIOD_MS;
    try {
      await this.duty.run();
      this.failures = 0;
    } catch (error) {
      this.notBeforeMs = this.clock.now() + Math.min(LAST_RETRY_MS, FIRST_RETRY_MS * 2 ** this.failures++);
      if (!this.stopped) this.onError(this.duty.name, error);
    }
  }
}
