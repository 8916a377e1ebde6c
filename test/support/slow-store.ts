import type { Clock } from "../../src/base/clock.js";
import type { ByteRange, ListOptions, PutCondition, Store } from "../../src/storage/store.js";

export const TRIP_MS = 50;

/** Applies each request at once and answers it a round trip later, so a read misses all that happens meanwhile. */
export class SlowStore implements Store {
  readonly url: string;
  requests = { get: 0, put: 0 };
  private readonly store: Store;
  private readonly clock: Clock;

  constructor(store: Store, clock: Clock) {
    this.store = store;
    this.clock = clock;
    this.url = store.url;
  }

  get(key: string, range?: ByteRange) {
    this.requests.get++;
    return this.late(this.store.get(key, range));
  }

  head(key: string) {
    this.requests.get++;
    return this.late(this.store.head(key));
  }

  put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>) {
    this.requests.put++;
    return this.late(this.store.put(key, body));
  }

  putIf(key: string, bytes: Uint8Array, condition: PutCondition) {
    this.requests.put++;
    return this.late(this.store.putIf(key, bytes, condition));
  }

  list(prefix: string, options?: ListOptions) {
    return this.late(this.store.list(prefix, options));
  }

  delete(key: string) {
    return this.late(this.store.delete(key));
  }

  async close() {}

  private async late<T>(reply: Promise<T>) {
    return (await Promise.all([reply, this.clock.sleep(TRIP_MS)]))[0];
  }
}
