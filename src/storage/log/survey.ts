// A slot is written only after the one before it. So an entry past an empty slot shows that the store has lost one.
import { existsSync } from "node:fs";
import type { Store } from "../store.js";
import { lastRecordedSlot, type LogState, slotKey, slotOf } from "./log-state.js";

/** A folder of a busy log is too long to list while a reader waits, so this many slots are tried one by one. */
const LOOKAHEAD_SLOTS = 64;

/** The last filled slot, or `after` if none follows that. It overlooks what lies behind a long row of empty ones. */
export function lastSlotOnDisk(pathOf: (key: string) => string, prefix: string, after: number): number {
  let last = after;
  for (let slot = last + LOOKAHEAD_SLOTS; slot > last; slot--) {
    if (existsSync(pathOf(slotKey(prefix, slot)))) [last, slot] = [slot, slot + LOOKAHEAD_SLOTS + 1];
  }
  return last;
}

/** The last filled slot, or 0 if none follows `after()`, which may grow meanwhile. */
export async function lastSlotListed(store: Store, prefix: string, after: () => number): Promise<number> {
  for (let last = 0; ;) {
    const { objects, truncated } = await store.list(prefix, { after: slotKey(prefix, Math.max(last, after())) });
    const before = last;
    for (const { key } of objects) if (key === slotKey(prefix, slotOf(key))) last = Math.max(last, slotOf(key));
    if (!truncated || last === before) return last;
  }
}

/** A slot that was the log's last at some time during the call, unless that was trimmed meanwhile. It looks past gaps. */
export async function endOfLog(store: Store, prefix: string, log: LogState): Promise<number> {
  const recorded = lastRecordedSlot(log);
  return Math.max(recorded, await lastSlotListed(store, prefix, () => recorded));
}
