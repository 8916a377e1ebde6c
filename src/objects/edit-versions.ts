// Every change to the versions of a key. A function here that refuses does so before it has changed anything.

import { isDeepStrictEqual } from "node:util";
import { systemClock } from "../base/clock.js";
import { creationTimeOf, newId } from "../base/ids.js";
import type { Records, Transaction } from "../storage/ledger/records.js";
import { releaseBodies } from "./claims.js";
import { checkDeleteConditions, checkWriteConditions } from "./conditions.js";
import type { Edit } from "./context.js";
import { requestExpiry } from "./lifecycle.js";
import { checkDestroyable, defaultRetentionOf } from "./locks.js";
import { historyKey } from "./record-keys.js";
import {
  type Bucket,
  COUNTERS,
  CURRENT,
  type DeleteMarker,
  HISTORY,
  NULL_IDS,
  NULL_VERSION,
  ONLY,
  type ObjectVersion,
  type Version,
} from "./records.js";
import type { Bypass, DeleteTarget, Deleted, WriteConditions } from "./requests.js";
import { countersOf, currentObject, findVersion, latestVersion, versionBefore } from "./versions.js";
import { enqueue, enqueueRelabel, readQueue, readWork } from "./work-queue.js";

type Identity = Omit<DeleteMarker, "deleteMarker">;
type NewObject = Omit<ObjectVersion, Exclude<keyof Identity, "key">>;
export type Amendment = Partial<Pick<ObjectVersion, "tags" | "legalHold" | "retention">>;

const isCurrentObject = (version: Version): boolean => !version.deleteMarker && version.noncurrentAtMs === undefined;

/** The version that a new version or delete marker destroys. */
export async function displacedVersion(records: Records, bucket: Bucket, key: string): Promise<Version | undefined> {
  if (bucket.versioning === "enabled") return undefined;
  return bucket.versioning === "suspended" ? findVersion(records, key, NULL_VERSION) : currentObject(records, key);
}

export async function checkWritable(
  records: Records,
  bucket: Bucket,
  { key, conditions }: { key: string; conditions?: WriteConditions },
  nowMs: number,
): Promise<void> {
  checkWriteConditions(key, await currentObject(records, key), conditions);
  const displaced = await displacedVersion(records, bucket, key);
  if (displaced) checkDestroyable(displaced, nowMs);
}

/** Its bodies have been claimed. */
export async function addObject(edit: Edit, object: NewObject, conditions?: WriteConditions): Promise<ObjectVersion> {
  const { txn, bucket, nowMs } = edit;
  const { key } = object;
  await edit.visible?.checkWrite(object, await displacedVersion(txn, bucket, key));
  await checkWritable(txn, bucket, { key, conditions }, nowMs);
  const retention = object.retention ?? defaultRetentionOf(bucket, nowMs);
  if (await mayReviseChunks(txn, object)) edit.revised?.push(key);
  return addLatest(edit, key, (identity) => ({ ...object, ...identity, retention }));
}

/** Whether the key may have chunks with other tags or metadata than these. Until its work is settled, they may have any. */
async function mayReviseChunks(records: Records, { key, tags, metadata }: NewObject): Promise<boolean> {
  if (!(await readQueue(records))) return false;
  const [earlier, work] = await Promise.all([currentObject(records, key), readWork(records, key)]);
  if (earlier && !isDeepStrictEqual([earlier.tags, earlier.metadata], [tags, metadata])) return true;
  return work?.state === "pending" && tags.length + metadata.length > 0;
}

export async function deleteObject(edit: Edit, target: DeleteTarget, bypass?: Bypass): Promise<Deleted> {
  const { txn, bucket, nowMs, visible } = edit;
  const { key, versionId } = target;
  const isUnseen = visible !== undefined && !(await visible.seesKey(key));
  if ([target.ifMatch, target.ifSize, target.ifModifiedAtMs].some((condition) => condition !== undefined))
    checkDeleteConditions(isUnseen ? undefined : await latestIn(edit, key), target);
  const doomed = await (versionId === undefined
    ? displacedVersion(txn, bucket, key)
    : findVersion(visible ?? txn, key, versionId));
  // No marker is added, whether the key is hidden or free.
  if (isUnseen) return { key, versionId, deleteMarker: false };
  visible?.checkDisplaced(doomed);
  if (doomed) checkDestroyable(doomed, nowMs, bypass);
  if (versionId === undefined && bucket.versioning !== "unversioned") {
    const marker = await addLatest<DeleteMarker>(edit, key, (identity) => ({ ...identity, deleteMarker: true }));
    return { key, versionId: marker.versionId, deleteMarker: true };
  }
  if (doomed) await removeVersion(edit, doomed);
  return { key, versionId, deleteMarker: doomed?.deleteMarker ?? false };
}

