import pLimit from "p-limit";
import { KIB } from "../../base/bytes.js";
import type { Store } from "../store.js";
import { CacheCounters, type CountedCache } from "./counters.js";
import { MAX_PARALLEL_READS, checkRanges, getExactly, readCoalesced } from "./ranges.js";

const GAP_BYTES = 128 * KIB;

/** Sends every read to the store. It touches no disk and no timer, so a simulation over it can be replayed. */
export function uncachedObjects(store: Store): CountedCache {
  const counters = new CacheCounters();
  const limit = pLimit(MAX_PARALLEL_READS);
  return {
    capacityBytes: 0,
    counters,
    reader: (key, size) => ({
      key,
      tryRead: () => false,
      async read(ranges) {
        checkRanges(key, size, ranges);
        counters.misses += ranges.length;
        return readCoalesced(ranges, GAP_BYTES, (span) => limit(getExactly, store, key, span));
      },
      isLocal: () => false,
      forget() {},
    }),
    async admit() {},
    async warm() {},
    drop() {},
    async wipe() {},
    async close() {},
  };
}
