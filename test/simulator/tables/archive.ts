import type { Clock } from "../../../src/base/clock.js";
import { MemoryStore } from "../../../src/storage/memory-store.js";
import { storeFiles } from "../../../src/tables/files/store-files.js";

/** Tables on an S3 store are plain objects of it. */
const url = "s3://simulated/store";

/** A store, and beside it every file that was ever written there, so that the past can be judged afterwards. */
export function archivedStore(clock: Clock) {
  const store = Object.assign(new MemoryStore(clock), { url });
  const archive = Object.assign(new MemoryStore(clock), { url });
  const deletedAtMs = new Map<string, number>();
  const [put, remove] = [store.put.bind(store), store.delete.bind(store)];
  store.put = async (key, body) => void (await Promise.all([put(key, body), archive.put(key, body)]));
  store.delete = (key) => {
    if (!deletedAtMs.has(`${url}/${key}`)) deletedAtMs.set(`${url}/${key}`, clock.now());
    return remove(key);
  };
  return { store, archive: storeFiles(archive), deletedAtMs };
}

export type ArchivedStore = ReturnType<typeof archivedStore>;
