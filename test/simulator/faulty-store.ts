import { buffer } from "node:stream/consumers";
import { SeracError } from "../../src/base/errors.js";
import { type Random, randomBelow } from "../../src/base/random.js";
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
  /** The store takes a conditional write and falls silent for all, so that its sender cannot find out. */
  outage?: number;
  /** A bit flips in the reply to a read of a log entry or of an index's root. */
  garble?: number;
  /** Requests of this kind take a second or two, which holds open the races that they end. */
  slow?: "get" | "put" | "putIf" | "list" | "delete";
}

export const NO_FAULTS: Faults = { throttle: 0, lostReply: 0, lateArrival: 0, stall: 0, stallMs: 0 };

/** Conditional writes are where the protocol can go wrong, so they meet more faults than other requests. */
const CONDITIONAL_WEIGHT = 10;
const MAX_SLOW_MS = 2000;
const MAX_OUTAGE_MS = 10_000;
const GARBLED = /\.log$|^vectors\/indexes\//;

export interface Network {
  readonly scheduler: Scheduler;
  readonly random: Random;
  faults: Faults;
  readonly counts: Record<string, number>;
  downUntilMs?: number;
}

/** One process's way to the store. Requests that are under way when the process dies still arrive. */
export class FaultyStore implements Store {
  readonly url: string;
  alive = true;
  /** When the last of this process's stalls ends. */
  stalledUntilMs = -Infinity;
  /** The keys of which this process has read a damaged copy. */
  readonly garbled = new Set<string>();
  private stoppedUntilMs = -Infinity;

  constructor(
    private readonly inner: Store,
    private readonly network: Network,
    private readonly trace: (event: string) => void = () => {},
  ) {
    this.url = inner.url;
  }

  async get(key: string, range?: ByteRange) {
    const found = await this.send(`get ${key}`, () => this.inner.get(key, range), fail);
    if (!found || !this.network.faults.garble || !GARBLED.test(key) || !this.strikes("garble")) return found;
    const bytes = new Uint8Array(found.bytes);
    bytes[randomBelow(this.network.random, bytes.length)] ^= 1;
    this.garbled.add(key);
    this.trace(`garble ${key}`);
    return { bytes, etag: found.etag };
  }

  head(key: string) {
    return this.send(`head ${key}`, () => this.inner.head(key), fail);
  }

  async put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>) {
    // A stream can be read only once, and only while its process lives.
    const bytes = body instanceof Uint8Array ? body : await buffer(body);
    return this.send(`put ${key}`, () => this.inner.put(key, bytes), fail);
  }

  putIf(key: string, bytes: Uint8Array, condition: PutCondition) {
    const { network } = this;
    const unknown = (): PutOutcome => ({ outcome: "unknown", cause: new Error("timed out") });
    const request = async () => {
      const outcome = await this.inner.putIf(key, bytes, condition);
      if (!network.faults.outage || !this.strikes("outage")) return outcome;
      network.downUntilMs = network.scheduler.nowMs + network.random() * MAX_OUTAGE_MS;
      this.trace("outage");
      return unknown();
    };
    return this.send(`putIf ${key}`, request, unknown, CONDITIONAL_WEIGHT);
  }

  list(prefix: string, options?: ListOptions) {
    return this.send(`list ${prefix}`, () => this.inner.list(prefix, options), fail);
  }

  delete(key: string) {
    return this.send(`delete ${key}`, () => this.inner.delete(key), fail);
  }

  async close() {}

  /** The whole process stands still, as in a long collection of garbage, while the others go on. */
  stopFor(ms: number) {
    this.stoppedUntilMs = Math.max(this.stoppedUntilMs, this.network.scheduler.nowMs + ms);
    this.stalledUntilMs = Math.max(this.stalledUntilMs, this.stoppedUntilMs);
    this.trace(`stops for ${Math.ceil(ms)} ms`);
  }

  /** Lets the process take a step, once it runs. */
  wake(step: () => void) {
    const { scheduler } = this.network;
    if (scheduler.nowMs < this.stoppedUntilMs)
      scheduler.after(this.stoppedUntilMs - scheduler.nowMs, () => this.wake(step));
    else if (this.alive) step();
  }

  private async send<T>(what: string, request: () => Promise<T>, onSilence: () => T, weight = 1): Promise<T> {
    const { scheduler, random, faults, downUntilMs = -Infinity } = this.network;
    if (!this.alive) return new Promise(() => {});
    const fault =
      scheduler.nowMs < downUntilMs
        ? "throttle"
        : (["throttle", "lostReply", "lateArrival"] as const).find((kind) => this.strikes(kind, weight));
    this.trace(fault ? `${what}: ${fault}` : what);
    const slowMs = what.startsWith(`${faults.slow} `) ? random() ** 2 * MAX_SLOW_MS : 0;
    const outboundMs =
      this.latencyMs(Math.sqrt(weight)) + slowMs + (fault === "lateArrival" ? random() ** 4 * faults.stallMs : 0);
    const reply = new Promise<T>((resolve, reject) => {
      if (fault !== "throttle") scheduler.after(outboundMs, () => request().then(resolve, reject));
    });
    const result = fault ? undefined : await reply;
    await new Promise<void>((resolve) =>
      scheduler.after(this.latencyMs() + (fault === "lostReply" ? outboundMs : 0), () => this.wake(resolve)),
    );
    if (fault === "throttle") fail();
    return fault ? onSilence() : result!;
  }

  private latencyMs(weight = 1) {
    const { scheduler, random, faults } = this.network;
    if (!this.strikes("stall", weight)) return 1 + random() ** 3 * 60;
    const ms = random() * faults.stallMs;
    this.stalledUntilMs = Math.max(this.stalledUntilMs, scheduler.nowMs + ms);
    this.trace(`stall of ${Math.ceil(ms)} ms`);
    return ms;
  }

  private strikes(kind: Exclude<keyof Faults, "stallMs" | "slow">, weight = 1) {
    const { random, faults, counts } = this.network;
    if (random() >= (faults[kind] ?? 0) * weight) return false;
    counts[kind] = (counts[kind] ?? 0) + 1;
    return true;
  }
}

function fail(): never {
  throw new SeracError("unavailable", "the store did not answer");
}
