import { GIB, MIB } from "../base/bytes.js";
import type { LogSettings } from "../storage/log/follower.js";

const SECOND = 1000;
const MINUTE = 60 * SECOND;

/** The sizes and times that govern an index's life. Every node of a store must use the same times. */
export interface VectorSettings extends LogSettings {
  /** How long replaced snapshots and their files stay: longer than any query, outside scan or build. */
  readonly retentionMs: number;

  /** The memtable is flushed at this size, at this many entries, or when its oldest entry has this age. */
  readonly flushBytes: number;
  readonly flushEntries: number;
  readonly flushAgeMs: number;
  /** A memtable that slows queries is also flushed after this long without a write. */
  readonly flushIdleMs: number;
  /** Writers wait for a flush while the memtable is larger. */
  readonly maxMemtableBytes: number;

  readonly maxFileBytes: number;
  readonly rowGroupRows: number;
  /** How many partitions of one segment get files of their own. */
  readonly maxPartitions: number;
  readonly maxSegmentBytes: number;
  readonly maxSegmentRows: number;
  /** Smaller segments get no graph: a scan is always faster. */
  readonly graphMinRows: number;
  /** A graph is built once its segment has lasted this long, since during a load most are soon merged away. */
  readonly graphDelayMs: number;
}

export const DEFAULT_SETTINGS: VectorSettings = {
  rootTrustMs: 30 * SECOND,
  logGraceMs: 5 * MINUTE,
  retentionMs: 60 * MINUTE,
  flushBytes: 64 * MIB,
  flushEntries: 1024,
  flushAgeMs: 30 * SECOND,
  flushIdleMs: 2 * SECOND,
  maxMemtableBytes: 256 * MIB,
  maxFileBytes: 128 * MIB,
  rowGroupRows: 16_384,
  maxPartitions: 2048,
  maxSegmentBytes: GIB,
  maxSegmentRows: 2 ** 20,
  graphMinRows: 10_000,
  graphDelayMs: 20 * SECOND,
};
