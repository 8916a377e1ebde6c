import { createHash } from "node:crypto";
import { LRUCache } from "lru-cache";
import { bisect } from "../../base/bisect.js";
import { MIB } from "../../base/bytes.js";
import { hasCode } from "../../base/errors.js";
import type { Embedder } from "../../models/embedder.js";
import type { Chunk } from "../documents/document.js";

export type Passage = Pick<Chunk, "text" | "tokens">;

interface Job {
  readonly passages: readonly Passage[];
  readonly vectors: Float32Array[];
  /** The places of the texts that no call has taken yet, longest first. */
  readonly waiting: number[];
  missing: number;
  /** Its texts shared a call that was refused, so it goes on alone to learn whether they were the cause. */
  isAlone: boolean;
  resolve(): void;
  reject(error: unknown): void;
}

/** One text of a call. */
interface Item {
  readonly job: Job;
  readonly place: number;
}

/** Every so many calls the oldest document goes first, so that a stream of small ones cannot starve a large one. */
const OLDEST_FIRST_EVERY = 4;
/** A batch is filled from texts whose lengths are within the first of these factors, and then the next. */
const SPREADS = [1.02, 1.1, 1.5, Infinity];
const SPARE_BYTES = 128 * MIB;

const digestOf = (text: string): string => createHash("sha256").update(text).digest("base64");

function sortWaiting({ passages, waiting }: Pick<Job, "passages" | "waiting">): void {
  waiting.sort((a, b) => passages[b]!.tokens - passages[a]!.tokens);
}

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

  async embed(passages: readonly Passage[], signal?: AbortSignal): Promise<Float32Array[]> {
    signal?.throwIfAborted();
    const vectors = new Array<Float32Array>(passages.length);
    const waiting: number[] = [];
    passages.forEach(({ text }, place) => {
      const spare = this.takeSpare(text);
      if (spare) vectors[place] = spare;
      else waiting.push(place);
    });
    if (waiting.length === 0) return vectors;
    sortWaiting({ passages, waiting });
    let job: Job;
    const abort = (): void => this.fail(job, signal!.reason);
    await new Promise<void>((resolve, reject) => {
      this.jobs.add((job = { passages, vectors, waiting, missing: waiting.length, isAlone: false, resolve, reject }));
      signal?.addEventListener("abort", abort);
      this.startCalls();
    }).finally(() => signal?.removeEventListener("abort", abort));
    return vectors;
  }

  private startCalls(): void {
    while (this.callsInFlight < this.embedder.parallelCalls) {
      const batch = this.takeBatch();
      if (batch.length === 0) return;
      this.callsInFlight++;
      void this.call(batch).finally(() => {
        this.callsInFlight--;
        this.startCalls();
      });
    }
  }

  /** The first job's shortest text, and then others of its length from any job, since padding costs what text does. */
  private takeBatch(): Item[] {
    const waiting = [...this.jobs].filter((job) => job.waiting.length > 0);
    if (waiting.length === 0) return [];
    if (++this.calls % OLDEST_FIRST_EVERY !== 0) waiting.sort((a, b) => a.waiting.length - b.waiting.length);
    const first = waiting[0]!;
    const jobs = first.isAlone ? [first] : waiting.filter(({ isAlone }) => !isAlone);
    const { tokens } = first.passages[first.waiting.at(-1)!]!;
    const batch: Item[] = [];
    for (const spread of SPREADS) {
      for (const job of jobs) {
        const room = this.embedder.batchTexts - batch.length;
        if (room === 0) return batch;
        const countLonger = (than: number): number =>
          bisect(job.waiting.length, (i) => job.passages[job.waiting[i]!]!.tokens > than);
        const end = countLonger(tokens / spread - 1);
        const start = Math.max(countLonger((tokens || 1) * spread), end - room);
        for (const place of job.waiting.splice(start, end - start)) batch.push({ job, place });
      }
    }
    return batch;
  }

  private async call(batch: readonly Item[]): Promise<void> {
    try {
      const { vectors } = await this.embedder.embed(
        batch.map(({ job, place }) => job.passages[place]!.text),
        "passage",
      );
      batch.forEach(({ job, place }, i) => {
        job.vectors[place] = vectors[i]!;
        if (!this.jobs.has(job)) this.keepSpare(job, [place]);
        else if (--job.missing === 0 && this.jobs.delete(job)) job.resolve();
      });
    } catch (error) {
      const jobs = new Set(batch.map(({ job }) => job));
      if (jobs.size === 1 || !hasCode(error, "invalid")) return jobs.forEach((job) => this.fail(job, error));
      for (const { job, place } of batch) job.waiting.push(place);
      for (const job of jobs) {
        job.isAlone = true;
        sortWaiting(job);
      }
    }
  }

  private fail(job: Job, error: unknown): void {
    if (this.jobs.delete(job)) this.keepSpare(job, job.passages.keys());
    job.reject(error);
  }

  private keepSpare({ passages, vectors }: Job, places: Iterable<number>): void {
    for (const place of places) if (vectors[place]) this.spare.set(digestOf(passages[place]!.text), vectors[place]);
  }

  private takeSpare(text: string): Float32Array | undefined {
    if (this.spare.size === 0) return undefined;
    const digest = digestOf(text);
    const vector = this.spare.get(digest);
    this.spare.delete(digest);
    return vector;
  }
}
