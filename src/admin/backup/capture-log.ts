import { corrupt } from "../../base/errors.js";
import { decodeFrame, type Frame } from "../../storage/log/frame.js";
import { lastRecordedSlot, type LogState, slotKey, slotOf } from "../../storage/log/log-state.js";
import { listAll, type Store } from "../../storage/store.js";
import type { Capture } from "./capture.js";
import { inLanes } from "./in-lanes.js";
import { readWhole } from "./manifest.js";

/** Few, because an entry may be large. */
const PARALLEL_SLOTS = 8;

/**
 * A slot that was the log's last at some time during the call, unless that was trimmed meanwhile. A listing finds it
 * without chasing the writers, and looks past a slot that is missing.
 */
export async function endOfLog(store: Store, prefix: string, log: LogState): Promise<number> {
  let end = lastRecordedSlot(log);
  for await (const { key } of listAll(store, prefix, slotKey(prefix, end)))
    if (key === slotKey(prefix, slotOf(key))) end = Math.max(end, slotOf(key));
  return end;
}

/** Reads the slots past `after`, in no set order. What they hold counts only if a later root shows them untrimmed. */
export function readSlots(
  store: Store,
  prefix: string,
  [after, end]: readonly [number, number],
  use: (key: string, frame: Frame, bytes: Uint8Array) => unknown,
): Promise<void> {
  const keys = Array.from({ length: end - after }, (_, i) => slotKey(prefix, after + 1 + i));
  return inLanes(keys, PARALLEL_SLOTS, async (key) => {
    const bytes = await readWhole(store, key);
    await use(key, decodeFrame(key, bytes), bytes);
  });
}

/** Copies the entries past the watermark. Says whether one is a seal. */
export async function captureTail(capture: Capture, prefix: string, log: LogState, end: number): Promise<boolean> {
  let isSealed = false;
  await readSlots(capture.context.source, prefix, [log.flushedThrough, end], (key, { kind }, bytes) => {
    if (kind === "redacted") throw corrupt(key, "is blank, though it is not flushed");
    isSealed ||= kind === "seal";
    return capture.keep(key, bytes);
  });
  return isSealed;
}
