import { type Clock, systemClock } from "../base/clock.js";
import { wholeObject } from "./etag.js";
import { checkKey, checkRange, lowerBound, pageLimit } from "./keys.js";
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

/** A store in this process's memory. It uses no timer and no randomness, so a simulation over it can be replayed. */
export class MemoryStore implements Store {
  readonly url = "memory://store";
  private readonly objects = new Map<string, StoredObject>();
  private readonly timesMs = new Map<string, number>();
  private readonly sortedKeys: string[] = [];

  constructor(private readonly clock: Pick<Clock, "now"> = systemClock) {}

  async get(key: string, range?: ByteRange): Promise<StoredObject | undefined> {
    checkKey(key);
    if (range) checkRange(key, range);
    const object = this.objects.get(key);
    if (!object || !range) return object;
    return { bytes: object.bytes.slice(range.offset, range.offset + range.length), etag: "" };
  }

  async head(key: string): Promise<ListedObject | undefined> {
    checkKey(key);
    return this.objects.has(key) ? this.describe(key, true) : undefined;
  }

  async put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
    checkKey(key);
    this.keep(key, body instanceof Uint8Array ? new Uint8Array(body) : await collect(body));
  }

  async putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome> {
    checkKey(key);
    const present = this.objects.get(key);
    const holds = "ifMatch" in condition ? present?.etag === condition.ifMatch : !present;
    return holds ? { outcome: "written", etag: this.keep(key, new Uint8Array(bytes)).etag } : { outcome: "refused" };
  }

  async list(prefix: string, options: ListOptions = {}): Promise<ListPage> {
    const limit = pageLimit(options);
    const { after = "" } = options;
    let first = Math.max(lowerBound(this.sortedKeys, prefix), lowerBound(this.sortedKeys, after));
    if (this.sortedKeys[first] === after) first++;
    const keys = this.sortedKeys.slice(first, first + limit + 1).filter((key) => key.startsWith(prefix));
    return {
      objects: keys.slice(0, limit).map((key) => this.describe(key, options.withTimes)),
      truncated: keys.length > limit,
    };
  }

  async delete(key: string): Promise<void> {
    checkKey(key);
    this.timesMs.delete(key);
    if (this.objects.delete(key)) this.sortedKeys.splice(lowerBound(this.sortedKeys, key), 1);
  }

  /** The objects stay, so that a test can start a second node on the same store. */
  async close(): Promise<void> {}

  private describe(key: string, withTime = false): ListedObject {
    return { key, size: this.objects.get(key)!.bytes.length, ...(withTime && { modifiedAtMs: this.timesMs.get(key) }) };
  }

  private keep(key: string, bytes: Uint8Array): StoredObject {
    if (!this.objects.has(key)) this.sortedKeys.splice(lowerBound(this.sortedKeys, key), 0, key);
    const object = wholeObject(bytes);
    this.objects.set(key, object);
    this.timesMs.set(key, this.clock.now());
    return object;
  }
}

async function collect(stream: AsyncIterable<Uint8Array>): Promise<Uint8Array> {
  const chunks: Uint8Array[] = [];
  // Copied one by one, because a producer may fill the same buffer again.
  for await (const chunk of stream) chunks.push(new Uint8Array(chunk));
  return new Uint8Array(Buffer.concat(chunks));
}
