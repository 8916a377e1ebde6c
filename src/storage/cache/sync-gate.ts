import { readSync } from "node:fs";
import { performance } from "node:perf_hooks";

/** A prime, so that sampling does not fall in step with a caller's pattern of reads. */
const SAMPLE_EVERY = 13;
/** The page cache answers in a microsecond or two; the fastest disks take about this long. */
const SLOW_MS = 0.05;
const COPY_MS_PER_BYTE = 1e-6;
const WATCHED_READS = 64;
const MANY_SLOW_READS = 8;
const FEW_SLOW_READS = 3;
const LONG_STALL_MS = 2;
/** A pause lasts this many times as long as the stalls behind it, which bounds their share of the event loop. */
const PAUSE_FACTOR = 20;
const MIN_PAUSE_MS = 50;
const MAX_PAUSE_MS = 5_000;

type ReadAt = (fd: number, target: Uint8Array, targetOffset: number, length: number, position: number) => number;

/**
 * Makes synchronous reads while the page cache answers them, and declines for a while when the disk does.
 *
 * It times a sample of reads. A slow one starts a watch, in which every read is timed. Many slow reads in one watch,
 * or a few very slow ones, start a pause. The slowest is not counted: it may be a collection or a lost time slice.
 */
export class SyncGate {
  private untimed = 0;
  private watched = 0;
  private slowReads = 0;
  private stalledMs = 0;
  private worstMs = 0;
  private pausedUntilMs = 0;
  private readonly nowMs: () => number;
  private readonly readAt: ReadAt;

  constructor(nowMs: () => number = () => performance.now(), readAt: ReadAt = readSync) {
    this.nowMs = nowMs;
    this.readAt = readAt;
  }

  /** False if paused, or if the read failed or was short: the asynchronous path then finds out why. */
  read(fd: number, target: Uint8Array, targetOffset: number, length: number, position: number): boolean {
    try {
      if (this.untimed > 0) {
        this.untimed--;
        return this.readAt(fd, target, targetOffset, length, position) === length;
      }
      const startMs = this.nowMs();
      if (startMs < this.pausedUntilMs) return false;
      const count = this.readAt(fd, target, targetOffset, length, position);
      this.record(startMs, this.nowMs() - startMs, length);
      return count === length;
    } catch (error) {
      // A target that is too small is the caller's bug, and must not pass for a miss.
      if (error instanceof RangeError || error instanceof TypeError) throw error;
      return false;
    }
  }

  private record(startMs: number, elapsedMs: number, length: number): void {
    if (elapsedMs > SLOW_MS + length * COPY_MS_PER_BYTE) {
      if (this.watched === 0) this.watch();
      this.slowReads++;
      this.stalledMs += elapsedMs;
      this.worstMs = Math.max(this.worstMs, elapsedMs);
      const stalledMs = this.stalledMs - this.worstMs;
      if (this.slowReads >= MANY_SLOW_READS || (this.slowReads >= FEW_SLOW_READS && stalledMs > LONG_STALL_MS)) {
        const pauseMs = Math.min(MAX_PAUSE_MS, Math.max(MIN_PAUSE_MS, stalledMs * PAUSE_FACTOR));
        this.pausedUntilMs = startMs + elapsedMs + pauseMs;
        this.watch();
        return;
      }
    }
    if (this.watched > 0) this.watched--;
    if (this.watched === 0) this.untimed = SAMPLE_EVERY - 1;
  }

  private watch(): void {
    this.watched = WATCHED_READS;
    this.slowReads = this.stalledMs = this.worstMs = 0;
  }
}
