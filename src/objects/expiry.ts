import type { Records, Section } from "../storage/ledger/records.js";
import type { Edit } from "./context.js";
import { deleteObject, displacedVersion, removeVersion } from "./edit-versions.js";
import { abortTimeOf, expiryOf, markerExpiryMs, midnightAfter, rulesFor } from "./lifecycle.js";
import { lockedUntilMs } from "./locks.js";
import { groupOf, historyKey } from "./record-keys.js";
import { CURRENT, HISTORY, type ObjectVersion, UPLOADS, type Version } from "./records.js";
import { dueTimeOf, passOf, requestPass, setPass } from "./schedule.js";
import { endUpload } from "./upload-records.js";

export type ExpiryChore = "uploads" | "current" | "history";

/** A batch is one transaction, which the bucket's writers on this node wait for. */
const RECORDS_PER_BATCH = 250;
const BODIES_PER_BATCH = 1000;

interface Expiry<Value> {
  readonly section: Section<Value>;
  /** Infinity if only a change to the bucket can let it expire. */
  timeOf(value: Value): number | Promise<number>;
  /** Returns about how many bodies that released. */
  expire(value: Value): Promise<number>;
}

/** One batch of the chore's pass, if that is due. */
export function expireBatch(edit: Edit, chore: ExpiryChore): Promise<void> {
  const { txn, bucket, nowMs } = edit;
  switch (chore) {
    case "uploads":
      return advance(edit, chore, {
        section: UPLOADS,
        timeOf: (upload) => abortTimeOf(bucket, upload),
        expire: (upload) => endUpload(txn, upload, nowMs),
      });
    case "current":
      return advance(edit, chore, {
        section: CURRENT,
        timeOf: (object) => currentExpiryMs(edit, object),
        expire: (object) => deleteObject(edit, { key: object.key }).then(() => object.bodies.length),
      });
    case "history":
      return advance(edit, chore, {
        section: HISTORY,
        timeOf: (version) => historyExpiryMs(edit, version),
        expire: (version) =>
          removeVersion(edit, version).then(() => (version.deleteMarker ? 0 : version.bodies.length)),
      });
  }
}

async function advance<Value>({ txn, nowMs }: Edit, chore: ExpiryChore, expiry: Expiry<Value>): Promise<void> {
  const pass = await passOf(txn, chore);
  if (dueTimeOf(pass) > nowMs) return;
  if (pass.after === undefined) await setPass(txn, chore, {});
  let after: string | undefined;
  let [records, bodies] = [0, 0];
  for await (const [key, value] of txn.scan(expiry.section, { after: pass.after })) {
    const atMs = await expiry.timeOf(value);
    if (atMs <= nowMs) bodies += await expiry.expire(value);
    else await requestPass(txn, chore, chore === "uploads" ? atMs : midnightAfter(atMs - 1));
    if (++records < RECORDS_PER_BATCH && bodies < BODIES_PER_BATCH) continue;
    after = key;
    break;
  }
  await setPass(txn, chore, { ...(await passOf(txn, chore)), after });
}

async function currentExpiryMs({ txn, bucket }: Edit, object: ObjectVersion): Promise<number> {
  const expiry = expiryOf(bucket, object);
  if (!expiry) return Infinity;
  // With versioning suspended, the delete marker would destroy an older null version.
  const displaced = (await displacedVersion(txn, bucket, object.key)) ?? object;
  return Math.max(expiry.atMs, lockedUntilMs(object), lockedUntilMs(displaced));
}

async function historyExpiryMs({ txn, bucket, nowMs }: Edit, version: Version): Promise<number> {
  const { noncurrentAtMs } = version;
  if (noncurrentAtMs === undefined) {
    const atMs = version.deleteMarker ? markerExpiryMs(bucket, version) : Infinity;
    return atMs < Infinity && (await isOldest(txn, version)) ? atMs : Infinity;
  }
  let firstMs = Infinity;
  for (const { noncurrentExpiration } of rulesFor(bucket, version)) {
    if (!noncurrentExpiration) continue;
    const { days, newerVersions = 0 } = noncurrentExpiration;
    const atMs = days === undefined ? noncurrentAtMs : midnightAfter(noncurrentAtMs, days);
    if (atMs > nowMs || (await hasNewerNoncurrent(txn, version, newerVersions))) firstMs = Math.min(firstMs, atMs);
  }
  return Math.max(firstMs, lockedUntilMs(version));
}

async function isOldest(records: Records, { key, id }: Version): Promise<boolean> {
  const older = records.scan(HISTORY, { prefix: groupOf(key), after: historyKey(key, id) });
  const { done = false } = await older.next();
  await older.return(undefined);
  return done;
}

async function hasNewerNoncurrent(records: Records, { key, id }: Version, count: number): Promise<boolean> {
  if (count === 0) return true;
  for await (const [, version] of records.scan(HISTORY, { prefix: groupOf(key) })) {
    if (version.id === id) break;
    if (version.noncurrentAtMs !== undefined && --count === 0) return true;
  }
  return false;
}
