import { corrupt } from "../base/errors.js";
import type { ObjectCache } from "../storage/range-reader.js";
import type { Store } from "../storage/store.js";
import type { JobObjects } from "../vectors/build/job.js";

/** Gives jobs the store. What they write also enters the cache, since queries are about to need it. */
export function jobObjects(store: Store, cache: ObjectCache): JobObjects {
  return {
    keepsNoBytes: store.localPath !== undefined,
    async read(key, range) {
      const object = await store.get(key, range);
      if (!object) throw corrupt(key, "is missing");
      return object.bytes;
    },
    async write(key, bytes) {
      await Promise.all([store.put(key, bytes), cache.admit(key, bytes)]);
    },
  };
}
