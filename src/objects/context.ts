import type { Deadline, TimeLimit } from "../base/deadline.js";
import { quote, SeracError } from "../base/errors.js";
import type { Runtime } from "../base/runtime.js";
import type { Records, Transaction } from "../storage/ledger/records.js";
import type { Store } from "../storage/store.js";
import type { Ledgers } from "./ledgers.js";
import type { Bucket } from "./records.js";
import { type ObjectSight, VisibleRecords } from "./sight.js";
import { isTableBucket } from "./table-buckets.js";
import { bucketOf } from "./versions.js";

export interface ObjectContext {
  readonly store: Store;
  readonly runtime: Runtime;
  readonly ledgers: Ledgers;
  /** These two are set for a restricted caller. */
  readonly sight?: ObjectSight;
  readonly timeLimit?: TimeLimit;
  /** A write that gives a key's chunks other tags or metadata to follow is answered once this has settled. */
  readonly afterRevision?: (bucket: string, key: string) => Promise<void>;
}

/** One run of a transaction on a bucket that exists. */
export interface Edit {
  readonly txn: Transaction;
  readonly bucket: Bucket;
  readonly nowMs: number;
  readonly runtime: Runtime;
  /** Set for a restricted caller. What its request names is looked up here; `txn` has every record. */
  readonly visible?: VisibleRecords;
  /** Takes each key whose chunks may have other tags or metadata than its object now has. */
  readonly revised?: string[];
}

function visibleIn(
  records: Records,
  name: string,
  sight: ObjectSight | undefined,
  deadline?: Deadline,
): VisibleRecords | undefined {
  if (sight && isTableBucket(name))
    throw new SeracError(
      "forbidden",
      `bucket ${quote(name)} holds a table's files, which a restricted caller cannot reach`,
    );
  return sight && new VisibleRecords(records, sight, name, deadline);
}

export async function readBucket<T>(
  { ledgers, sight, timeLimit }: ObjectContext,
  name: string,
  use: (records: Records, bucket: Bucket) => Promise<T>,
): Promise<T> {
  const ledger = await ledgers.open(name);
  const read = (deadline?: Deadline): Promise<T> =>
    ledger.read(async (records) =>
      use(visibleIn(records, name, sight, deadline) ?? records, await bucketOf(records, name)),
    );
  return timeLimit ? timeLimit.run(read) : read();
}

export async function editBucket<T>(
  { ledgers, runtime, sight, afterRevision }: ObjectContext,
  name: string,
  decide: (edit: Edit) => Promise<T>,
): Promise<T> {
  const ledger = await ledgers.open(name);
  let revised: string[] = [];
  const result = await ledger.transact(async (txn) => {
    const visible = visibleIn(txn, name, sight);
    revised = [];
    return decide({ txn, bucket: await bucketOf(txn, name), nowMs: runtime.clock.now(), runtime, visible, revised });
  });
  for (const key of revised) await afterRevision?.(name, key);
  return result;
}
