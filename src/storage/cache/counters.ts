import type { ObjectCache } from "../range-reader.js";

/** Counts of ranges, by how they were served. */
export class CacheCounters {
  /** From this machine, by `tryRead`. */
  syncHits = 0;
  /** From this machine, by `read`. */
  asyncHits = 0;
  /** From the store, wholly or in part. */
  misses = 0;
}

export interface CountedCache extends ObjectCache {
  readonly counters: Readonly<CacheCounters>;
}
