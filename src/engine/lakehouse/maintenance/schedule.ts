import { Routine } from "../../../jobs/routine.js";
import type { LakehouseContext } from "../context.js";
import type { RoundOutcome } from "./run-round.js";

const LONGEST_RETRY_MS = 3_600_000;

interface Entry {
  readonly routine: Routine;
  dueAtMs: number;
  failures: number;
}

/** When each table is next looked at. A table with nothing ahead of it has no entry, no timer and no request. */
export class Schedule {
  private readonly entries = new Map<string, Entry>();
  private isStopped = false;

  /** `run` gives undefined for a table that is gone. */
  constructor(
    private readonly context: LakehouseContext,
    private readonly run: (tableId: string) => Promise<RoundOutcome | undefined>,
  ) {}

  /** A period from now, so that a burst of commits brings one round. */
  soon(tableId: string): void {
    this.at(tableId, this.context.vectors.runtime.clock.now() + this.context.settings.maintenancePeriodMs);
  }

  at(tableId: string, timeMs: number): void {
    if (this.isStopped || !this.context.background || timeMs === Infinity) return;
    const entry = this.entries.get(tableId) ?? this.add(tableId);
    entry.dueAtMs = Math.min(entry.dueAtMs, timeMs);
    entry.routine.poke();
  }

  /** Resolves when the rounds under way have ended. */
  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all([...this.entries.values()].map(({ routine }) => routine.stop()));
  }

  private add(tableId: string): Entry {
    const duty = {
      name: "maintenance of a table",
      dueAtMs: () => (entry.dueAtMs === Infinity ? undefined : entry.dueAtMs),
      run: () => this.runOnce(tableId, entry),
    };
    const routine = new Routine(duty, this.context.vectors.runtime.clock, this.context.onError);
    const entry: Entry = { routine, dueAtMs: Infinity, failures: 0 };
    this.entries.set(tableId, entry);
    return entry;
  }

  private async runOnce(tableId: string, entry: Entry): Promise<void> {
    const { clock } = this.context.vectors.runtime;
    const periodMs = this.context.settings.maintenancePeriodMs;
    const retryAtMs = (): number => clock.now() + Math.min(LONGEST_RETRY_MS, periodMs * 2 ** entry.failures++);
    entry.dueAtMs = Infinity;
    const outcome = await this.run(tableId).catch((error: unknown) => {
      entry.dueAtMs = Math.min(entry.dueAtMs, retryAtMs());
      throw error;
    });
    if (!outcome?.shouldRetry) entry.failures = 0;
    const nextAtMs = Math.min(
      entry.dueAtMs,
      outcome?.dueAtMs ?? Infinity,
      outcome?.shouldRetry ? retryAtMs() : Infinity,
    );
    entry.dueAtMs = outcome?.isBehind ? clock.now() : Math.max(nextAtMs, clock.now() + periodMs);
    if (entry.dueAtMs === Infinity) this.entries.delete(tableId);
  }
}
