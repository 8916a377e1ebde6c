/** What a root says of its log. */
export interface LogState {
  /** The watermark: the root's files hold the effect of every slot up to this one. Slots count from 1. */
  readonly flushedThrough: number;
  /** Slots up to this one may have been deleted, so their names are free again. */
  readonly trimmedThrough: number;
  /** The ids of the entries just below the watermark. */
  readonly recentEntries: readonly string[];
  /** A slot that a node had seen filled when it stopped. Without it, the loss of the last entries would not show. */
  readonly writtenThrough?: number;
  /** A watermark that cleanup saw, and when. The log is trimmed to it once the grace period has passed. */
  readonly trimMark?: { readonly slot: number; readonly seenAtMs: number };
}

export const EMPTY_LOG: LogState = { flushedThrough: 0, trimmedThrough: 0, recentEntries: [] };

const RECENT_ENTRIES = 64;

export const slotKey = (prefix: string, slot: number): string => `${prefix}${String(slot).padStart(16, "0")}.log`;
export const slotOf = (key: string): number => Number.parseInt(key.slice(key.lastIndexOf("/") + 1), 10);

export function advanceWatermark(log: LogState, slot: number, entryIds: readonly string[]): LogState {
  return { ...log, flushedThrough: slot, recentEntries: [...log.recentEntries, ...entryIds].slice(-RECENT_ENTRIES) };
}

/**
 * The grace period runs from when cleanup saw a watermark, not from a time that the flush wrote down: a flush can stall
 * between reading its clock and committing.
 */
export function advanceTrim(log: LogState, nowMs: number, graceMs: number): LogState {
  const { trimMark, flushedThrough } = log;
  if (trimMark && nowMs - trimMark.seenAtMs < graceMs) return log;
  const trimmedThrough = trimMark?.slot ?? log.trimmedThrough;
  const nextMark = flushedThrough > trimmedThrough ? { slot: flushedThrough, seenAtMs: nowMs } : undefined;
  return { ...log, trimmedThrough, trimMark: nextMark };
}

/** The last slot that the root itself shows to have been filled. */
export const lastRecordedSlot = (log: LogState): number => Math.max(log.flushedThrough, log.writtenThrough ?? 0);
