import { hasCode } from "../../base/errors.js";
import { slotOf } from "../../storage/log/log-state.js";
import type { Store, StoredObject } from "../../storage/store.js";
import { logKey } from "../layout.js";
import type { MemtableEntry } from "../memtable.js";
import type { Change } from "../row.js";
import { decodeEntry, encodeEntry } from "./entry.js";
import type { LogFollower } from "./log-follower.js";

/**
 * Writes a lost or damaged log entry again from the memtable, which may be its last copy. Returns whether it did. It
 * replaces no sound entry, nor a blank; if it stalls until the slot is trimmed, it is as any stalled writer.
 */
export async function restoreEntry(store: Store, follower: LogFollower, key: string): Promise<boolean> {
  const slot = slotOf(key);
  const entry = key === logKey(follower.root.uuid, slot) ? follower.memtable.entryAt(slot) : undefined;
  if (entry?.id === undefined) return false;
  // Before any wait, since a flush frees the rows.
  const bytes = encodeEntry(key, { id: entry.id, kind: "changes", changes: changesOf(entry) });
  const stored = await store.get(key);
  if (stored && !isDamaged(key, stored)) return false;
  const { outcome } = await store.putIf(key, bytes, stored ? { ifMatch: stored.etag } : { ifAbsent: true });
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

function isDamaged(key: string, { bytes }: StoredObject): boolean {
  try {
    decodeEntry(key, bytes);
    return false;
  } catch (error) {
    return hasCode(error, "corrupt");
  }
}
