import { RootPointer } from "../../storage/root-pointer.js";
import { listAll } from "../../storage/store.js";
import { asBuffer } from "../../base/bytes.js";
import { checkFormatVersion } from "../../base/errors.js";
import type { VectorContext } from "../context.js";
import { dataPrefix, DROPPED_PREFIX, droppedKey, indexKey } from "../layout.js";
import { deleteUnder } from "../maintenance/clean-up.js";
import { type IndexName, type IndexRoot, isIncarnation } from "../root.js";

/** A reminder to delete a dropped index's data. */
interface Marker {
  readonly formatVersion: number;
  readonly name: IndexName;
  readonly uuid: string;
  /** A time at which the root no longer named this index. */
  readonly goneAtMs?: number;
}

const FORMAT_VERSION = 1;

/** The second half of a drop, after the log is sealed. Any node that meets the seal does it, any number of times. */
export async function finishDrop({ store, runtime }: VectorContext, name: IndexName, uuid: string): Promise<void> {
  const mark = (goneAtMs?: number): Promise<void> => {
    const marker: Marker = { formatVersion: FORMAT_VERSION, name, uuid, goneAtMs };
    return store.put(droppedKey(uuid), Buffer.from(JSON.stringify(marker)));
  };
  await new RootPointer<IndexRoot>(store, runtime, indexKey(name.bucket, name.index)).update(async (base) => {
    if (!isIncarnation(base?.value, uuid)) return undefined;
    await mark();
    return { state: "dropped" };
  });
  await mark(runtime.clock.now());
}

/**
 * Deletes the data of indexes that were dropped a grace period ago. Until then a node may trust a root that still names
 * one, and must find the seal in its log. Returns whether any is still waiting.
 */
export async function removeDroppedData(context: VectorContext): Promise<boolean> {
  const { store, runtime, settings } = context;
  let waiting = false;
  for await (const { key } of listAll(store, DROPPED_PREFIX)) {
    const stored = await store.get(key);
    if (!stored) continue;
    const marker: Marker = JSON.parse(asBuffer(stored.bytes).toString());
    checkFormatVersion(key, marker.formatVersion, FORMAT_VERSION);
    if (marker.goneAtMs === undefined) await finishDrop(context, marker.name, marker.uuid);
    if (marker.goneAtMs === undefined || runtime.clock.now() - marker.goneAtMs < settings.logGraceMs) {
      waiting = true;
      continue;
    }
    await deleteUnder(store, dataPrefix(marker.uuid), () => true);
    await store.delete(key);
  }
  return waiting;
}
