import { hasCode, messageOf, SeracError } from "../../base/errors.js";
import { readPolicy } from "../../objects/policy-record.js";
import { currentObject } from "../../objects/versions.js";
import { type Lane, readQueue, readWork, type Ticket, ticketsIn } from "../../objects/work-queue.js";
import type { Records } from "../../storage/ledger/records.js";
import { AS_KNOWN, type BucketContext } from "./context.js";
import { type Assignment, IndexMissing, ObjectJob } from "./object-job.js";
import { retryLater, settle } from "./settle.js";

export interface DispatcherHooks {
  /** Makes the policy's index again, or catches up with its switch. */
  repair(): Promise<void>;
  /** There may be more to dispatch. */
  wake(): void;
  onError(error: unknown): void;
}

interface Running {
  readonly ticket: string;
  readonly abort: AbortController;
}

/** Jobs at once. The lanes of old work leave room for a changed object in each stage of the pipeline. */
const LANE_WIDTHS: readonly (readonly [Lane, number])[] = [
  ["changed", 256],
  ["retry", 16],
  ["backfill", 64],
];
/** With pauses that double from a second up to a quarter of an hour, these last for over an hour. */
const MAX_ATTEMPTS = 15;
const FIRST_RETRY_MS = 1000;
const LAST_RETRY_MS = 15 * 60_000;
/** So many failures in a row mean an outage. Old work then pauses, for longer with each further one. */
const OUTAGE_FAILURES = 8;
const PAUSE_PER_FAILURE_MS = 100;
const MAX_PAUSE_MS = 30_000;

/** Runs the queue of one bucket on this node. Nothing is claimed in the store: a job that runs twice does no harm. */
export class Dispatcher {
  /** When a ticket that was left waiting is due. */
  nextDueAtMs: number | undefined;
  private readonly running = new Map<string, Running>();
  private readonly jobs = {
    changed: new Set<Promise<void>>(),
    retry: new Set<Promise<void>>(),
    backfill: new Set<Promise<void>>(),
  };
  /** The last ticket taken from each lane. A scan from the start would pass every settled ticket's tombstone. */
  private cursors: Partial<Record<Lane, string>> = {};
  private failuresInARow = 0;
  private pausedUntilMs = -Infinity;
  private isStopped = false;

  constructor(
    private readonly context: BucketContext,
    private readonly hooks: DispatcherHooks,
  ) {}

  /** Starts as many jobs as there is room for. */
  async dispatch(): Promise<void> {
    this.nextDueAtMs = undefined;
    await this.context.ledger.read(async (records) => {
      if (!(await readQueue(records))?.counts.pending) return;
      for (const [lane, width] of LANE_WIDTHS) await this.fill(records, lane, width);
      if (this.running.size > 0 || this.nextDueAtMs !== undefined || Object.keys(this.cursors).length === 0) return;
      // What is pending lies behind the cursors: a job could not record its end, or another node has queued a retry.
      this.cursors = {};
      this.nextDueAtMs = this.context.runtime.clock.now() + FIRST_RETRY_MS;
    }, AS_KNOWN);
  }

  /** Abandons the jobs, whose tickets stay in the queue. Resolves when they have ended. */
  async stop(): Promise<void> {
    this.isStopped = true;
    for (const { abort } of this.running.values()) abort.abort();
    await Promise.all(Object.values(this.jobs).flatMap((jobs) => [...jobs]));
  }

  private async fill(records: Records, lane: Lane, width: number): Promise<void> {
    const nowMs = this.context.runtime.clock.now();
    const room = width - this.jobs[lane].size;
    const tickets: Ticket[] = [];
    for await (const ticket of ticketsIn(records, lane, this.cursors[lane])) {
      if (tickets.length >= room) break;
      const dueAtMs = Math.max(ticket.dueAtMs ?? -Infinity, lane === "changed" ? -Infinity : this.pausedUntilMs);
      if (dueAtMs > nowMs) {
        this.nextDueAtMs = Math.min(this.nextDueAtMs ?? Infinity, dueAtMs);
        break;
      }
      tickets.push(ticket);
    }
    if (tickets.length === 0) return;
    const [record, queue] = await Promise.all([readPolicy(records), readQueue(records)]);
    const assignments = await Promise.all(
      tickets.map(async ({ key }): Promise<Assignment> => {
        const [work, object] = await Promise.all([readWork(records, key), currentObject(records, key)]);
        return { key, work: work!, generation: queue!.generation, record, object };
      }),
    );
    for (const assignment of assignments) this.start(lane, assignment);
    this.cursors[lane] = tickets.at(-1)!.ticket;
  }

  private start(lane: Lane, assignment: Assignment): void {
    const { key, work } = assignment;
    const earlier = this.running.get(key);
    if (this.isStopped || earlier?.ticket === work.ticket) return;
    earlier?.abort.abort();
    const running = { ticket: work.ticket!, abort: new AbortController() };
    this.running.set(key, running);
    const job = this.run(assignment, running.abort.signal)
      .catch((error: unknown) => {
        if (!running.abort.signal.aborted) this.hooks.onError(error);
      })
      .finally(() => {
        this.jobs[lane].delete(job);
        if (this.running.get(key) === running) this.running.delete(key);
        this.hooks.wake();
      });
    this.jobs[lane].add(job);
  }

  private async run(assignment: Assignment, signal: AbortSignal): Promise<void> {
    const job = new ObjectJob(this.context, assignment, signal);
    let outcome;
    try {
      outcome = await job.run();
    } catch (error) {
      if (signal.aborted) return;
      const cause =
        error instanceof IndexMissing
          ? await this.hooks.repair().then(
              () => error,
              (why: unknown) => why,
            )
          : error;
      return this.recordFailure(job, assignment, cause);
    }
    if (outcome.state === "indexed") [this.failuresInARow, this.pausedUntilMs] = [0, -Infinity];
    await this.context.ledger.transact((transaction) => settle(transaction, assignment, outcome));
  }

  private async recordFailure(job: ObjectJob, assignment: Assignment, error: unknown): Promise<void> {
    const { ledger, runtime } = this.context;
    if (!(error instanceof SeracError)) this.hooks.onError(error);
    const reason = messageOf(error);
    const attempts = (assignment.work.attempts ?? 0) + 1;
    // The removal of a deleted object's chunks is never given up.
    if (assignment.object && (hasCode(error, "invalid") || attempts >= MAX_ATTEMPTS)) {
      const isCleared = await job.giveUp().then(
        () => true,
        () => false,
      );
      const outcome = { state: "failed", reason, attempts, isOwed: true } as const;
      if (isCleared) return ledger.transact((transaction) => settle(transaction, assignment, outcome));
    }
    const nowMs = runtime.clock.now();
    if (++this.failuresInARow >= OUTAGE_FAILURES)
      this.pausedUntilMs = nowMs + Math.min(MAX_PAUSE_MS, this.failuresInARow * PAUSE_PER_FAILURE_MS);
    const pauseMs = Math.min(LAST_RETRY_MS, FIRST_RETRY_MS * 2 ** (attempts - 1));
    const dueAtMs = nowMs + pauseMs * (1 - runtime.random() / 4);
    await ledger.transact((transaction) => retryLater(transaction, assignment, { attempts, reason, dueAtMs }));
  }
}
