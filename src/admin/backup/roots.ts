import type { Runtime } from "../../base/runtime.js";
import { MemoryStore } from "../../storage/memory-store.js";
import { RootPointer } from "../../storage/root-pointer.js";
import type { Store } from "../../storage/store.js";
import { witnessKey } from "../../storage/witness.js";
import { readWhole } from "./manifest.js";

/** One state of a root, and the very bytes that hold it. */
export interface ReadRoot<T> {
  readonly key: string;
  readonly bytes: Uint8Array;
  readonly revision: number;
  readonly value: T;
}

/** Undefined if it was never made, or is of a kind that may be deleted. */
export async function readRoot<T>(store: Store, runtime: Runtime, key: string): Promise<ReadRoot<T> | undefined> {
  let bytes: Uint8Array | undefined;
  const get: Store["get"] = async (asked) => {
    const stored = await store.get(asked);
    if (asked === key) bytes = stored?.bytes;
    return stored;
  };
  const root = await new RootPointer<T>(Object.assign(new MemoryStore(), { get }), runtime, key).read();
  return root && { key, bytes: bytes!, revision: root.revision, value: root.value };
}

/** Also if the store has lost the root since. */
export async function wasMade(store: Store, key: string): Promise<boolean> {
  return ((await store.head(key)) ?? (await store.head(witnessKey(key)))) !== undefined;
}

/** The bytes of the root's next revision. */
export async function revised<T>(runtime: Runtime, { key, bytes }: ReadRoot<T>, value: T): Promise<Uint8Array> {
  const store = new MemoryStore();
  await store.put(key, bytes);
  await new RootPointer<T>(store, runtime, key).update(() => value);
  return readWhole(store, key);
}
