import { quote, SeracError } from "../base/errors.js";
import type { Runtime } from "../base/runtime.js";
import type { Records, Transaction } from "../storage/ledger/records.js";
import type { Store } from "../storage/store.js";
import type { Ledgers } from "./ledgers.js";
import type { Bucket, ObjectVersion } from "./records.js";
import { type ObjectSight, VisibleRecords } from "./sight.js";
import { isTableBucket } from "./table-buckets.js";
import { bucketOf } from "./versions.js";

export interface ObjectContext {
  readonly store: Store;
  readonly runtime: Runtime;
  readonly ledgers: Ledgers;
  /** Set for a restricted caller. */
  readonly sight?: ObjectSight;
  /** A write that gives a key's chunks other tags or metadata to follow is answered once this has settled. */
  readonly afterRevision?: (bucket: string, current: ObjectVersion) => Promise<void>;
}

/** One run of a transaction on a bucket that exists. */
export interface Edit {
  readonly txn: Transaction;
  readonly bucket: Bucket;
  readonly nowMs: number;
  readonly runtime: Runtime;
  /** Set for a restricted caller. What its request names is looked up here; `txn` has every record. */
  readonly visible?: VisibleRecords;
  /** Takes the current object, if an earlier state of its key may have chunks. */
  readonly revised?: ObjectVersion[];
}

function visibleIn(records: Records, name: string, sight: ObjectSight | undefined): VisibleRecords | undefined {
  if (sight && isTableBucket(name))
    throw new SeracError(
      "forbidden",
      `bucket ${quote(name)} holds a table's files, which a restricted caller cannot reach`,
    );
  return sight && new VisibleRecords(records, sight, name);
}

export async function readBucket<T>(
  { ledgers, sight }: ObjectContext,
  name: string,
  use: (records: Records, bucket: Bucket) => Promise<T>,
): Promise<T> {
  const ledger = await ledgers.open(name);
  return ledger.read(async (records) => use(visibleIn(records, name, sight) ?? records, await bucketOf(records, name)));
}

export async function editBucket<T>(
  { ledgers, runtime, sight, afterRevision }: ObjectContext,
  name: string,
  decide: (edit: Edit) => Promise<T>,
): Promise<T> {
  const ledger = await ledgers.open(name);
  let revised: ObjectVersion[] = [];
  const result = await ledger.transact(async (txn) => {
    const visible = visibleIn(txn, name, sight);
    revised = [];
    return decide({ txn, bucket: await bucketOf(txn, name), nowMs: runtime.clock.now(), runtime, visible, revised });
  });
  for (const current of revised) await afterRevision?.(name, current);
  return result;
}
