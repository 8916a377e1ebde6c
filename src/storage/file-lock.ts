import { createRequire } from "node:module";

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
  return load().tryLock(fd);
}

export function unlock(fd: number): void {
  load().unlock(fd);
}
