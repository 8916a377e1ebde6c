import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../../src/base/clock.js";

/** Time that passes only when a test says so. It suits nodes with no disk cache, whose work ends within one turn. */
export class SteppedClock implements Clock {
  private nowMs = Date.UTC(2027, 0, 1);
  private readonly timers = new Set<{ atMs: number; action: () => void }>();

  get pendingTimers() {
    return this.timers.size;
  }

  now() {
    return this.nowMs;
  }

  async sleep() {}

  schedule(ms: number, action: () => void) {
    const timer = { atMs: this.nowMs + ms, action };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  /** Fires the timers of the next `ms` in order, and lets the work of each run out. */
  async advance(ms: number) {
    const endMs = this.nowMs + ms;
    for (;;) {
      await nextTurn();
      const [timer] = [...this.timers].sort((a, b) => a.atMs - b.atMs);
      if (!timer || timer.atMs > endMs) break;
      this.timers.delete(timer);
      this.nowMs = Math.max(this.nowMs, timer.atMs);
      timer.action();
    }
    this.nowMs = endMs;
  }
}
