import type { Transaction } from "../storage/ledger/records.js";
import { checkObjectKey } from "./check-input.js";
import { CLAIMS, markGarbage, sweepTimeOf } from "./claims.js";
import { type StoredBody, deleteBodies, listBodies } from "./cleanup.js";
import type { ObjectContext } from "./context.js";
import { destroyVersion } from "./edit-versions.js";
import { bodyStem } from "./layout.js";
import { checkDestroyable } from "./locks.js";
import { groupOf } from "./record-keys.js";
import { UPLOADS, type Version } from "./records.js";
import type { ObjectName } from "./requests.js";
import { passOf, setPass } from "./schedule.js";
import { endUpload } from "./upload-records.js";
import { versionsOf } from "./versions.js";
import { enqueue } from "./work-queue.js";

/** Removes every version, delete marker and upload of a key, or nothing if a version is locked. True if it had any version. */
export async function removeKey(txn: Transaction, key: string, nowMs: number): Promise<boolean> {
  checkObjectKey(key);
  const versions: Version[] = [];
  for await (const version of versionsOf(txn, key)) {
    checkDestroyable(version, nowMs);
    versions.push(version);
  }
  for (const version of versions) await destroyVersion(txn, version, nowMs);
  for await (const [, upload] of txn.scan(UPLOADS, { prefix: groupOf(key) })) await endUpload(txn, upload, nowMs);
  for (const chore of ["uploads", "current", "history"] as const) {
    // A pass that has stopped at this key would keep its name.
    const { after } = await passOf(txn, chore);
    if (after === key || after?.startsWith(groupOf(key))) await setPass(txn, chore, { atMs: nowMs });
  }
  await enqueue(txn, key, { exists: false });
  return versions.length > 0;
}

/** Deletes the key's garbage, and its unclaimed bodies that were begun by `beforeMs`. */
export async function eraseBodies(
  context: ObjectContext,
  { bucket, key }: ObjectName,
  beforeMs: number,
): Promise<void> {
  const ledger = await context.ledgers.open(bucket);
  let after: string | undefined;
  do {
    const { bodies, next } = await listBodies(context.store, bucket, { stem: bodyStem(key), after });
    const doomed = await ledger.transact((txn) => condemn(txn, bodies, beforeMs));
    await deleteBodies(context.store, bucket, doomed);
    after = next;
  } while (after !== undefined);
}

async function condemn(txn: Transaction, bodies: readonly StoredBody[], beforeMs: number): Promise<StoredBody[]> {
  const doomed: StoredBody[] = [];
  for (const body of bodies) {
    const claim = await txn.get(CLAIMS, body.name);
    if (claim === "needed" || (!claim && body.begunAtMs > beforeMs)) continue;
    // Its writer may be about to commit it. The mark refuses that, and stays until the cutoff can.
    if (!claim) await markGarbage(txn, { name: body.name, sinceMs: sweepTimeOf(body.begunAtMs) });
    doomed.push(body);
  }
  return doomed;
}
