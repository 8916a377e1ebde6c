import { hasCode } from "../base/errors.js";
import { currentMeter, type Meter } from "./meter.js";
import type {
  ByteRange,
  ListedObject,
  ListOptions,
  ListPage,
  PutCondition,
  PutOutcome,
  Store,
  StoredObject,
} from "./store.js";

export interface StoreCounters {
  /** Calls, failed ones included. A call counts once, however many parts or attempts it takes. */
  readonly requests: { get: number; put: number; putIf: number; list: number; delete: number };
  bytesRead: number;
  /** Bytes handed to the store, whether or not the write was applied. */
  bytesWritten: number;
}

export type RequestKind = keyof StoreCounters["requests"];

/** Counts what passes to another store. Reads of files through `localPath` go around it. */
export class CountingStore implements Store {
  readonly counters: StoreCounters = {
    requests: { get: 0, put: 0, putIf: 0, list: 0, delete: 0 },
    bytesRead: 0,
    bytesWritten: 0,
  };
  /** Hears of each call as it ends. A refused condition and a missing object are answers, and no failures. */
  onAnswer: ((kind: RequestKind, tookMs: number, hasFailed: boolean) => void) | undefined;
  readonly url: string;
  readonly localPath?: (key: string) => string;
  readonly absenceTest?: (key: string) => () => boolean;
  private readonly store: Store;

  constructor(store: Store) {
    this.store = store;
    this.url = store.url;
    this.localPath = store.localPath?.bind(store);
    this.absenceTest = store.absenceTest && ((key) => this.countedTest(store.absenceTest!(key)));
  }

  async get(key: string, range?: ByteRange, into?: Uint8Array): Promise<StoredObject | undefined> {
    const meter = this.countGet();
    const object = await this.timed("get", () => this.store.get(key, range, into));
    if (meter) meter.storeBytes += object?.bytes.length ?? 0;
    this.counters.bytesRead += object?.bytes.length ?? 0;
    return object;
  }

  /** S3 prices it as a GET. */
  head(key: string): Promise<ListedObject | undefined> {
    this.counters.requests.get++;
    return this.timed("get", () => this.store.head(key));
  }

  put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
    this.counters.requests.put++;
    if (!(body instanceof Uint8Array)) return this.timed("put", () => this.store.put(key, this.counted(body)));
    this.counters.bytesWritten += body.length;
    return this.timed("put", () => this.store.put(key, body));
  }

  putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome> {
    this.counters.requests.putIf++;
    this.counters.bytesWritten += bytes.length;
    return this.timed(
      "putIf",
      () => this.store.putIf(key, bytes, condition),
      ({ outcome }) => outcome === "unknown",
    );
  }

  list(prefix: string, options?: ListOptions): Promise<ListPage> {
    this.counters.requests.list++;
    return this.timed("list", () => this.store.list(prefix, options));
  }

  delete(key: string): Promise<void> {
    this.counters.requests.delete++;
    return this.timed("delete", () => this.store.delete(key));
  }

  close(): Promise<void> {
    return this.store.close();
  }

  private timed<T>(kind: RequestKind, call: () => Promise<T>, isFailure?: (result: T) => boolean): Promise<T> {
    const { onAnswer } = this;
    if (!onAnswer) return call();
    const startMs = performance.now();
    const answer = call();
    answer.then(
      (result) => onAnswer(kind, performance.now() - startMs, isFailure?.(result) ?? false),
      // Any other error is the caller's: a bad key, or a body that broke off.
      (error: unknown) =>
        onAnswer(kind, performance.now() - startMs, hasCode(error, "unavailable") || hasCode(error, "unsupported")),
    );
    return answer;
  }

  private countGet(): Meter | undefined {
    this.counters.requests.get++;
    const meter = currentMeter();
    if (meter) meter.storeRequests++;
    return meter;
  }

  /** It counts only when it stands in for a `get`. */
  private countedTest(isAbsent: () => boolean): () => boolean {
    return () => {
      if (!isAbsent()) return false;
      this.countGet();
      return true;
    };
  }

  private async *counted(stream: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    for await (const chunk of stream) {
      this.counters.bytesWritten += chunk.length;
      yield chunk;
    }
  }
}
