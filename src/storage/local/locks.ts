import { closeSync, mkdirSync, openSync } from "node:fs";
import { join } from "node:path";
import { crc32 } from "node:zlib";
import pLimit from "p-limit";
import { systemClock } from "../../base/clock.js";
import { SeracError, quote } from "../../base/errors.js";
import { tryLock, unlock } from "../file-lock.js";
import { isAbsent } from "../system-error.js";
import type { Presence } from "./presence.js";

/** Part of the format: processes that share a folder must agree on it. */
const STRIPES = 64;
const MAX_WAIT_MS = 30_000;
const MAX_POLL_MS = 8;

/**
 * Exclusion on a key, between processes. The kernel releases these locks when their holder dies.
 *
 * A waiter polls, because waiting in the kernel would take a thread from the pool that the holder needs for its own
 * I/O. Keys share a fixed set of files, so that no lock file is ever deleted under a waiter. Locks must not nest.
 */
export class KeyLocks {
  private readonly queues = Array.from({ length: STRIPES }, () => pLimit(1));

  constructor(
    private readonly folder: string,
    private readonly presence?: Presence,
  ) {}

  hold<T>(key: string, action: () => Promise<T>): Promise<T> {
    const stripe = crc32(key) % STRIPES;
    const deadlineMs = performance.now() + MAX_WAIT_MS;
    return this.queues[stripe]!(async () => {
      const fd = this.open(stripe);
      try {
        for (let attempt = 1; !tryLock(fd); attempt++) {
          if (performance.now() > deadlineMs) throw heldTooLong(key);
          await systemClock.sleep(Math.min(attempt, MAX_POLL_MS));
        }
        try {
          return await action();
        } finally {
          // A child being spawned shares the descriptor for a moment, so closing alone may not release it.
          unlock(fd);
        }
      } finally {
        closeSync(fd);
      }
    });
  }

  private open(stripe: number): number {
    const path = join(this.folder, String(stripe));
    try {
      return openSync(path, "a+");
    } catch (error) {
      if (!isAbsent(error)) throw error;
      this.presence?.check();
      mkdirSync(this.folder, { recursive: true });
      return openSync(path, "a+");
    }
  }
}

function heldTooLong(key: string): SeracError {
  return new SeracError(
    "unavailable",
    `another process has held the lock on ${quote(key)} for ${MAX_WAIT_MS / 1000} s; resume or end that process`,
  );
}
