import { invariant, quote } from "../base/errors.js";
import { newId } from "../base/ids.js";
import { bucketNameProblem, checkTags } from "./check-input.js";
import { type ObjectContext, editBucket, readBucket } from "./context.js";
import { ObjectError } from "./errors.js";
import { checkLifecycle, requestExpiry } from "./lifecycle.js";
import { MAX_BUCKET_TAGS } from "./limits.js";
import { checkLockConfiguration } from "./locks.js";
import {
  BUCKET,
  type Bucket,
  type LifecycleRule,
  type LockConfiguration,
  ONLY,
  type Pairs,
  UPLOADS,
} from "./records.js";
import { requestPass } from "./schedule.js";
import { isTableBucket, tableBucketOf } from "./table-buckets.js";
import { endUpload } from "./upload-records.js";
import { countersOf } from "./versions.js";
import { endPolicy } from "./work-queue.js";

const PARALLEL_READS = 16;

/** A bucket exists while the ledger of its name has a bucket record. */
export class Buckets {
  constructor(private readonly context: ObjectContext) {}

  /** As in S3, Object Lock turns versioning on. */
  async create(name: string, { objectLock = false }: { objectLock?: boolean } = {}): Promise<Bucket> {
    const problem = bucketNameProblem(name);
    if (problem) throw new ObjectError("InvalidBucketName", `${quote(name)} is no bucket name: ${problem}`);
    return this.make(name, objectLock);
  }

  /** The hidden bucket for a table's files. */
  createForTable(tableId: string): Promise<Bucket> {
    const name = tableBucketOf(tableId);
    invariant(isTableBucket(name), "a table's id is a UUID");
    return this.make(name, false);
  }

  private async make(name: string, objectLock: boolean): Promise<Bucket> {
    const { ledgers, runtime } = this.context;
    const bucket: Bucket = {
      name,
      id: newId(runtime),
      createdAtMs: runtime.clock.now(),
      versioning: objectLock ? "enabled" : "unversioned",
      tags: [],
      lock: objectLock ? {} : undefined,
      lifecycle: [],
    };
    await ledgers.borrow(name, (ledger) =>
      ledger.transact(async (txn) => {
        if (await txn.get(BUCKET, ONLY)) {
          throw new ObjectError("BucketAlreadyOwnedByYou", `bucket ${quote(name)} exists already`);
        }
        txn.put(BUCKET, ONLY, bucket);
      }),
    );
    return bucket;
  }

  get(name: string): Promise<Bucket> {
    return readBucket(this.context, name, async (_, bucket) => bucket);
  }

  /** In the order of their names. */
  async list(options: { prefix?: string; after?: string; limit?: number } = {}): Promise<Bucket[]> {
    const { prefix, after = "", limit = Infinity } = options;
    const { ledgers } = this.context;
    const names = (await ledgers.names("users", prefix)).filter((name) => name > after);
    const find = (name: string) =>
      ledgers.borrow(name, (ledger) => ledger.read((records) => records.get(BUCKET, ONLY)));
    const buckets: Bucket[] = [];
    while (names.length > 0 && buckets.length < limit) {
      const found = await Promise.all(names.splice(0, Math.min(PARALLEL_READS, limit - buckets.length)).map(find));
      buckets.push(...found.filter((bucket) => bucket !== undefined));
    }
    return buckets;
  }

  /** Ends its open uploads. */
  delete(name: string): Promise<void> {
    return editBucket(this.context, name, async ({ txn, nowMs }) => {
      await endPolicy(txn);
      const { objects, noncurrentVersions, deleteMarkers } = await countersOf(txn);
      if (objects + noncurrentVersions + deleteMarkers > 0) {
        const held = `objects: ${objects}, older versions: ${noncurrentVersions}, delete markers: ${deleteMarkers}`;
        throw new ObjectError("BucketNotEmpty", `bucket ${quote(name)} is not empty (${held}); delete those first`);
      }
      for await (const [, upload] of txn.scan(UPLOADS)) await endUpload(txn, upload, nowMs);
      txn.delete(BUCKET, ONLY);
    });
  }

  setVersioning(name: string, versioning: "enabled" | "suspended"): Promise<void> {
    return editBucket(this.context, name, async (edit) => {
      if (edit.bucket.lock && versioning === "suspended") {
        throw new ObjectError(
          "InvalidBucketState",
          `bucket ${quote(name)} has Object Lock, so versioning must stay on`,
        );
      }
      const bucket = { ...edit.bucket, versioning };
      edit.txn.put(BUCKET, ONLY, bucket);
      await requestExpiry({ ...edit, bucket });
    });
  }

  /** An empty list removes them. */
  async setTags(name: string, tags: Pairs): Promise<void> {
    checkTags(tags, MAX_BUCKET_TAGS);
    await editBucket(this.context, name, async ({ txn, bucket }) => txn.put(BUCKET, ONLY, { ...bucket, tags }));
  }

  /** The text has been checked. */
  setPolicy(name: string, policy: string | undefined): Promise<void> {
    return editBucket(this.context, name, async ({ txn, bucket }) => txn.put(BUCKET, ONLY, { ...bucket, policy }));
  }

  async setLock(name: string, lock: LockConfiguration): Promise<void> {
    checkLockConfiguration(lock);
    await editBucket(this.context, name, async ({ txn, bucket }) => {
      // Default retention would otherwise refuse every overwrite, for good.
      if (bucket.versioning !== "enabled")
        throw new ObjectError("InvalidBucketState", `enable versioning on bucket ${quote(name)} before Object Lock`);
      txn.put(BUCKET, ONLY, { ...bucket, lock });
    });
  }

  /** An empty list removes them. */
  async setLifecycle(name: string, lifecycle: readonly LifecycleRule[]): Promise<void> {
    checkLifecycle(lifecycle);
    await editBucket(this.context, name, async (edit) => {
      const bucket = { ...edit.bucket, lifecycle };
      edit.txn.put(BUCKET, ONLY, bucket);
      await requestExpiry({ ...edit, bucket }, edit.nowMs);
      await requestPass(edit.txn, "uploads", edit.nowMs);
    });
  }
}
