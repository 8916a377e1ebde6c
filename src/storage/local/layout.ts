import { type Stats, statSync } from "node:fs";
import { SeracError, quote } from "../../base/errors.js";
import { keyProblem } from "../keys.js";
import { isAbsent } from "../system-error.js";

// An object lies at <folder>/<key>, where other engines can read it, with two exceptions:
//
// - Characters outside [a-z0-9._=-] are percent-encoded. That includes capitals, which some file systems fold.
// - When a folder needs an object's name ("a" beside "a/b"), the object is set aside as "a@". It only ever moves in
//   that direction, so a reader that looks at "a" and then at "a@" cannot miss it.
export const ASIDE = "@";

/** Locks and unfinished writes. No key is encoded to this name. */
export const WORK_FOLDER = ".@serac";

const MAX_NAME_BYTES = 255 - ASIDE.length;
const ESCAPED = /[^a-z0-9._=/-]/gu;

/** A key's path below the store's folder. */
export function encodePath(key: string): string {
  return key.replace(ESCAPED, (character) => Buffer.from(character).toString("hex").replace(/../g, "%$&"));
}

/** The segment of a key that a file's name stands for; undefined for a file that the store did not write. */
export function decodeName(name: string): string | undefined {
  if (name.search(ESCAPED) < 0) return name || undefined;
  try {
    const segment = decodeURIComponent(name);
    return !segment.includes("/") && !keyProblem(segment) && encodePath(segment) === name ? segment : undefined;
  } catch {
    return undefined;
  }
}

export function checkNameLengths(key: string): void {
  const longest = Math.max(
    ...encodePath(key)
      .split("/")
      .map((name) => name.length),
  );
  if (longest <= MAX_NAME_BYTES) return;
  throw new SeracError(
    "invalid",
    `object key ${quote(key)} needs a file name of ${longest} bytes; a folder store allows ${MAX_NAME_BYTES}, so shorten its longest segment`,
  );
}

/** Builds no Error for a missing path, which is what makes a miss cheap. Denied access still throws. */
export function statIfPresent(path: string): Stats | undefined {
  try {
    return statSync(path, { throwIfNoEntry: false });
  } catch (error) {
    if (isAbsent(error)) return undefined;
    throw error;
  }
}

/** The file that holds the object whose usual place is `path`. */
export function locate(path: string): string | undefined {
  if (statIfPresent(path)?.isFile()) return path;
  return statIfPresent(path + ASIDE)?.isFile() ? path + ASIDE : undefined;
}
