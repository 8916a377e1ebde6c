import { redactSlots } from "../../storage/log/redact.js";
import type { VectorContext } from "../context.js";
import { logPrefix } from "../layout.js";

/** The slot must be flushed, or the index's root must name this log no longer. */
export function redactLog({ store }: VectorContext, uuid: string, throughSlot: number): Promise<void> {
  return redactSlots(store, logPrefix(uuid), throughSlot);
}
