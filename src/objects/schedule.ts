// What upkeep has to do, and when. It lies in the ledger, so that any node can take it up.

import { type Records, type Transaction, section } from "../storage/ledger/records.js";
import { ONLY } from "./records.js";

/** The last three expire uploads, current objects, and the other versions. */
export const CHORES = ["garbage", "orphans", "uploads", "current", "history"] as const;
export type Chore = (typeof CHORES)[number];

/** A chore goes through its records or bodies in batches. */
export interface Pass {
  /** When the next pass begins. For garbage, the time for readers is yet to be added. */
  readonly atMs?: number;
  /** How far the pass under way has come. */
  readonly after?: string;
}

export type Schedule = Partial<Record<Chore, Pass>>;

const SCHEDULE = section<Schedule>("schedule");

export async function scheduleOf(records: Records): Promise<Schedule> {
  return (await records.get(SCHEDULE, ONLY)) ?? {};
}

export async function passOf(records: Records, chore: Chore): Promise<Pass> {
  return (await scheduleOf(records))[chore] ?? {};
}

export function dueTimeOf({ atMs = Infinity, after }: Pass = {}): number {
  return after === undefined ? atMs : 0;
}

export async function setPass(txn: Transaction, chore: Chore, pass: Pass): Promise<void> {
  txn.put(SCHEDULE, ONLY, { ...(await scheduleOf(txn)), [chore]: pass });
}

/** Has a pass begin at `atMs` at the latest. */
export async function requestPass(txn: Transaction, chore: Chore, atMs: number): Promise<void> {
  const pass = await passOf(txn, chore);
  if (atMs < (pass.atMs ?? Infinity)) await setPass(txn, chore, { ...pass, atMs });
}
