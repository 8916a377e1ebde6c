import pLimit from "p-limit";
import { unless } from "../../base/errors.js";
import { decodeCheckedJson } from "../../storage/checked-json.js";
import { listAll, type Store } from "../../storage/store.js";
import { DROPPED_PREFIX } from "../layout.js";
import type { IndexName } from "../root.js";

export interface DroppedIndex {
  readonly name: IndexName;
  readonly uuid: string;
}

/** Of the reminders that catalog/dropped-data.ts writes. */
const FORMAT_VERSION = 1;
const PARALLEL_READS = 16;

/** The indexes whose data waits for removal. A damaged reminder names none. */
export async function listDropped(store: Store): Promise<DroppedIndex[]> {
  const keys: string[] = [];
  for await (const { key } of listAll(store, DROPPED_PREFIX)) keys.push(key);
  const read = async (key: string): Promise<DroppedIndex | undefined> => {
    const stored = await store.get(key);
    return stored && decodeCheckedJson<DroppedIndex>(key, FORMAT_VERSION, stored.bytes);
  };
  const dropped = await pLimit(PARALLEL_READS).map(keys, (key) => read(key).catch(unless("corrupt")));
  return dropped.flatMap((each) => each ?? []);
}
