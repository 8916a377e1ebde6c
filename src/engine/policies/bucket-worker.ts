import pLimit from "p-limit";
import { messageOf } from "../../base/errors.js";
import { type Duty, Routine } from "../../jobs/routine.js";
import { readPolicy } from "../../objects/policy-record.js";
import { readQueue } from "../../objects/work-queue.js";
import { backfillStep } from "./backfill.js";
import { AS_KNOWN, type BucketContext } from "./context.js";
import { Dispatcher } from "./dispatcher.js";
import type { PurgeReply } from "./operations.js";
import { beginPurge, finishPurge, firstUnfinishedPurge } from "./purge.js";
import { discardAbandoned, isReadyToSwitch, repair, switchToSuccessor } from "./rebuild.js";

export interface WorkerOptions {
  /** False leaves the queue to another process. */
  readonly background: boolean;
  onError(task: string, error: unknown): void;
}

/** The background work on one open bucket. Each duty has a routine of its own, so that a long one holds up no other. */
export class BucketWorker {
  /** Why the last attempt to end a rebuild failed. */
  rebuildProblem: string | undefined;
  readonly dispatcher: Dispatcher;
  private readonly routines: Routine[];
  /** The duties that have looked at the ledger since it last changed. */
  private readonly upToDate = new Set<string>();
  private readonly listeners = new Set<() => void>();
  private readonly purgeLane = pLimit(1);
  private repairing: Promise<void> | undefined;

  constructor(
    readonly context: BucketContext,
    { background, onError }: WorkerOptions,
  ) {
    const { bucket, ledger, objects, runtime } = context;
    const report = (task: string, error: unknown): void => onError(`${task} of bucket ${bucket}`, error);
    this.dispatcher = new Dispatcher(context, {
      repair: () => this.repair(),
      wake: () => this.wake(),
      onError: (error) => report("indexing", error),
    });
    const duties: Duty[] = [
      this.onEachChange(
        "indexing",
        () => this.dispatcher.dispatch(),
        () => this.dispatcher.nextDueAtMs,
      ),
      this.onEachChange("backfill", () => this.backfill()),
      this.onEachChange("rebuild", () => this.endRebuild()),
      this.onEachChange("purge", () => this.purgeLane(() => this.resumePurge())),
      { name: "upkeep", dueAtMs: () => objects.upkeepDueAtMs(bucket), run: () => objects.upkeep(bucket) },
    ];
    this.routines = background ? duties.map((duty) => new Routine(duty, runtime.clock, report)) : [];
    ledger.onChange = () => this.wake();
    this.wake();
  }

  /** Jobs that find the index missing share one repair. */
  repair(): Promise<void> {
    return (this.repairing ??= repair(this.context).finally(() => (this.repairing = undefined)));
  }

  purge(keys: readonly string[]): Promise<PurgeReply> {
    return this.purgeLane(async () => {
      const { purge, notFound } = await beginPurge(this.context, keys);
      return { purged: keys.length - notFound.length, notFound, removedTags: await finishPurge(this.context, purge) };
    });
  }

  /** Resolves when this node sees the ledger change, or after a time. */
  nextChange(atMostMs: number): Promise<void> {
    return new Promise((resolve) => {
      const done = (): void => {
        this.listeners.delete(done);
        resolve();
      };
      this.listeners.add(done);
      void this.context.runtime.clock.sleep(atMostMs).then(done);
    });
  }

  async stop(): Promise<void> {
    await Promise.all([this.dispatcher.stop(), ...this.routines.map((routine) => routine.stop())]);
  }

  private wake(): void {
    this.upToDate.clear();
    for (const routine of this.routines) routine.poke();
    for (const listener of this.listeners) listener();
  }

  private onEachChange(name: string, run: () => Promise<void>, dueAtMs?: Duty["dueAtMs"]): Duty {
    return {
      name,
      dueAtMs: () => (this.upToDate.has(name) ? dueAtMs?.() : -Infinity),
      run: () => {
        this.upToDate.add(name);
        return run().catch((error: unknown) => {
          this.upToDate.delete(name);
          throw error;
        });
      },
    };
  }

  private async backfill(): Promise<void> {
    const { ledger } = this.context;
    if ((await ledger.read(readQueue, AS_KNOWN))?.backfill) await ledger.transact(backfillStep);
  }

  private async endRebuild(): Promise<void> {
    const { ledger } = this.context;
    const { abandoned, isSwitching } = await ledger.read(readPolicy, AS_KNOWN);
    try {
      if (abandoned.length > 0) await discardAbandoned(this.context);
      if (isSwitching || (await ledger.read(isReadyToSwitch, AS_KNOWN))) await switchToSuccessor(this.context);
      this.rebuildProblem = undefined;
    } catch (error) {
      this.rebuildProblem = messageOf(error);
      throw error;
    }
  }

  private async resumePurge(): Promise<void> {
    const purge = await this.context.ledger.read(firstUnfinishedPurge, AS_KNOWN);
    if (purge) await finishPurge(this.context, purge);
  }
}
