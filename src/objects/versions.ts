// Reads of a bucket's records.

import { quote } from "../base/errors.js";
import type { Records, ScanOptions } from "../storage/ledger/records.js";
import { checkObjectKey, checkVersionId } from "./check-input.js";
import { ObjectError } from "./errors.js";
import { groupOf, historyKey } from "./record-keys.js";
import {
  BUCKET,
  type Bucket,
  COUNTERS,
  CURRENT,
  type Counters,
  HISTORY,
  NULL_IDS,
  NULL_VERSION,
  ONLY,
  type ObjectVersion,
  type Version,
} from "./records.js";
import type { VersionName } from "./requests.js";

const NOTHING: Counters = { objects: 0, bytes: 0, noncurrentVersions: 0, noncurrentBytes: 0, deleteMarkers: 0 };

export function noSuchBucket(name: string): ObjectError {
  return new ObjectError("NoSuchBucket", `bucket ${quote(name)} does not exist; create it first`);
}

export function noSuchKey(key: string, marker?: Version): ObjectError {
  return new ObjectError("NoSuchKey", `there is no object with the key ${quote(key)}`, marker);
}

export async function bucketOf(records: Records, name: string): Promise<Bucket> {
  const bucket = await records.get(BUCKET, ONLY);
  if (!bucket) throw noSuchBucket(name);
  return bucket;
}

export async function countersOf(records: Records): Promise<Counters> {
  return (await records.get(COUNTERS, ONLY)) ?? NOTHING;
}

/** Undefined if the key has no version, or its latest is a delete marker. */
export function currentObject(records: Records, key: string): Promise<ObjectVersion | undefined> {
  return records.get(CURRENT, key);
}

export async function* scanCurrent(records: Records, options?: ScanOptions): AsyncGenerator<ObjectVersion> {
  for await (const [, version] of records.scan(CURRENT, options)) yield version;
}

/** From the newest, with the delete markers. */
export async function* versionsOf(records: Records, key: string): AsyncGenerator<Version> {
  const current = await currentObject(records, key);
  if (current) yield current;
  for await (const [, version] of records.scan(HISTORY, { prefix: groupOf(key) })) yield version;
}

export async function latestVersion(records: Records, key: string): Promise<Version | undefined> {
  for await (const version of versionsOf(records, key)) return version;
  return undefined;
}

/** It starts at the version's own place, since newer ones that were deleted may have left many tombstones. */
export async function versionBefore(records: Records, { key, id }: Version): Promise<Version | undefined> {
  for await (const [, version] of records.scan(HISTORY, { prefix: groupOf(key), after: historyKey(key, id) }))
    return version;
  return undefined;
}

async function versionWithId(records: Records, key: string, id: string): Promise<Version | undefined> {
  const current = await currentObject(records, key);
  return current?.id === id ? current : records.get(HISTORY, historyKey(key, id));
}

/** By `id`, current or not. A delete marker is not found. */
export async function findVersionById(records: Records, key: string, id: string): Promise<ObjectVersion | undefined> {
  const version = await versionWithId(records, key, id);
  return version?.deleteMarker ? undefined : version;
}

/** By the version id that S3 shows. */
export async function findVersion(records: Records, key: string, versionId: string): Promise<Version | undefined> {
  checkVersionId(versionId);
  const current = await currentObject(records, key);
  if (current?.versionId === versionId) return current;
  const id = versionId === NULL_VERSION ? await records.get(NULL_IDS, key) : versionId;
  const version = id === undefined ? undefined : await records.get(HISTORY, historyKey(key, id));
  return version?.versionId === versionId ? version : undefined;
}

/** The object that a request names, or the error that S3 gives. */
export async function namedObject(records: Records, { key, versionId }: VersionName): Promise<ObjectVersion> {
  checkObjectKey(key);
  if (versionId === undefined) {
    const latest = await latestVersion(records, key);
    if (!latest || latest.deleteMarker) throw noSuchKey(key, latest);
    return latest;
  }
  const version = await findVersion(records, key, versionId);
  if (!version) throw new ObjectError("NoSuchVersion", `${quote(key)} has no version ${versionId}`);
  if (version.deleteMarker) {
    const message = `version ${versionId} of ${quote(key)} is a delete marker, which can only be deleted`;
    throw new ObjectError("MethodNotAllowed", message, version);
  }
  return version;
}
