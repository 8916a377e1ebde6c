import { setTimeout } from "node:timers/promises";
import { CountingStore } from "../../dist/storage/counting-store.js";
import type { ByteRange, StoredObject } from "../../dist/storage/store.js";

const QUIET_MS = 200;

/** Also notes which objects are read. */
export class WatchedStore extends CountingStore {
  readonly keysRead = new Set<string>();

  override get(key: string, range?: ByteRange): Promise<StoredObject | undefined> {
    this.keysRead.add(key);
    return super.get(key, range);
  }

  get requestCount(): number {
    return Object.values(this.counters.requests).reduce((sum, count) => sum + count);
  }

  /** Waits for the reads that go on behind a query, to warm the cache. */
  async quiet(): Promise<void> {
    for (let seen = -1; seen < this.requestCount; await setTimeout(QUIET_MS)) seen = this.requestCount;
  }
}
