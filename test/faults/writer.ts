import { expect } from "vitest";
import { type Random, sampleBelow, seededRandom } from "../../src/base/random.js";
import type { Serac } from "../../src/client/index.js";
import type { Subject, Versions } from "./subjects.js";

interface Batch {
  readonly keys: string[];
  /** Undefined is a delete. */
  readonly version: number | undefined;
}

/** Sends one batch at a time, on keys that no other writer has, so that what the store must hold is known exactly. */
export class Writer {
  readonly expected: Versions = new Map();
  readonly counts = { acknowledged: 0, refused: 0, unknownApplied: 0, unknownNotApplied: 0, reads: 0 };
  /** Those whose outcome is not known. Only the first changes keys that exist. */
  private doubtful: Batch[] = [];
  private readonly deleted = new Set<string>();
  private lastKeys: string[] = [];
  private readonly random: Random;
  private version = 0;
  private keyCount = 0;

  constructor(
    readonly subject: Subject,
    private readonly id: number,
    seed: number,
  ) {
    this.random = seededRandom(seed * 1000 + id);
  }

  putNew(serac: Serac, count = this.subject.batchKeys) {
    const keys = Array.from({ length: count }, () => `w${this.id}-${this.keyCount++}`);
    return this.send(serac, { keys, version: ++this.version });
  }

  /** New keys, keys written again (deleted ones among them), or a delete. */
  async writeNext(serac: Serac) {
    await this.settle(serac);
    const { batchKeys, upserts } = this.subject;
    const choice = this.random();
    if (choice < 0.4 || this.expected.size < 2 * batchKeys) return this.putNew(serac);
    if (choice < 0.7) return this.send(serac, { keys: this.sample([...this.expected.keys()]), version: undefined });
    const keys = this.sample([...(upserts ? this.expected.keys() : []), ...this.deleted]);
    return keys.length > 0 ? this.send(serac, { keys, version: ++this.version }) : this.putNew(serac);
  }

  /** The keys of the last batch must be as it left them, or as they were if it was refused. */
  async checkLast(serac: Serac) {
    if (this.doubtful.length > 0 || this.lastKeys.length === 0) return;
    const found = await this.subject.read(serac, this.lastKeys);
    expect(
      this.lastKeys.map((key) => found.get(key)),
      `a read of ${this.subject.name} ${this.lastKeys}`,
    ).toEqual(this.lastKeys.map((key) => this.expected.get(key)));
    this.counts.reads++;
  }

  /** Finds out what became of the unanswered batches. One may still be on its way, until a later write has its slot. */
  async settle(serac: Serac) {
    if (this.doubtful.length === 0) return;
    await this.putNew(serac, 1);
    while (this.doubtful.length > 0) {
      const batch = this.doubtful[0];
      const found = await this.subject.read(serac, batch.keys);
      const isApplied = batch.keys.every((key) => found.get(key) === batch.version);
      const isAbsent = batch.keys.every((key) => found.get(key) === this.expected.get(key));
      expect(
        isApplied || isAbsent,
        `the unanswered batch of ${this.subject.name} ${batch.keys} is whole or absent`,
      ).toBe(true);
      if (isApplied) this.record(batch);
      this.counts[isApplied ? "unknownApplied" : "unknownNotApplied"]++;
      this.doubtful.shift();
    }
  }

  private async send(serac: Serac, batch: Batch) {
    const { keys, version } = batch;
    this.lastKeys = keys;
    try {
      await (version === undefined ? this.subject.remove(serac, keys) : this.subject.put(serac, keys, version));
    } catch (error) {
      // Any other code promises that nothing changed, and the writer holds the server to that.
      if (error.code === "unknown_outcome") this.doubtful.push(batch);
      else this.counts.refused++;
      throw error;
    }
    this.record(batch);
    this.counts.acknowledged++;
  }

  private record({ keys, version }: Batch) {
    for (const key of keys) {
      if (version === undefined) {
        this.expected.delete(key);
        this.deleted.add(key);
      } else {
        this.expected.set(key, version);
        this.deleted.delete(key);
      }
    }
  }

  private sample(keys: string[]) {
    return Array.from(sampleBelow(this.random, keys.length, this.subject.batchKeys), (i) => keys[i]);
  }
}
