// Lifecycle rules: which are valid, and when they let something expire.

import { quote } from "../base/errors.js";
import { checkTags, checkWhole } from "./check-input.js";
import type { Edit } from "./context.js";
import { ObjectError } from "./errors.js";
import { DAY_MS, MAX_LIFECYCLE_RULES, MAX_NEWER_VERSIONS, STALE_UPLOAD_MS } from "./limits.js";
import type { Bucket, DeleteMarker, LifecycleRule, ObjectVersion, Upload, Version } from "./records.js";
import { requestPass } from "./schedule.js";

const MAX_ID_LENGTH = 255;
const MAX_DAYS = 2 ** 31 - 1;

/** As in S3, a period ends at the midnight UTC that follows it. So a bucket is gone through at most once a day. */
export const midnightAfter = (ms: number, days = 0): number => (Math.floor(ms / DAY_MS) + days + 1) * DAY_MS;

export function checkLifecycle(rules: readonly LifecycleRule[]): void {
  checkWhole("the number of lifecycle rules", rules.length, 0, MAX_LIFECYCLE_RULES);
  const ids = new Set<string | undefined>();
  for (const [i, rule] of rules.entries()) {
    const name = `lifecycle rule ${rule.id ? quote(rule.id) : i + 1}`;
    checkNumbers(name, rule);
    checkTags(rule.filter.tags ?? []);
    const problem = rule.id && ids.has(rule.id) ? "has the id of an earlier rule; give it its own" : ruleProblem(rule);
    if (problem) throw new ObjectError("InvalidArgument", `${name} ${problem}`);
    ids.add(rule.id);
  }
}

function checkNumbers(name: string, rule: LifecycleRule): void {
  const check = (what: string, value: number | undefined, least: number, most?: number) => {
    if (value !== undefined) checkWhole(`in ${name}, ${what}`, value, least, most);
  };
  check("the number of days until expiration", rule.expiration?.days, 1, MAX_DAYS);
  check("the number of noncurrent days", rule.noncurrentExpiration?.days, 1, MAX_DAYS);
  check("the number of newer versions", rule.noncurrentExpiration?.newerVersions, 1, MAX_NEWER_VERSIONS);
  check("the number of days until an upload is aborted", rule.abortUploadsAfterDays, 1, MAX_DAYS);
  check("the lower bound on the size", rule.filter.sizeGreaterThan, 0);
  check("the upper bound on the size", rule.filter.sizeLessThan, (rule.filter.sizeGreaterThan ?? 0) + 1);
}

function ruleProblem(rule: LifecycleRule): string | undefined {
  const { id = "", filter, expiration, noncurrentExpiration, abortUploadsAfterDays } = rule;
  const given = (...values: unknown[]) => values.filter((value) => value !== undefined).length;
  if (id.length > MAX_ID_LENGTH) return `has an id of ${id.length} characters; shorten it to ${MAX_ID_LENGTH}`;
  if (given(expiration, noncurrentExpiration, abortUploadsAfterDays) === 0) return "does nothing; give it an action";
  if (expiration && given(expiration.days, expiration.dateMs, expiration.expiredDeleteMarkers) !== 1) {
    return "needs exactly one of days, a date and expired delete markers in its expiration";
  }
  if ((expiration?.dateMs ?? 0) % DAY_MS !== 0) return "has a date with a time of day; give midnight UTC";
  if (noncurrentExpiration && given(noncurrentExpiration.days, noncurrentExpiration.newerVersions) === 0) {
    return "needs days or a number of newer versions in its expiration of noncurrent versions";
  }
  const needsObject = filter.tags?.length || given(filter.sizeGreaterThan, filter.sizeLessThan);
  if (needsObject && (abortUploadsAfterDays !== undefined || expiration?.expiredDeleteMarkers)) {
    return "filters by tags or size, which uploads and delete markers lack; give those a rule of their own";
  }
  return undefined;
}

export function rulesFor({ lifecycle }: Bucket, version: Version): LifecycleRule[] {
  const { size, tags } = version.deleteMarker ? { size: 0, tags: [] } : version;
  return lifecycle.filter(
    ({ enabled, filter }) =>
      enabled &&
      version.key.startsWith(filter.prefix ?? "") &&
      size > (filter.sizeGreaterThan ?? -1) &&
      size < (filter.sizeLessThan ?? Infinity) &&
      (filter.tags ?? []).every((wanted) => tags.some(([name, value]) => name === wanted[0] && value === wanted[1])),
  );
}

/** When a current object expires, its locks aside, and by which rule. */
export function expiryOf(bucket: Bucket, object: ObjectVersion): { atMs: number; rule: LifecycleRule } | undefined {
  let first: { atMs: number; rule: LifecycleRule } | undefined;
  for (const rule of rulesFor(bucket, object)) {
    const atMs = expirationTime(rule, object);
    if (atMs < (first?.atMs ?? Infinity)) first = { atMs, rule };
  }
  return first;
}

/** When a delete marker that hides nothing goes. Infinity for never. */
export function markerExpiryMs(bucket: Bucket, marker: DeleteMarker): number {
  const times = rulesFor(bucket, marker).map((rule) =>
    rule.expiration?.expiredDeleteMarkers ? marker.modifiedAtMs : expirationTime(rule, marker),
  );
  return Math.min(...times);
}

function expirationTime({ expiration }: LifecycleRule, { modifiedAtMs }: Version): number {
  return expiration?.days === undefined
    ? (expiration?.dateMs ?? Infinity)
    : midnightAfter(modifiedAtMs, expiration.days);
}

export function abortTimeOf({ lifecycle }: Bucket, { key, initiatedAtMs }: Upload): number {
  const times = lifecycle.flatMap(({ enabled, filter, abortUploadsAfterDays: days }) =>
    enabled && days !== undefined && key.startsWith(filter.prefix ?? "") ? [midnightAfter(initiatedAtMs, days)] : [],
  );
  return times.length > 0 ? Math.min(...times) : initiatedAtMs + STALE_UPLOAD_MS;
}

/** Any change may bring an expiry nearer. The pass finds out, and notes when the next is due. */
export async function requestExpiry({ txn, bucket, nowMs }: Edit, atMs = midnightAfter(nowMs)): Promise<void> {
  const rules = bucket.lifecycle.filter((rule) => rule.enabled);
  if (rules.some(({ expiration }) => expiration?.days !== undefined || expiration?.dateMs !== undefined)) {
    await requestPass(txn, "current", atMs);
  }
  if (bucket.versioning !== "unversioned" && rules.some((rule) => rule.expiration ?? rule.noncurrentExpiration)) {
    await requestPass(txn, "history", atMs);
  }
}
