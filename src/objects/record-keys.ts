// Records that belong to an object's key and have an id of their own sort by that key first. Keys may hold NUL, so:
//
//     <key, with each 00 written as 00 03> 00 01 <id>

import { MAX_KEY_BYTES } from "./limits.js";

/** It keeps order, and keeps a prefix a prefix. */
export const escapeKey = (key: string): string => key.replaceAll("\0", "\0\x03");

/** How all records of one key begin. */
export const groupOf = (key: string): string => `${escapeKey(key)}\0\x01`;

/** After all records of one key, and before those of the next. */
export const pastGroupOf = (key: string): string => `${escapeKey(key)}\0\x02`;

const HIGHEST_TAIL = "\u{10ffff}".repeat(MAX_KEY_BYTES / 4);

/** After every key that begins with `prefix`, which is not empty, and before every later one. */
export const pastPrefix = (prefix: string): string => `${prefix}${HIGHEST_TAIL}`;

/** Each digit of the id is mirrored, so that the newest version comes first. */
export function historyKey(key: string, id: string): string {
  return groupOf(key) + id.replace(/[0-9a-f]/g, (digit) => (15 - Number.parseInt(digit, 16)).toString(16));
}

export const uploadKey = (key: string, uploadId: string): string => `${groupOf(key)}${uploadId}`;

export const partsOf = (uploadId: string): string => `${uploadId}/`;
export const partKey = (uploadId: string, partNumber: number): string =>
  `${partsOf(uploadId)}${String(partNumber).padStart(5, "0")}`;
