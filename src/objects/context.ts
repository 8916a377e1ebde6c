import type { Runtime } from "../base/runtime.js";
import type { Records, Transaction } from "../storage/ledger/records.js";
import type { Store } from "../storage/store.js";
import type { Ledgers } from "./ledgers.js";
import type { Bucket } from "./records.js";
import { bucketOf } from "./versions.js";

export interface ObjectContext {
  readonly store: Store;
  readonly runtime: Runtime;
  readonly ledgers: Ledgers;
}

/** One run of a transaction on a bucket that exists. */
export interface Edit {
  readonly txn: Transaction;
  readonly bucket: Bucket;
  readonly nowMs: number;
  readonly runtime: Runtime;
}

export async function readBucket<T>(
  { ledgers }: ObjectContext,
  name: string,
  use: (records: Records, bucket: Bucket) => Promise<T>,
): Promise<T> {
  const ledger = await ledgers.open(name);
  return ledger.read(async (records) => use(records, await bucketOf(records, name)));
}

export async function editBucket<T>(
  { ledgers, runtime }: ObjectContext,
  name: string,
  decide: (edit: Edit) => Promise<T>,
): Promise<T> {
  const ledger = await ledgers.open(name);
  return ledger.transact(async (txn) =>
    decide({ txn, bucket: await bucketOf(txn, name), nowMs: runtime.clock.now(), runtime }),
  );
}
