import pLimit from "p-limit";
import { NIL } from "uuid";
import { hasCode } from "../../base/errors.js";
import { listAll, type Store } from "../store.js";
import { decodeFrame, encodeFrame, type EntryHead } from "./frame.js";
import { slotOf } from "./log-state.js";

/** Few, because an entry may be large. */
const PARALLEL_SLOTS = 8;

/**
 * Blanks the entries up to a slot, which must be flushed, or belong to a log that its root names no longer. Deleting
 * them would free their names while other nodes still trust those.
 */
export async function redactSlots(store: Store, prefix: string, throughSlot: number): Promise<void> {
  const keys: string[] = [];
  for await (const { key } of listAll(store, prefix)) if (slotOf(key) <= throughSlot) keys.push(key);
  await pLimit(PARALLEL_SLOTS).map(keys, async (key) => {
    const stored = await store.get(key);
    const head = stored && headOf(key, stored.bytes);
    if (head?.kind === "changes") await store.put(key, encodeFrame(key, { id: head.id, kind: "redacted" }));
  });
}

/** A damaged entry may still hold rows, and nothing needs it. */
function headOf(key: string, bytes: Uint8Array): EntryHead {
  try {
    return decodeFrame(key, bytes);
  } catch (error) {
    if (!hasCode(error, "corrupt")) throw error;
    return { id: NIL, kind: "changes" };
  }
}
