import type { Clock } from "../../src/base/clock.js";

/** Sleeps take no time, and scheduled actions run only when the test says so. */
export class ManualClock implements Clock {
  private readonly scheduled = new Set<() => void>();

  now(): number {
    return Date.now();
  }

  async sleep(): Promise<void> {}

  schedule(_ms: number, action: () => void): () => void {
    this.scheduled.add(action);
    return () => this.scheduled.delete(action);
  }

  expireTimeouts(): void {
    for (const action of [...this.scheduled]) action();
  }
}
