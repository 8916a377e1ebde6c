import { messageOf, SeracError } from "../base/errors.js";
import type { Origin } from "../ingest/origins/origin.js";
import type { OriginSync, SyncCounts, SyncObserver } from "./origin-sync.js";

export interface WatchOptions extends Omit<SyncObserver, "onPlanned"> {
  /** The longest time between two passes. */
  readonly intervalMs: number;
  readonly signal: AbortSignal;
  onPass(counts: SyncCounts): void;
  /** The watch goes on. A trouble that lasts is told once. */
  onTrouble(message: string): void;
}

/** A save or a checkout is many events. A pass starts when they pause, or when they have gone on for long. */
const QUIET_MS = 200;
const MAX_DELAY_MS = 2000;
const FIRST_RETRY_MS = 1000;

/** Runs passes until `signal`. It rejects only if the first cannot even begin, which is likely a wrong setting. */
export async function watchOrigin(origin: Origin, sync: OriginSync, options: WatchOptions): Promise<void> {
  const { intervalMs, signal } = options;
  const alarm = new Alarm(signal);
  let isPartlyBlind = false;
  origin.watch?.({
    onChange: () => alarm.noteChange(),
    onError(error) {
      if (!isPartlyBlind) options.onTrouble(`some changes will be seen only by the next rescan (${messageOf(error)})`);
      isPartlyBlind = true;
    },
  });
  let hasBegun = false;
  let trouble: string | undefined;
  let waitMs = intervalMs;
  const retrySoon = (): void => void (waitMs = Math.min(FIRST_RETRY_MS, intervalMs));
  const observer: SyncObserver = {
    onProgress: options.onProgress,
    onPlanned: () => (hasBegun = true),
    onProblem(problem) {
      if (problem.isKept) retrySoon();
      options.onProblem?.(problem);
    },
  };
  while (!signal.aborted) {
    // A new failure is tried again soon, and then less and less often while it lasts.
    waitMs = Math.min(waitMs * 2, intervalMs);
    try {
      const counts = await sync.run(observer, signal);
      if (counts.failed === 0) waitMs = intervalMs;
      trouble = undefined;
      options.onPass(counts);
    } catch (error) {
      if (!hasBegun || !(error instanceof SeracError || (error instanceof Error && "syscall" in error))) throw error;
      if (trouble === undefined) retrySoon();
      if (error.message !== trouble) options.onTrouble((trouble = error.message));
    }
    await alarm.wait(waitMs);
  }
}

/** Waits for the next pass. A change during a pass counts for the wait after it. */
class Alarm {
  private changes: { readonly firstAtMs: number; readonly lastAtMs: number } | undefined;
  private wake: (() => void) | undefined;

  constructor(private readonly signal: AbortSignal) {
    signal.addEventListener("abort", () => this.wake?.());
  }

  noteChange(): void {
    const nowMs = performance.now();
    this.changes = { firstAtMs: this.changes?.firstAtMs ?? nowMs, lastAtMs: nowMs };
    this.wake?.();
  }

  async wait(atMostMs: number): Promise<void> {
    const endAtMs = performance.now() + atMostMs;
    while (!this.signal.aborted) {
      const { firstAtMs = Infinity, lastAtMs = Infinity } = this.changes ?? {};
      const leftMs = Math.min(endAtMs, firstAtMs + MAX_DELAY_MS, lastAtMs + QUIET_MS) - performance.now();
      if (leftMs <= 0) break;
      let timer;
      await new Promise<void>((resolve) => (timer = setTimeout((this.wake = resolve), leftMs)));
      clearTimeout(timer);
    }
    this.changes = undefined;
  }
}
