import pLimit from "p-limit";
import { allEnded } from "../../base/all-ended.js";
import { KIB } from "../../base/bytes.js";
import type { Store } from "../store.js";
import { CacheCounters, type CountedCache } from "./counters.js";
import { MAX_PARALLEL_GETS, MAX_SPAN_BYTES, checkRanges, getExactly, readCoalesced } from "./ranges.js";

const GAP_BYTES = 128 * KIB;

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
        return readCoalesced(ranges, GAP_BYTES, (spans) =>
          limit.map(spans, ({ offset, length }) => getExactly(store, key, { offset, length })),
        );
      },
      async readInto(offset, target) {
        checkRanges(key, size, [{ offset, length: target.length }]);
        counters.misses++;
        await allEnded(
          Array.from({ length: Math.ceil(target.length / MAX_SPAN_BYTES) }, async (_, i) => {
            const at = i * MAX_SPAN_BYTES;
            const span = { offset: offset + at, length: Math.min(MAX_SPAN_BYTES, target.length - at) };
            target.set(await limit(getExactly, store, key, span), at);
          }),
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
