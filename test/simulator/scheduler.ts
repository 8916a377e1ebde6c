import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../../src/base/clock.js";

/** Virtual time. Everything between two events is promise callbacks, whose order is fixed, so a seed replays exactly. */
export class Scheduler {
  nowMs = Date.UTC(2027, 0, 1);
  private events: { atMs: number; action: () => void }[] = [];

  get isIdle() {
    return this.events.length === 0;
  }

  after(ms: number, action: () => void) {
    const event = { atMs: this.nowMs + Math.ceil(ms), action };
    this.events.splice(this.events.findLastIndex((other) => other.atMs <= event.atMs) + 1, 0, event);
    return () => void (this.events = this.events.filter((other) => other !== event));
  }

  /** Runs events until `isDone`. Running out of them first means that something waits for ever. */
  async runUntil(isDone: () => boolean) {
    for (await nextTurn(); !isDone(); await nextTurn()) {
      const event = this.events.shift();
      if (!event) throw new Error("deadlock: work is pending and no event is left");
      this.nowMs = event.atMs;
      event.action();
    }
  }

  async finish<T>(work: Promise<T>) {
    let settled = false;
    work.then(
      () => (settled = true),
      () => (settled = true),
    );
    await this.runUntil(() => settled);
    return work;
  }

  /** One process's clock. Its timers stop when it dies. */
  clock(skewMs: number, isAlive: () => boolean): Clock {
    const schedule = (ms: number, action: () => void) => this.after(ms, () => isAlive() && action());
    return { now: () => this.nowMs + skewMs, schedule, sleep: (ms) => new Promise((resolve) => schedule(ms, resolve)) };
  }
}
