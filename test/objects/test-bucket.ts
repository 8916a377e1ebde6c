import { expect } from "vitest";
import { seededRandom } from "../../src/base/random.js";
import { bodiesPrefix } from "../../src/objects/layout.js";
import { ObjectStore } from "../../src/objects/object-store.js";
import type { PutRequest, ReadRequest } from "../../src/objects/requests.js";
import { countersOf } from "../../src/objects/versions.js";
import { listAll } from "../../src/storage/store.js";
import { SteppedClock } from "../engine/stepped-clock.js";
import { WatchedStore } from "../engine/watched-store.js";

export const bucket = "docs";
export const HOUR = 3_600_000;
export const DAY = 24 * HOUR;
const settings = { rootTrustMs: 30_000, logGraceMs: 300_000, retentionMs: HOUR };

export async function all<T>(items: AsyncIterable<T>): Promise<T[]> {
  const found: T[] = [];
  for await (const item of items) found.push(item);
  return found;
}

export const refused = (work: Promise<unknown>, kind: string) => expect(work).rejects.toMatchObject({ kind });

/** One bucket, and two nodes that share its store and its clock. */
export async function testBucket({ versioned = false, store = new WatchedStore() } = {}) {
  const clock = new SteppedClock();
  const node = (seed: number) => new ObjectStore({ store, runtime: { clock, random: seededRandom(seed) }, settings });
  const [objects, other] = [node(1), node(2)];
  await objects.buckets.create(bucket);
  if (versioned) await objects.buckets.setVersioning(bucket, "enabled");

  async function bytesOf(key: string, request: Partial<ReadRequest> = {}) {
    const { version, range } = await other.head({ bucket, key, ...request });
    return Buffer.concat(await all(other.readBody(bucket, version, range)));
  }
  return {
    store,
    clock,
    objects,
    other,
    bytesOf,
    textOf: async (key: string, request?: Partial<ReadRequest>) => (await bytesOf(key, request)).toString(),
    put: async (key: string, text = key, request: Partial<PutRequest> = {}) =>
      (await objects.put({ bucket, key, body: Buffer.from(text), ...request })).version,
    keys: async () => (await other.list({ bucket })).items.map(({ key }) => key),
    counters: async () => (await other.ledgerOf(bucket)).read(countersOf),
    storedBodies: async () => (await all(listAll(store, bodiesPrefix(bucket)))).map(({ key }) => key),
    /** Lets time pass, with upkeep whenever it is due. */
    async pass(ms: number) {
      const endMs = clock.now() + ms;
      for (let runs = 0, dueAtMs; (dueAtMs = objects.upkeepDueAtMs(bucket) ?? Infinity) <= endMs; runs++) {
        if (runs > 1000) throw new Error("upkeep does not come to rest");
        await clock.advance(Math.max(0, dueAtMs - clock.now()));
        await objects.upkeep(bucket);
      }
      await clock.advance(endMs - clock.now());
    },
  };
}