/** The next newest version takes the place of the latest. The caller has checked the locks. */
export async function removeVersion(edit: Edit, version: Version): Promise<void> {
  const { txn, nowMs } = edit;
  await destroyVersion(txn, version, nowMs);
  await requestExpiry(edit);
  if (version.noncurrentAtMs !== undefined) return;
  const heir = edit.bucket.versioning === "unversioned" ? undefined : await versionBefore(txn, version);
  if (heir) await replaceRecord(txn, heir, { ...heir, noncurrentAtMs: undefined });
  const exists = heir !== undefined && !heir.deleteMarker;
  if (exists || !version.deleteMarker) await enqueue(txn, version.key, { exists });
}

export async function amendObject(edit: Edit, version: ObjectVersion, change: Amendment): Promise<ObjectVersion> {
  const amended = { ...version, ...change };
  await edit.visible?.checkWrite(amended);
  putRecord(edit.txn, amended);
  if (change.tags && isCurrentObject(version)) edit.revised?.push(version.key);
  await requestExpiry(edit);
  if (isCurrentObject(version)) await enqueueRelabel(edit.txn, version.key);
  return amended;
}

/** Removes its record and releases its bodies, and nothing more. */
export async function destroyVersion(txn: Transaction, version: Version, nowMs: number): Promise<void> {
  await replaceRecord(txn, version, undefined);
  if (version.deleteMarker) return;
  await releaseBodies(txn, version.key, version.kept ? [...version.bodies, version.kept] : version.bodies, nowMs);
}

/** An unversioned bucket has no history to look through. */
function latestIn({ txn, bucket }: Edit, key: string): Promise<Version | undefined> {
  return bucket.versioning === "unversioned" ? currentObject(txn, key) : latestVersion(txn, key);
}

async function addLatest<V extends Version>(edit: Edit, key: string, make: (identity: Identity) => V): Promise<V> {
  const { txn, bucket, nowMs, runtime } = edit;
  const latest = await latestIn(edit, key);
  const displaced = await displacedVersion(txn, bucket, key);
  if (displaced) await destroyVersion(txn, displaced, nowMs);
  if (latest && latest.id !== displaced?.id) await replaceRecord(txn, latest, { ...latest, noncurrentAtMs: nowMs });

  // Ids order the versions, so this one passes the last even within a millisecond, or on a node whose clock is behind.
  const idMs = Math.max(nowMs, latest ? creationTimeOf(latest.id) + 1 : 0);
  const id = newId({ random: runtime.random, clock: { ...systemClock, now: () => idMs } });
  const version = make({
    key,
    id,
    versionId: bucket.versioning === "enabled" ? id : NULL_VERSION,
    modifiedAtMs: nowMs,
  });
  await replaceRecord(txn, undefined, version);
  await requestExpiry(edit);
  const exists = !version.deleteMarker;
  if (exists || (latest && !latest.deleteMarker)) await enqueue(txn, key, { exists });
  return version;
}

async function replaceRecord(txn: Transaction, before: Version | undefined, after: Version | undefined): Promise<void> {
  const counters = { ...(await countersOf(txn)) };
  const count = (version: Version, sign: 1 | -1) => {
    if (version.deleteMarker) {
      counters.deleteMarkers += sign;
    } else if (isCurrentObject(version)) {
      counters.objects += sign;
      counters.bytes += sign * version.size;
    } else {
      counters.noncurrentVersions += sign;
      counters.noncurrentBytes += sign * version.size;
    }
  };
  if (before) {
    count(before, -1);
    deleteRecord(txn, before);
  }
  if (after) {
    count(after, 1);
    putRecord(txn, after);
  }
  txn.put(COUNTERS, ONLY, counters);
}

/** By itself, only for a change that leaves the version's size and its place among the others as they are. */
export function putRecord(txn: Transaction, version: Version): void {
  if (!version.deleteMarker && isCurrentObject(version)) return txn.put(CURRENT, version.key, version);
  txn.put(HISTORY, historyKey(version.key, version.id), version);
  if (version.versionId === NULL_VERSION) txn.put(NULL_IDS, version.key, version.id);
}

function deleteRecord(txn: Transaction, version: Version): void {
  if (isCurrentObject(version)) return txn.delete(CURRENT, version.key);
  txn.delete(HISTORY, historyKey(version.key, version.id));
  if (version.versionId === NULL_VERSION) txn.delete(NULL_IDS, version.key);
}
