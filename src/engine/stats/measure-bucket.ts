import { bodiesPrefix, ledgerPrefix } from "../../objects/layout.js";
import type { ObjectStore } from "../../objects/object-store.js";
import { BUCKET, type Counters, ONLY } from "../../objects/records.js";
import { countersOf } from "../../objects/versions.js";
import { listAll, type Store } from "../../storage/store.js";
import type { BucketStats } from "./operations.js";

export type MeasuredBucket = Omit<BucketStats, "storedBytes" | "monthlyCost">;

export const bucketPrefixes = (bucket: string): string[] => [bodiesPrefix(bucket), ledgerPrefix(bucket)];

/** Undefined if no bucket has the name at present. */
export async function readCounters(objects: ObjectStore, bucket: string): Promise<Counters | undefined> {
  const ledger = await objects.ledgerOf(bucket);
  return ledger.read(async (records) => ((await records.get(BUCKET, ONLY)) ? countersOf(records) : undefined));
}

/** The counters are read before the listing: a body is stored before they count it, and stays for a while after. */
export async function measureBucket(
  store: Store,
  bucket: string,
  counters: Counters | "deleted" | "unreadable",
): Promise<MeasuredBucket> {
  let listed = 0;
  for (const prefix of bucketPrefixes(bucket)) for await (const { size } of listAll(store, prefix)) listed += size;
  if (typeof counters === "string") {
    const parts = { current: 0, noncurrent: 0, other: listed };
    return { bucket, state: counters, objects: 0, noncurrentVersions: 0, parts };
  }
  const { objects, noncurrentVersions, bytes, noncurrentBytes } = counters;
  // A purge in between takes bodies away at once.
  const current = Math.min(bytes, listed);
  const noncurrent = Math.min(noncurrentBytes, listed - current);
  const parts = { current, noncurrent, other: listed - current - noncurrent };
  return { bucket, state: "live", objects, noncurrentVersions, parts };
}
