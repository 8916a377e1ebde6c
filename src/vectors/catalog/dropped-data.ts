import { decodeCheckedJson, encodeCheckedJson } from "../../storage/checked-json.js";
import { RootPointer } from "../../storage/root-pointer.js";
import { deleteUnder, listAll } from "../../storage/store.js";
import type { VectorContext } from "../context.js";
import { dataPrefix, DROPPED_PREFIX, droppedKey, indexKey } from "../layout.js";
import { type IndexName, type IndexRoot, isIncarnation } from "../root.js";

/** A reminder to delete a dropped index's data. */
interface Marker {
  readonly name: IndexName;
  readonly uuid: string;
  /** A time at which the root no longer named this index. */
  readonly goneAtMs?: number;
}

const FORMAT_VERSION = 1;

/** The second half of a drop, after the log is sealed. Any node that meets the seal does it, any number of times. */
export async function finishDrop({ store, runtime }: VectorContext, name: IndexName, uuid: string): Promise<void> {
  const mark = (goneAtMs?: number): Promise<void> =>
    store.put(droppedKey(uuid), encodeCheckedJson(FORMAT_VERSION, { name, uuid, goneAtMs } satisfies Marker));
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
  let waiting = false;
  let failure: unknown;
  for await (const { key } of listAll(context.store, DROPPED_PREFIX)) {
    try {
      if (!(await removeIfDue(context, key))) waiting = true;
    } catch (error) {
      // One that cannot be removed must not keep the others.
      failure ??= error;
    }
  }
  if (failure) throw failure;
  return waiting;
}

async function removeIfDue(context: VectorContext, key: string): Promise<boolean> {
  const { store, runtime, settings } = context;
  const stored = await store.get(key);
  if (!stored) return true;
  const { name, uuid, goneAtMs } = decodeCheckedJson<Marker>(key, FORMAT_VERSION, stored.bytes);
  if (goneAtMs === undefined) await finishDrop(context, name, uuid);
  if (goneAtMs === undefined || runtime.clock.now() - goneAtMs < settings.logGraceMs) return false;
  await deleteUnder(store, dataPrefix(uuid), () => true);
  await store.delete(key);
  return true;
}
