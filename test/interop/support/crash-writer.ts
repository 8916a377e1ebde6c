import type { S3Vectors } from "@aws-sdk/client-s3vectors";
import { type Random, sampleBelow, seededRandom } from "../../../src/base/random.js";

export const INDEX = { vectorBucketName: "crash", indexName: "rows" };
export const DIMENSION = 16;
const BATCH_ROWS = 20;

export interface Written {
  readonly data: { float32: number[] };
  readonly metadata: { writer: string; batch: number; tags: string[] };
}

/** By key. Undefined is a delete. */
export type Batch = Map<string, Written | undefined>;

/** Sends one batch at a time, on keys that no other writer has, so that what the index must hold is known exactly. */
export class CrashWriter {
  readonly rows = new Map<string, Written>();
  readonly deletedKeys = new Set<string>();
  acknowledgedBatches = 0;
  /** Sent, and not answered. */
  pending: Batch | undefined;
  private readonly name: string;
  private readonly random: Random;
  private batchCount = 0;
  private keyCount = 0;

  constructor(id: number) {
    this.name = `writer-${id}`;
    this.random = seededRandom(id);
  }

  async putNew(client: S3Vectors, count: number) {
    await this.send(client, this.puts(this.newKeys(count)));
  }

  /** In turn: new keys; upserts, with a few deleted keys put back; deletes. */
  async writeNext(client: S3Vectors) {
    const turn = this.acknowledgedBatches % 3;
    if (turn === 0) return this.putNew(client, BATCH_ROWS);
    const keys = this.sample([...this.rows.keys()], BATCH_ROWS);
    if (turn === 1) return this.send(client, this.puts([...keys, ...this.sample([...this.deletedKeys], 3)]));
    return this.send(client, new Map(keys.map((key) => [key, undefined])));
  }

  /** Records whether the pending batch took effect. */
  settle(isApplied: boolean) {
    for (const [key, row] of isApplied ? this.pending! : []) {
      if (row) {
        this.rows.set(key, row);
        this.deletedKeys.delete(key);
      } else {
        this.rows.delete(key);
        this.deletedKeys.add(key);
      }
    }
    this.pending = undefined;
  }

  private async send(client: S3Vectors, batch: Batch) {
    this.pending = batch;
    const vectors = [...batch].flatMap(([key, row]) => (row ? { key, ...row } : []));
    if (vectors.length > 0) await client.putVectors({ ...INDEX, vectors });
    else await client.deleteVectors({ ...INDEX, keys: [...batch.keys()] });
    this.settle(true);
    this.acknowledgedBatches++;
  }

  /** Every version of a row differs from every other, in its vector and in its metadata. */
  private puts(keys: string[]): Batch {
    const batch = this.batchCount++;
    // Multiples of 1/64 are the same as float32 and as short decimals.
    const value = () => Math.floor(this.random() * 4096) / 64;
    return new Map(
      keys.map((key) => [
        key,
        {
          data: { float32: Array.from({ length: DIMENSION }, value) },
          metadata: { writer: this.name, batch, tags: [key, `batch ${batch}`] },
        },
      ]),
    );
  }

  private newKeys(count: number) {
    return Array.from({ length: count }, () => `${this.name}/${this.keyCount++}`);
  }

  private sample(keys: string[], count: number) {
    return Array.from(sampleBelow(this.random, keys.length, count), (i) => keys[i]);
  }
}
