import { unless } from "../../base/errors.js";
import { decodeFrame, encodeFrame } from "../../storage/log/frame.js";
import { slotOf } from "../../storage/log/log-state.js";
import { replaceDamaged } from "../../storage/replace-damaged.js";
import type { Store } from "../../storage/store.js";
import { logKey } from "../layout.js";
import type { MemtableEntry } from "../memtable.js";
import type { Change } from "../row.js";
import { encodeEntry } from "./entry.js";
import type { LogFollower } from "./log-follower.js";

/**
 * Writes a lost or damaged log entry again from the memtable, which may be its last copy. Returns whether it did. It
 * replaces no sound entry, nor a blank, and however long it stalls it leaves no purged row behind.
 */
export async function restoreEntry(store: Store, follower: LogFollower, key: string): Promise<boolean> {
  const slot = slotOf(key);
  const entry = key === logKey(follower.root.uuid, slot) ? follower.memtable.entryAt(slot) : undefined;
  if (entry?.id === undefined) return false;
  // Before any wait, since a flush frees the rows.
  const bytes = encodeEntry(key, { id: entry.id, kind: "changes", changes: changesOf(entry) });
  const outcome = await replaceDamaged(store, key, bytes, decodeFrame);
  if (outcome === "refused") return false;
  // A purge raises its fence before it lists the log. So it blanks this entry, or the root now shows the fence.
  await follower.refreshRoot().catch(unless("not_found"));
  if (follower.ended === "dropped" || slot <= (follower.root.erasure?.throughSlot ?? 0))
    await store.put(key, encodeFrame(key, { id: entry.id, kind: "redacted" }));
  return outcome === "written";
}

/** The last change of each key. */
function changesOf({ slot, keys, rows }: MemtableEntry): Change[] {
  const last = new Map<string, Change>(keys.map((key) => [key, { key }]));
  for (const row of rows) {
    if (row.replacedAt > slot)
      last.set(row.key, { key: row.key, vector: row.page.vectorOf(row), metadataJson: row.metadataJson });
  }
  return [...last.values()];
}
