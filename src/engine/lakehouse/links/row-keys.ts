// The rows that share a key take slots 1, 2, … with no gap, and each slot has a key of its own in the index.
import { LIMITS } from "../../../vectors/limits.js";

const MARK = "#dup";
const LOOKS_MARKED = /#dup\d+$/;

/** It leaves room for a suffix. */
export const MAX_KEY_BYTES = LIMITS.keyBytes - 16;

/** No row has this key, so an entry that deletes it changes nothing, and yet takes a place in the log. */
export const BARRIER_KEY = `${MARK}0`;

/** A key that ends like a suffix gets one even in the first slot, so no two slots ever have the same key. */
export function keyAt(key: string, slot: number): string {
  return slot === 1 && !LOOKS_MARKED.test(key) ? key : `${key}${MARK}${slot}`;
}
