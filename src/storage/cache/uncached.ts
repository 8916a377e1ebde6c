import pLimit from "p-limit";
import { allEnded } from "../../base/all-ended.js";
import type { Store } from "../store.js";
import { CacheCounters, type CountedCache } from "./counters.js";
import { MAX_PARALLEL_GETS, STORE_GAP_BYTES, checkRanges, getExactly, piecesOf, readCoalesced } from "./ranges.js";

/** Sends every read to the store. It touches no disk and no timer, so a simulation over it can be replayed. */
export function uncachedObjects(store: Store): CountedCache {
  const counters = new CacheCounters();
  const limit = pLimit(MAX_PARALLEL_GETS);
  return {
    capacityBytes: 0,
    counters,
    reader: (key, size) => ({
      key,
      tryRead: () => false,
      async read(ranges) {
        checkRanges(key, size, ranges);
        counters.misses += ranges.length;
        return readCoalesced(ranges, STORE_GAP_BYTES, (spans) =>
          limit.map(spans, ({ offset, length }) => getExactly(store, key, { offset, length })),
        );
      },
      async readInto(offset, target) {
        checkRanges(key, size, [{ offset, length: target.length }]);
        counters.misses++;
        await allEnded(
          piecesOf(offset, target).map(({ offset, target }) =>
            limit(getExactly, store, key, { offset, length: target.length }, target),
          ),
        );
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
