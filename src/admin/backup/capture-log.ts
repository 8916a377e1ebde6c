import { decodeUnflushedFrame } from "../../storage/log/frame.js";
import { type LogState, slotKey } from "../../storage/log/log-state.js";
import type { Store } from "../../storage/store.js";
import type { Capture } from "./capture.js";
import { inLanes } from "./in-lanes.js";
import { readWhole } from "./manifest.js";

/** Few, because an entry may be large. */
const PARALLEL_SLOTS = 8;

/** Reads the slots past `after`, in no set order. What they hold counts only if a later root shows them untrimmed. */
export function readSlots(
  store: Store,
  prefix: string,
  [after, end]: readonly [number, number],
  use: (key: string, bytes: Uint8Array) => unknown,
): Promise<void> {
  const keys = Array.from({ length: end - after }, (_, i) => slotKey(prefix, after + 1 + i));
  return inLanes(keys, PARALLEL_SLOTS, async (key) => {
    await use(key, await readWhole(store, key));
  });
}

/** Copies the entries past the watermark. Says whether one is a seal. */
export async function captureTail(capture: Capture, prefix: string, log: LogState, end: number): Promise<boolean> {
  let isSealed = false;
  await readSlots(capture.context.source, prefix, [log.flushedThrough, end], (key, bytes) => {
    if (decodeUnflushedFrame(key, bytes).kind === "seal") isSealed = true;
    return capture.keep(key, bytes);
  });
  return isSealed;
}
