import { type Lane, type Queue, type Ticket, ticketsIn, ticketMark } from "../../objects/work-queue.js";
import type { Records } from "../../storage/ledger/records.js";

export interface Taking {
  readonly limit: number;
  readonly nowMs: number;
  readonly pausedUntilMs: number;
  isRunning(ticket: Ticket): boolean;
}

/** Retries are in order of time, so another node's may land a little behind the cursor. This much is read again. */
const RETRY_LAG_MS = 5 * 60_000;

/** Takes the tickets of one lane in order. It keeps its place, since a scan from the start passes every settled ticket's tombstone. */
export class LaneReader {
  /** When a ticket that the last `take` left is due. */
  nextDueAtMs = Infinity;
  private cursor: string | undefined;
  /** The earliest ticket that was taken and is still in the queue, though its job has ended. */
  private dropped: { readonly ticket: string; readonly retakeAtMs: number } | undefined;

  constructor(private readonly lane: Lane) {}

  /** `start` must begin the jobs, or throw. */
  async take(
    records: Records,
    queue: Queue,
    taking: Taking,
    start: (tickets: Ticket[]) => Promise<void>,
  ): Promise<void> {
    const { limit, nowMs, pausedUntilMs } = taking;
    if (this.dropped && this.dropped.retakeAtMs <= nowMs) {
      this.cursor = earlier(this.cursor, this.dropped.ticket.slice(0, -1));
      this.dropped = undefined;
    }
    this.nextDueAtMs = this.dropped?.retakeAtMs ?? Infinity;
    if (limit <= 0) return;
    const end = ticketMark(this.lane, queue, nowMs - RETRY_LAG_MS);
    let next = end;
    const tickets: Ticket[] = [];
    for await (const ticket of ticketsIn(records, this.lane, this.cursor)) {
      if (taking.isRunning(ticket)) continue;
      const dueAtMs = Math.max(ticket.dueAtMs ?? -Infinity, pausedUntilMs);
      if (dueAtMs > nowMs) this.nextDueAtMs = Math.min(this.nextDueAtMs, dueAtMs);
      if (dueAtMs > nowMs || tickets.length === limit) {
        next = earlier(end, ticket.ticket.slice(0, -1))!;
        break;
      }
      tickets.push(ticket);
    }
    await start(tickets);
    this.cursor = next;
  }

  /** For a job that could not record its end. */
  retake(ticket: string, atMs: number): void {
    this.dropped = {
      ticket: earlier(this.dropped?.ticket ?? ticket, ticket)!,
      retakeAtMs: this.dropped?.retakeAtMs ?? atMs,
    };
  }

  rewind(): void {
    this.cursor = undefined;
  }
}

/** Undefined is the lane's beginning. */
function earlier(a: string | undefined, b: string): string | undefined {
  return a === undefined || a < b ? a : b;
}
