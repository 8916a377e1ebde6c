// Which stored bodies are needed. A body is streamed first and claimed by the transaction that makes it visible.
// Once released it is garbage for good. Only two kinds of body are ever deleted: garbage, and one without a claim
// that was begun before the cutoff. Neither can be claimed any more.

import { quote } from "../base/errors.js";
import { creationTimeOf } from "../base/ids.js";
import { type Records, type Transaction, section } from "../storage/ledger/records.js";
import { ObjectError } from "./errors.js";
import { bodyName } from "./layout.js";
import { MAX_STREAMING_MS } from "./limits.js";
import { type Body, ONLY } from "./records.js";
import { requestPass } from "./schedule.js";

export interface Garbage {
  readonly name: string;
  readonly sinceMs: number;
}

/** The times at which bodies may have been begun that are neither claimed nor swept. */
interface Window {
  readonly cutoffMs: number;
  readonly endMs: number;
}

/** By the body's name. */
export const CLAIMS = section<"needed" | "garbage">("claim");
/** By time, then name. */
export const GARBAGE = section<Garbage>("garbage");
const WINDOW = section<Window>("window");

export async function windowOf(records: Records): Promise<Window> {
  return (await records.get(WINDOW, ONLY)) ?? { cutoffMs: 0, endMs: -1 };
}

/** Comes before a body is streamed past the window's end, so that a sweep follows even if nothing else ever does. */
export async function widenWindow(txn: Transaction, begunAtMs: number): Promise<void> {
  const window = await windowOf(txn);
  if (begunAtMs <= window.endMs) return;
  const endMs = begunAtMs + MAX_STREAMING_MS;
  txn.put(WINDOW, ONLY, { ...window, endMs });
  await requestPass(txn, "orphans", sweepTimeOf(endMs));
}

/** When the cutoff can pass a body that was begun at this time. */
export const sweepTimeOf = (begunAtMs: number): number => begunAtMs + MAX_STREAMING_MS + 1;

export async function advanceCutoff(txn: Transaction, nowMs: number): Promise<Window> {
  const window = await windowOf(txn);
  const advanced = { ...window, cutoffMs: Math.max(window.cutoffMs, nowMs - MAX_STREAMING_MS) };
  txn.put(WINDOW, ONLY, advanced);
  return advanced;
}

export async function claimBody(txn: Transaction, key: string, { id }: Body): Promise<void> {
  const name = bodyName(key, id);
  if (creationTimeOf(id) < (await windowOf(txn)).cutoffMs) {
    throw new ObjectError("RequestTimeout", `the upload of ${quote(key)} took more than a day; send it in parts`);
  }
  if (await txn.get(CLAIMS, name)) {
    throw new ObjectError("RequestTimeout", `${quote(key)} was purged during its upload; send it again`);
  }
  txn.put(CLAIMS, name, "needed");
}

export async function releaseBodies(
  txn: Transaction,
  key: string,
  bodies: readonly Body[],
  nowMs: number,
): Promise<void> {
  for (const { id } of bodies) await markGarbage(txn, { name: bodyName(key, id), sinceMs: nowMs });
}

export async function markGarbage(txn: Transaction, garbage: Garbage): Promise<void> {
  txn.put(CLAIMS, garbage.name, "garbage");
  txn.put(GARBAGE, `${String(Math.floor(garbage.sinceMs)).padStart(16, "0")} ${garbage.name}`, garbage);
  await requestPass(txn, "garbage", garbage.sinceMs);
}
