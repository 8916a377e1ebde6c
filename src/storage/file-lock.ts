import { createRequire } from "node:module";
import { SeracError, messageOf } from "../base/errors.js";

interface Addon {
  tryLock(fd: number): boolean;
  unlock(fd: number): void;
}

let addon: Addon | undefined;

/** Loaded on first use. package.json pins its version, because 1.6.0 crashes Node 20 as it loads. */
function load(): Addon {
  addon ??= createRequire(import.meta.url)("fs-native-extensions");
  return addon!;
}

/** Takes an exclusive lock without waiting. It belongs to this opening of the file, and ends with the process. */
export function tryLock(fd: number): boolean {
  try {
    return load().tryLock(fd);
  } catch (cause) {
    throw new SeracError(
      "unsupported",
      `cannot lock a file: ${messageOf(cause)}; use a local file system, on a platform that fs-native-extensions supports`,
      { cause },
    );
  }
}

export function unlock(fd: number): void {
  load().unlock(fd);
}
