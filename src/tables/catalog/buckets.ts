import { quote } from "../../base/errors.js";
import type { Records, Transaction } from "../../storage/ledger/records.js";
import { checkBucketName, checkSize } from "./check-names.js";
import { CatalogError } from "./errors.js";
import { BUCKETS, NAMESPACES, withinBucket } from "./layout.js";
import { firstOf } from "./pages.js";
import type { BucketRecord } from "./records.js";

export async function getBucket(records: Records, name: string): Promise<BucketRecord> {
  const bucket = await records.get(BUCKETS, name);
  if (!bucket) throw new CatalogError("no_bucket", `table bucket ${quote(name)} does not exist`);
  return bucket;
}

export function putBucket(txn: Transaction, bucket: BucketRecord): BucketRecord {
  checkSize("a bucket's policy and tags", bucket.attributes);
  txn.put(BUCKETS, bucket.name, bucket);
  return bucket;
}

export async function insertBucket(txn: Transaction, bucket: BucketRecord): Promise<BucketRecord> {
  checkBucketName(bucket.name);
  if (await txn.get(BUCKETS, bucket.name)) {
    throw new CatalogError("exists", `table bucket ${quote(bucket.name)} already exists`);
  }
  return putBucket(txn, bucket);
}

export async function deleteBucket(txn: Transaction, name: string): Promise<void> {
  await getBucket(txn, name);
  if (await firstOf(txn, NAMESPACES, withinBucket(name))) {
    throw new CatalogError("not_empty", `table bucket ${quote(name)} is not empty; drop its namespaces first`);
  }
  txn.delete(BUCKETS, name);
}
