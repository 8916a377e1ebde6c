// A purge is recorded by the transaction that deletes its objects, and stays until every later step is done.
import pLimit from "p-limit";
import { newId } from "../../base/ids.js";
import { chunkKeyPrefix } from "../../ingest/chunks/chunk-rows.js";
import type { Fence } from "../../ingest/chunks/chunk-writer.js";
import { readPolicy } from "../../objects/policy-record.js";
import { removeKey } from "../../objects/purge.js";
import { currentObject, latestVersion } from "../../objects/versions.js";
import { changeWork, readWork } from "../../objects/work-queue.js";
import { type Records, section } from "../../storage/ledger/records.js";
import type { BucketContext } from "./context.js";
import type { PurgeReply } from "./operations.js";
import { discardAbandoned } from "./rebuild.js";
import { atTarget, indexNameOf, removalOrderOf } from "./targets.js";

export interface Purge {
  readonly id: string;
  readonly keys: readonly string[];
  readonly atMs: number;
}

export const PURGES = section<Purge>("purge");
const PARALLEL_KEYS = 64;

/** A lock on any version of any of the keys refuses it all. */
export function beginPurge(
  { ledger, runtime }: BucketContext,
  keys: readonly string[],
): Promise<{ purge: Purge; notFound: string[] }> {
  return ledger.transact(async (transaction) => {
    const purge = { id: newId(runtime), keys, atMs: runtime.clock.now() };
    const notFound: string[] = [];
    for (const key of keys) if (!(await removeKey(transaction, key, purge.atMs))) notFound.push(key);
    transaction.put(PURGES, purge.id, purge);
    return { purge, notFound };
  });
}

export async function firstUnfinishedPurge(records: Records): Promise<Purge | undefined> {
  for await (const [, purge] of records.scan(PURGES)) return purge;
  return undefined;
}

export async function finishPurge(
  context: BucketContext,
  { id, keys, atMs }: Purge,
): Promise<PurgeReply["removedTags"]> {
  const { ledger, bucket, documents, access, objects } = context;
  const limit = pLimit(PARALLEL_KEYS);
  const names = keys.map((source) => ({ origin: bucket, source }));
  const prefixes = names.map(chunkKeyPrefix);
  // The record is read first: a successor that it does not name is then discarded, or has only later chunks.
  const [record, tickets] = await ledger.read((records) =>
    Promise.all([readPolicy(records), limit.map(keys, (key) => ticketOfAbsent(records, key))]),
  );
  await discardAbandoned(context);
  const targets = removalOrderOf(record);
  for (const [role, target] of targets)
    await limit.map(names, (name) =>
      atTarget(role, target, (address) =>
        documents.replace(address, name, [], sparingLaterWrites(context, name.source)),
      ),
    );
  // That was the work of those tickets, whose records would keep the keys' names.
  await ledger.transact(async (transaction) => {
    for (const [i, key] of keys.entries()) {
      if (tickets[i] !== undefined && (await readWork(transaction, key))?.ticket === tickets[i])
        await changeWork(transaction, key, () => undefined);
    }
  });

  const removedTags: PurgeReply["removedTags"][number][] = [];
  // The successor comes first, because it may take the index's name at any time.
  if (record.building)
    await access.erase({ ...indexNameOf(record.building), successor: record.building.uuid }, prefixes);
  for (const [role, target] of targets) {
    const tags = role === "building" ? [] : (await access.erase(indexNameOf(target), prefixes)).removedTags;
    removedTags.push(...tags.map((tag) => ({ vectorBucket: target.vectorBucket, index: target.index, tag })));
  }
  await limit.map(keys, (key) => objects.eraseBodies(bucket, key, atMs));
  // A key's name can say much, so the scrub must not find it even in this record.
  await ledger.transact((transaction) => transaction.put(PURGES, id, { id, keys: [], atMs }));
  await ledger.scrub();
  await ledger.transact((transaction) => transaction.delete(PURGES, id));
  return removedTags;
}

async function ticketOfAbsent(records: Records, key: string): Promise<string | undefined> {
  return (await latestVersion(records, key)) ? undefined : (await readWork(records, key))?.ticket;
}

/** Any node may repeat a purge at any time, so it must leave the chunks of an object that was written after it. */
function sparingLaterWrites({ ledger }: BucketContext, key: string): Fence {
  return {
    ledger,
    holds: async (records, stored) => !stored || stored.version !== (await currentObject(records, key))?.id,
  };
}
