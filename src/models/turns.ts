import type { Purpose } from "./embedder.js";

/**
 * Runs tasks one at a time, in rounds: every query that is waiting, then one passage task.
 * A query therefore waits for at most one passage task, and a flood of queries cannot starve passages.
 */
export class Turns {
  private readonly waiting: Record<Purpose, (() => Promise<void>)[]> = { query: [], passage: [] };
  private running = false;

  take<Result>(purpose: Purpose, task: () => Promise<Result>): Promise<Result> {
    return new Promise((resolve, reject) => {
      this.waiting[purpose].push(() => task().then(resolve, reject));
      if (!this.running) void this.run();
    });
  }

  private async run(): Promise<void> {
    const { query, passage } = this.waiting;
    this.running = true;
    while (query.length + passage.length > 0) {
      for (const task of query.splice(0)) await task();
      await passage.shift()?.();
    }
    this.running = false;
  }
}
