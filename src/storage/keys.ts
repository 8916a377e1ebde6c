import { SeracError, quote } from "../base/errors.js";
import type { ByteRange, ListOptions } from "./store.js";

const MAX_KEY_BYTES = 1024;
const MAX_PAGE = 1000;

// URL parsers and file systems rewrite empty and dot segments, and S3's XML listings cannot carry control characters.
const BAD_SEGMENT = /(?:^|\/)\.{0,2}(?:\/|$)/;
const BAD_CHARACTER = /[\p{Cc}\p{Cs}]/u;

/** Why no store accepts this key, or undefined if every store does. */
export function keyProblem(key: string): string | undefined {
  if (BAD_SEGMENT.test(key)) return `has an empty, "." or ".." segment; name every segment between slashes`;
  if (BAD_CHARACTER.test(key)) return "holds a control character or half a surrogate pair; remove it";
  if (key.length * 3 > MAX_KEY_BYTES && Buffer.byteLength(key) > MAX_KEY_BYTES) {
    return `has ${Buffer.byteLength(key)} bytes; shorten it to ${MAX_KEY_BYTES}`;
  }
  return undefined;
}

export function checkKey(key: string): void {
  const problem = keyProblem(key);
  if (problem) throw new SeracError("invalid", `object key ${quote(key)} ${problem}`);
}

/** Whether any key can begin with this prefix. */
export function isKeyPrefix(prefix: string): boolean {
  return keyProblem(prefix) === undefined || keyProblem(`${prefix}x`) === undefined;
}

export function checkRange(key: string, { offset, length }: ByteRange): void {
  if (Number.isSafeInteger(offset) && Number.isSafeInteger(length) && offset >= 0 && length >= 0) return;
  throw new SeracError(
    "invalid",
    `cannot read ${length} bytes at offset ${offset} of ${quote(key)}; both must be whole numbers from 0`,
  );
}

export function pageLimit({ limit = MAX_PAGE }: ListOptions): number {
  if (Number.isInteger(limit) && limit >= 1) return Math.min(limit, MAX_PAGE);
  throw new SeracError("invalid", `a listing's limit is ${limit}; give a whole number from 1 to ${MAX_PAGE}`);
}

/** The order of UTF-8 bytes. JavaScript's own order puts characters past U+FFFF before those from U+E000. */
export function compareKeys(a: string, b: string): number {
  const shared = Math.min(a.length, b.length);
  for (let i = 0; i < shared; i++) {
    if (a.charCodeAt(i) !== b.charCodeAt(i)) return a.codePointAt(i)! - b.codePointAt(i)!;
  }
  return a.length - b.length;
}

/** The position of the first of the sorted keys that is not before `key`. */
export function lowerBound(sorted: readonly string[], key: string): number {
  let low = 0;
  for (let high = sorted.length; low < high;) {
    const middle = (low + high) >>> 1;
    if (compareKeys(sorted[middle]!, key) < 0) low = middle + 1;
    else high = middle;
  }
  return low;
}
