// A bucket's durable queue of keys whose chunks are out of date. A key is queued by the transaction that changes it.
import { SeracError } from "../base/errors.js";
import { type Records, section, type Transaction } from "../storage/ledger/records.js";
import { readPolicy, withoutPolicy, writePolicy } from "./policy-record.js";

export type WorkState = "pending" | "indexed" | "skipped" | "failed";
/** Tickets are taken from each lane in order, which for "retry" is that of time. "quick" work needs no model. */
export type Lane = "quick" | "changed" | "backfill" | "retry";

export interface Work {
  readonly state: WorkState;
  /** That of the queue when the record was written. A settled record of an earlier one is out of date. */
  readonly generation: number;
  /** Whether the key has a current object. If not, the record goes once it is settled. */
  readonly exists: boolean;
  /** While pending. Each change issues a new one, which ends the rights of a job that holds the old. */
  readonly ticket?: string;
  /** The backfill is not complete until this key is settled. */
  readonly isOwed?: boolean;
  /** How many have failed since the last change. */
  readonly attempts?: number;
  readonly reason?: string;
  readonly chunks?: number;
}

export interface Queue {
  /** Grows with each change of policy. */
  readonly generation: number;
  readonly ticketsIssued: number;
  /** Set until the backfill has queued the last key. */
  readonly backfill?: { readonly after?: string };
  readonly counts: Readonly<Record<Count, number>>;
}

type Count = WorkState | "deleting" | "retrying" | "owed";

export interface Ticket {
  readonly ticket: string;
  readonly key: string;
  readonly dueAtMs?: number;
}

const QUEUE = section<Queue>("queue");
export const WORK = section<Work>("work");
const TICKETS = section<Omit<Ticket, "ticket">>("ticket");
/** The keys in the two states that users list. */
const LISTED = { skipped: section<true>("skipped"), failed: section<true>("failed") };

const NOTHING_SETTLED = { indexed: 0, skipped: 0, failed: 0, owed: 0 };

/** Undefined if the bucket never had a policy. */
export const readQueue = (records: Records): Promise<Queue | undefined> => records.get(QUEUE, "");
export const readWork = (records: Records, key: string): Promise<Work | undefined> => records.get(WORK, key);

export function writeQueue(transaction: Transaction, queue: Queue): void {
  transaction.put(QUEUE, "", queue);
}

/** Makes every settled key out of date, and starts the backfill. */
export async function beginGeneration(transaction: Transaction): Promise<void> {
  const queue = await readQueue(transaction);
  writeQueue(transaction, {
    generation: (queue?.generation ?? 0) + 1,
    ticketsIssued: queue?.ticketsIssued ?? 0,
    backfill: {},
    counts: { pending: 0, deleting: 0, retrying: 0, ...queue?.counts, ...NOTHING_SETTLED },
  });
}

/** For each transaction that changes which version of a key is current. */
export async function enqueue(transaction: Transaction, key: string, { exists }: { exists: boolean }): Promise<void> {
  if (await readQueue(transaction)) await issueTicket(transaction, key, exists ? "changed" : "quick", { exists });
}

/** The same, for a change of the current object's tags or locks alone. */
export async function enqueueRelabel(transaction: Transaction, key: string): Promise<void> {
  if (!(await readQueue(transaction))) return;
  const work = await readWork(transaction, key);
  const hasChunks = work?.state === "indexed" || laneOf(work) === "quick";
  await issueTicket(transaction, key, hasChunks ? "quick" : "changed", { exists: true });
}

/** The queued work goes on, even if the bucket is deleted too, so that the chunks of deleted objects go. */
export async function endPolicy(transaction: Transaction): Promise<void> {
  const record = await readPolicy(transaction);
  if (record.isSwitching) throw isSwitching();
  if (record.policy) writePolicy(transaction, withoutPolicy(record));
}

export function isSwitching(): SeracError {
  return new SeracError("unavailable", "the bucket's index is switching to its rebuilt chunks; try again");
}

/** Makes a key pending. A key that is owed stays so. */
export async function issueTicket(
  transaction: Transaction,
  key: string,
  lane: Lane,
  { dueAtMs, ...work }: Pick<Work, "exists" | "isOwed" | "attempts" | "reason"> & Pick<Ticket, "dueAtMs">,
): Promise<void> {
  await changeWork(transaction, key, (before, { generation, ticketsIssued }) => {
    const ticket = `${lane}/${dueAtMs === undefined ? "" : `${padded(dueAtMs)}-`}${padded(ticketsIssued)}`;
    transaction.put(TICKETS, ticket, { key, dueAtMs });
    const isOwed = work.isOwed || (before?.generation === generation && before.isOwed) || undefined;
    return { ...work, state: "pending", generation, ticket, isOwed };
  });
}

/** Replaces a key's record, and keeps the counts and the lists in step. */
export async function changeWork(
  transaction: Transaction,
  key: string,
  change: (before: Work | undefined, queue: Queue) => Work | undefined,
): Promise<void> {
  const [found, before] = await Promise.all([readQueue(transaction), readWork(transaction, key)]);
  const queue = found!;
  const after = change(before, queue);
  const counts = { ...queue.counts };
  for (const count of countsOf(before, queue)) counts[count]--;
  for (const count of countsOf(after, queue)) counts[count]++;
  writeQueue(transaction, { ...queue, counts, ticketsIssued: queue.ticketsIssued + 1 });

  if (before?.ticket !== undefined && before.ticket !== after?.ticket) transaction.delete(TICKETS, before.ticket);
  if (before?.state === "skipped" || before?.state === "failed") transaction.delete(LISTED[before.state], key);
  if (after?.state === "skipped" || after?.state === "failed") transaction.put(LISTED[after.state], key, true);
  if (after) transaction.put(WORK, key, after);
  else transaction.delete(WORK, key);
}

export function laneOf(work: Work | undefined): Lane | undefined {
  // A ticket begins with its lane.
  return work?.ticket?.split("/", 1)[0] as Lane | undefined;
}

/** Such work gives way to new changes. */
export const isOldWork = (lane: Lane): boolean => lane === "backfill" || lane === "retry";

/** A place in a lane: after every ticket issued so far, or among retries, before those that are due from `ms`. */
export function ticketMark(lane: Lane, { ticketsIssued }: Queue, ms: number): string {
  return `${lane}/${padded(lane === "retry" ? ms : ticketsIssued - 1)}`;
}

export async function* ticketsIn(records: Records, lane: Lane, after?: string): AsyncGenerator<Ticket> {
  for await (const [ticket, value] of records.scan(TICKETS, { prefix: `${lane}/`, after })) yield { ...value, ticket };
}

/** In key order. */
export async function* workIn(
  records: Records,
  state: keyof typeof LISTED,
  after?: string,
): AsyncGenerator<[key: string, work: Work]> {
  const queue = await readQueue(records);
  for await (const [key] of records.scan(LISTED[state], { after })) {
    const work = (await readWork(records, key))!;
    if (work.generation === queue?.generation) yield [key, work];
  }
}

function countsOf(work: Work | undefined, { generation }: Queue): Count[] {
  if (!work) return [];
  const isCurrent = work.generation === generation;
  const isPending = work.state === "pending";
  const counts: (Count | false | undefined)[] = [
    (isPending || isCurrent) && work.state,
    isPending && !work.exists && "deleting",
    isPending && !!work.attempts && "retrying",
    isCurrent && work.isOwed && "owed",
  ];
  return counts.filter((count) => typeof count === "string");
}

function padded(number: number): string {
  return String(Math.ceil(number)).padStart(16, "0");
}
