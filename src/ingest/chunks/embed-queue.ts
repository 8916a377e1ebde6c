import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { MIB } from "../../base/bytes.js";
import { hasCode } from "../../base/errors.js";
import type { Embedder } from "../../models/embedder.js";

interface Job {
  readonly texts: readonly string[];
  readonly vectors: Float32Array[];
  /** The places of the texts that no call has taken yet, longest text first. */
  readonly waiting: number[];
  missing: number;
  /** Its texts shared a call that was refused, so it goes on alone to learn whether they were the cause. */
  isAlone: boolean;
  resolve(): void;
  reject(error: unknown): void;
}

interface Share {
  readonly job: Job;
  readonly places: readonly number[];
}

/** Every so many calls the oldest document goes first, so that a stream of small ones cannot starve a large one. */
const OLDEST_FIRST_EVERY = 4;
const SPARE_BYTES = 128 * MIB;

const digestOf = (text: string): string => createHash("sha256").update(text).digest("base64");

/** Feeds one model with the chunks of many documents: in full batches of like length, the nearly finished ones first. */
export class EmbedQueue {
  /** Oldest first. */
  private readonly jobs = new Set<Job>();
  /** The vectors of documents that failed or changed half way, by their texts' digests, for the next attempt. */
  private readonly spare = new LRUCache<string, Float32Array>({
    maxSize: SPARE_BYTES,
    sizeCalculation: (vector) => vector.byteLength,
  });
  private callsInFlight = 0;
  private calls = 0;

  constructor(private readonly embedder: Embedder) {}

  async embed(texts: readonly string[], signal?: AbortSignal): Promise<Float32Array[]> {
    signal?.throwIfAborted();
    const vectors = new Array<Float32Array>(texts.length);
    const waiting: number[] = [];
    texts.forEach((text, place) => {
      const spare = this.takeSpare(text);
      if (spare) vectors[place] = spare;
      else waiting.push(place);
    });
    if (waiting.length === 0) return vectors;
    waiting.sort((a, b) => texts[b]!.length - texts[a]!.length);
    let job: Job;
    const abort = (): void => this.fail(job, signal!.reason);
    await new Promise<void>((resolve, reject) => {
      this.jobs.add((job = { texts, vectors, waiting, missing: waiting.length, isAlone: false, resolve, reject }));
      signal?.addEventListener("abort", abort);
      this.startCalls();
    }).finally(() => signal?.removeEventListener("abort", abort));
    return vectors;
  }

  private startCalls(): void {
    while (this.callsInFlight < this.embedder.parallelCalls) {
      const shares = this.takeBatch();
      if (shares.length === 0) return;
      this.callsInFlight++;
      void this.call(shares).finally(() => {
        this.callsInFlight--;
        this.startCalls();
      });
    }
  }

  private takeBatch(): Share[] {
    const jobs = [...this.jobs].filter(({ waiting }) => waiting.length > 0);
    if (jobs.length === 0) return [];
    if (++this.calls % OLDEST_FIRST_EVERY !== 0) jobs.sort((a, b) => a.waiting.length - b.waiting.length);
    const shares: Share[] = [];
    let room = this.embedder.batchTexts;
    for (const job of jobs[0]!.isAlone ? [jobs[0]!] : jobs.filter(({ isAlone }) => !isAlone)) {
      const places = job.waiting.splice(-room);
      shares.push({ job, places });
      if ((room -= places.length) === 0) break;
    }
    return shares;
  }

  private async call(shares: readonly Share[]): Promise<void> {
    const texts = shares.flatMap(({ job, places }) => places.map((place) => job.texts[place]!));
    try {
      const { vectors } = await this.embedder.embed(texts, "passage");
      let taken = 0;
      for (const { job, places } of shares) {
        for (const place of places) job.vectors[place] = vectors[taken++]!;
        if (!this.jobs.has(job)) this.keepSpare(job, places);
        else if ((job.missing -= places.length) === 0 && this.jobs.delete(job)) job.resolve();
      }
    } catch (error) {
      for (const { job, places } of shares) {
        if (shares.length > 1 && hasCode(error, "invalid")) {
          job.isAlone = true;
          job.waiting.push(...places);
        } else {
          this.fail(job, error);
        }
      }
    }
  }

  private fail(job: Job, error: unknown): void {
    if (this.jobs.delete(job)) this.keepSpare(job, job.texts.keys());
    job.reject(error);
  }

  private keepSpare({ texts, vectors }: Job, places: Iterable<number>): void {
    for (const place of places) if (vectors[place]) this.spare.set(digestOf(texts[place]!), vectors[place]);
  }

  private takeSpare(text: string): Float32Array | undefined {
    if (this.spare.size === 0) return undefined;
    const digest = digestOf(text);
    const vector = this.spare.get(digest);
    this.spare.delete(digest);
    return vector;
  }
}
