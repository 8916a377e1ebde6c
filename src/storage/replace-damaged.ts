import { hasCode } from "../base/errors.js";
import type { PutOutcome, Store } from "./store.js";

/** Throws "corrupt" for bytes that are damaged. Any other error, such as for a later format, is passed on. */
type Check = (key: string, bytes: Uint8Array) => unknown;

export function isDamaged(key: string, bytes: Uint8Array, check: Check): boolean {
  try {
    check(key, bytes);
    return false;
  } catch (error) {
    if (hasCode(error, "corrupt")) return true;
    throw error;
  }
}

/** Writes an object only in place of a missing or damaged one. Where a sound one is, or has just come, it is "refused". */
export async function replaceDamaged(
  store: Store,
  key: string,
  bytes: Uint8Array,
  check: Check,
): Promise<PutOutcome["outcome"]> {
  const stored = await store.get(key);
  if (stored && !isDamaged(key, stored.bytes, check)) return "refused";
  return (await store.putIf(key, bytes, stored ? { ifMatch: stored.etag } : { ifAbsent: true })).outcome;
}
