import { setImmediate as nextTurn } from "node:timers/promises";
import type { Clock } from "../../dist/base/clock.js";
import { systemRuntime } from "../../dist/base/runtime.js";
import type { Engine } from "../../dist/engine/engine.js";
import { CountingStore } from "../../dist/storage/counting-store.js";
import { MemoryStore } from "../../dist/storage/memory-store.js";
import { openNode } from "../node.js";
import type { Tenant } from "./tenants.js";

/** Requests to the store, over all the indexes. */
export interface IdleRequests {
  readonly indexes: number;
  /** From the flush until the log is trimmed and the history has expired. */
  readonly settling: number;
  readonly idle: number;
  readonly restart: number;
  readonly idleAfterRestart: number;
}

export const SETTLING_HOURS = 2;
export const IDLE_HOURS = 24;
const MS_PER_HOUR = 3_600_000;

/** Hours pass at once. It suits work that waits for nothing but a memory store. */
class SkippingClock implements Clock {
  private nowMs = Date.now();
  private readonly timers = new Set<{ atMs: number; action: () => void }>();

  now(): number {
    return this.nowMs;
  }

  async sleep(): Promise<void> {}

  schedule(ms: number, action: () => void): () => void {
    const timer = { atMs: this.nowMs + ms, action };
    this.timers.add(timer);
    return () => void this.timers.delete(timer);
  }

  async skip(hours: number): Promise<void> {
    const endMs = this.nowMs + hours * MS_PER_HOUR;
    while (this.nowMs < endMs) {
      await nextTurn();
      this.nowMs = Math.min(endMs, ...Array.from(this.timers, ({ atMs }) => atMs));
      for (const timer of [...this.timers]) if (timer.atMs <= this.nowMs && this.timers.delete(timer)) timer.action();
    }
  }
}

/** Half of the indexes fit among the open ones, so that both kinds are counted. */
export async function countIdleRequests(folder: string, tenants: readonly Tenant[]): Promise<IdleRequests> {
  const clock = new SkippingClock();
  const store = new CountingStore(new MemoryStore());
  const runtime = { ...systemRuntime, clock };
  const open = (): Promise<Engine> =>
    openNode(folder, { store, runtime, diskCacheBytes: 0, openIndexes: Math.ceil(tenants.length / 2) });
  const total = (): number => Object.values(store.counters.requests).reduce((sum, count) => sum + count);
  const requestsOf = async (work: () => Promise<void>): Promise<number> => {
    const before = total();
    await work();
    return total() - before;
  };

  let engine = await open();
  try {
    await engine.buckets.create(tenants[0]!.name.bucket);
    for (const { name, dimension, rows } of tenants) {
      await engine.indexes.create(name, { dimension, metric: "cosine", nonFilterableFields: [] });
      await engine.put(
        name,
        rows.map((row) => ({ ...row, vector: Float32Array.from(row.vector) })),
      );
      await engine.flush(name);
    }
    const settling = await requestsOf(() => clock.skip(SETTLING_HOURS));
    const idle = await requestsOf(() => clock.skip(IDLE_HOURS));
    await engine.close();
    engine = await open();
    const restart = await requestsOf(() => engine.resume());
    const idleAfterRestart = await requestsOf(() => clock.skip(IDLE_HOURS));
    return { indexes: tenants.length, settling, idle, restart, idleAfterRestart };
  } finally {
    await engine.close();
  }
}
