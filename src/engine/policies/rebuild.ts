// A change of model or chunking fills a successor of the index. Its steps are recorded in the bucket's ledger, and any
// node may take the next: building -> switching (no way back) -> the seal promotes the successor -> serving.
import { isDeepStrictEqual } from "node:util";
import { unless } from "../../base/errors.js";
import { type PolicyRecord, readPolicy, type Target, writePolicy } from "../../objects/policy-record.js";
import { readQueue } from "../../objects/work-queue.js";
import type { Records } from "../../storage/ledger/records.js";
import { modelDefinition } from "../embedding.js";
import type { BucketContext } from "./context.js";
import { checkOwnRowsOnly, refuseForeignRows } from "./foreign-rows.js";
import { setPolicy } from "./set-policy.js";
import { indexNameOf } from "./targets.js";

/** Whether every object that the bucket held is in the successor, or will never be. */
export async function isReadyToSwitch(records: Records): Promise<boolean> {
  const [{ building }, queue] = await Promise.all([readPolicy(records), readQueue(records)]);
  return building !== undefined && !queue!.backfill && queue!.counts.owed === 0;
}

/** Makes the indexes agree with the bucket's record, or the record with them if they have moved on. */
export async function repair(context: BucketContext): Promise<void> {
  const { ledger, documents, access } = context;
  await discardAbandoned(context);
  const record = await ledger.read(readPolicy);
  const { policy, serving, building } = record;
  if (!policy || !serving) return;
  const name = indexNameOf(serving);
  // Opening the index finishes a drop or a switch that has got as far as its seal.
  await access.use(name, (index) => index.follower.sync()).catch(unless("not_found"));
  const uuid = (await documents.findIndex(name))?.uuid;
  if (uuid === serving.uuid) return building && addSuccessor(context, building);
  if (building && uuid === building.uuid) return recordSwitch(context, building);
  await setPolicy(context, policy, record);
}

export async function switchToSuccessor(context: BucketContext): Promise<void> {
  const { ledger, access, bucket } = context;
  await repair(context);
  const { building, isSwitching } = await ledger.read(readPolicy);
  if (!building) return;
  const name = indexNameOf(building);
  // While the record can still be changed, so that foreign rows do not leave it stuck.
  if (!isSwitching) await checkOwnRowsOnly(context, name);
  const isCommitted = await ledger.transact(async (transaction) => {
    const record = await readPolicy(transaction);
    if (record.building?.uuid !== building.uuid) return false;
    if (!record.isSwitching && !(await isReadyToSwitch(transaction))) return false;
    writePolicy(transaction, { ...record, isSwitching: true });
    return true;
  });
  if (!isCommitted) return;
  await access.promote(name, building.uuid, (view) => refuseForeignRows(view, bucket, name));
  await repair(context);
}

export async function discardAbandoned({ ledger, access }: BucketContext): Promise<void> {
  for (const target of (await ledger.read(readPolicy)).abandoned) {
    await access.discardSuccessor(indexNameOf(target), target.uuid);
    await change(ledger, (record) => ({
      ...record,
      abandoned: record.abandoned.filter(({ uuid }) => uuid !== target.uuid),
    }));
  }
}

function addSuccessor({ access, ledger, models }: BucketContext, building: Target): Promise<void> {
  return access.indexes.addSuccessor(indexNameOf(building), building.uuid, async ({ definition }) => {
    if ((await ledger.read(readPolicy)).building?.uuid !== building.uuid) return undefined;
    return { ...definition, ...modelDefinition(models.embedder(building.model)) };
  });
}

function recordSwitch({ ledger }: BucketContext, promoted: Target): Promise<void> {
  return change(ledger, (record) => {
    const { policy, building, abandoned, former } = record;
    return building?.uuid === promoted.uuid ? { policy, serving: building, abandoned, former } : record;
  });
}

function change(ledger: BucketContext["ledger"], next: (record: PolicyRecord) => PolicyRecord): Promise<void> {
  return ledger.transact(async (transaction) => {
    const record = await readPolicy(transaction);
    const changed = next(record);
    if (!isDeepStrictEqual(changed, record)) writePolicy(transaction, changed);
  });
}
