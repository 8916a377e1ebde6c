import { buffer } from "node:stream/consumers";
import { SeracError } from "../../src/base/errors.js";
import type { Random } from "../../src/base/random.js";
import type { ByteRange, ListOptions, PutCondition, PutOutcome, Store } from "../../src/storage/store.js";
import type { Scheduler } from "./scheduler.js";

/** The chance of each fault, for each request. */
export interface Faults {
  throttle: number;
  /** The request is applied and the caller hears a failure. */
  lostReply: number;
  /** The caller hears a failure and the request is applied later. */
  lateArrival: number;
  /** The request or its reply is held up for as long as `stallMs`. */
  stall: number;
  stallMs: number;
}

export const NO_FAULTS: Faults = { throttle: 0, lostReply: 0, lateArrival: 0, stall: 0, stallMs: 0 };

/** Conditional writes are where the protocol can go wrong, so they meet more faults than other requests. */
const CONDITIONAL_WEIGHT = 10;

export interface Network {
  readonly scheduler: Scheduler;
  readonly random: Random;
  readonly faults: Faults;
  readonly counts: Record<string, number>;
}

/** One process's way to the store. Requests that are under way when the process dies still arrive. */
export class FaultyStore implements Store {
  readonly url: string;
  alive = true;
  /** When the last of this process's stalls ends. */
  stalledUntilMs = -Infinity;

  constructor(
    private readonly inner: Store,
    private readonly network: Network,
  ) {
    this.url = inner.url;
  }

  get(key: string, range?: ByteRange) {
    return this.send(() => this.inner.get(key, range), fail);
  }

  head(key: string) {
    return this.send(() => this.inner.head(key), fail);
  }

  async put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>) {
    // A stream can be read only once, and only while its process lives.
    const bytes = body instanceof Uint8Array ? body : await buffer(body);
    return this.send(() => this.inner.put(key, bytes), fail);
  }

  putIf(key: string, bytes: Uint8Array, condition: PutCondition) {
    return this.send<PutOutcome>(
      () => this.inner.putIf(key, bytes, condition),
      () => ({ outcome: "unknown", cause: new Error("timed out") }),
      CONDITIONAL_WEIGHT,
    );
  }

  list(prefix: string, options?: ListOptions) {
    return this.send(() => this.inner.list(prefix, options), fail);
  }

  delete(key: string) {
    return this.send(() => this.inner.delete(key), fail);
  }

  async close() {}

  private async send<T>(request: () => Promise<T>, onSilence: () => T, weight = 1): Promise<T> {
    const { scheduler, random, faults } = this.network;
    if (!this.alive) return new Promise(() => {});
    const fault = (["throttle", "lostReply", "lateArrival"] as const).find((kind) => this.strikes(kind, weight));
    const outboundMs = this.latencyMs() + (fault === "lateArrival" ? random() ** 4 * faults.stallMs : 0);
    const reply = new Promise<T>((resolve, reject) => {
      if (fault !== "throttle") scheduler.after(outboundMs, () => request().then(resolve, reject));
    });
    const result = fault ? undefined : await reply;
    await new Promise<void>((resolve) =>
      scheduler.after(this.latencyMs() + (fault === "lostReply" ? outboundMs : 0), () => this.alive && resolve()),
    );
    if (fault === "throttle") fail();
    return fault ? onSilence() : result!;
  }

  private latencyMs() {
    const { scheduler, random, faults } = this.network;
    if (!this.strikes("stall")) return 1 + random() ** 3 * 60;
    const ms = random() * faults.stallMs;
    this.stalledUntilMs = Math.max(this.stalledUntilMs, scheduler.nowMs + ms);
    return ms;
  }

  private strikes(kind: Exclude<keyof Faults, "stallMs">, weight = 1) {
    const { random, faults, counts } = this.network;
    if (random() >= faults[kind] * weight) return false;
    counts[kind] = (counts[kind] ?? 0) + 1;
    return true;
  }
}

function fail(): never {
  throw new SeracError("unavailable", "the store did not answer");
}
