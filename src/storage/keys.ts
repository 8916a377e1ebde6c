import { bisect } from "../base/bisect.js";
import { SeracError, quote } from "../base/errors.js";
import { compareUtf8 } from "../base/utf8-order.js";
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

/** The position of the first of the sorted keys that is not before `key`. */
export function lowerBound(sorted: readonly string[], key: string): number {
  return bisect(sorted.length, (i) => compareUtf8(sorted[i]!, key) < 0);
}
