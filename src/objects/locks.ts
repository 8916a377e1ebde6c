import { quote } from "../base/errors.js";
import { ObjectError } from "./errors.js";
import { DAY_MS } from "./limits.js";
import type { Bucket, LockConfiguration, ObjectVersion, Retention, Version } from "./records.js";
import type { Bypass } from "./requests.js";

const MAX_YEARS = 100;
const DAYS_PER_YEAR = 365;
const LAST_DATE_MS = Date.UTC(10_000, 0, 1) - 1;

/** From when nothing locks the version any more: Infinity under a legal hold. */
export function lockedUntilMs(version: Version): number {
  if (version.deleteMarker) return -Infinity;
  return version.legalHold ? Infinity : (version.retention?.untilMs ?? -Infinity);
}

export function isLocked(version: Version, nowMs: number): boolean {
  return lockedUntilMs(version) > nowMs;
}

export function checkDestroyable(version: Version, nowMs: number, { bypassGovernance }: Bypass = {}): void {
  if (version.deleteMarker) return;
  if (version.legalHold) throw denied(version, "is under a legal hold; lift the hold first");
  checkUnretained(version, nowMs, bypassGovernance);
}

/** Anyone may lengthen a retention. Any other change ends it. */
export function checkRetentionChange(
  version: ObjectVersion,
  next: Retention | undefined,
  nowMs: number,
  { bypassGovernance }: Bypass,
): void {
  const { retention } = version;
  if (next && next.mode === retention?.mode && next.untilMs >= retention.untilMs) return;
  checkUnretained(version, nowMs, bypassGovernance);
}

function checkUnretained(version: ObjectVersion, nowMs: number, bypassGovernance = false): void {
  const { retention } = version;
  if (!retention || retention.untilMs <= nowMs) return;
  const governed = retention.mode === "GOVERNANCE";
  if (governed && bypassGovernance) return;
  const until = new Date(retention.untilMs).toISOString();
  const advice = governed ? "wait until then, or bypass governance retention" : "wait until then";
  throw denied(version, `is under ${retention.mode} retention until ${until}; ${advice}`);
}

function denied({ key, versionId }: Version, why: string): ObjectError {
  return new ObjectError("AccessDenied", `version ${versionId} of ${quote(key)} ${why}`);
}

export function checkRetention({ untilMs }: Retention, nowMs: number): void {
  if (untilMs > nowMs && untilMs <= LAST_DATE_MS) return;
  const until = new Date(untilMs).toJSON() ?? untilMs;
  throw new ObjectError("InvalidArgument", `the retention ends at ${until}; give a date in the future`);
}

export function checkLockConfiguration({ defaultRetention }: LockConfiguration): void {
  if (!defaultRetention) return;
  const { days, years } = defaultRetention;
  if ((days === undefined) === (years === undefined)) {
    throw new ObjectError("InvalidArgument", "a default retention needs either days or years; give one of them");
  }
  const [period = 0, unit, most] =
    days === undefined ? [years, "years", MAX_YEARS] : [days, "days", MAX_YEARS * DAYS_PER_YEAR];
  if (Number.isInteger(period) && period >= 1 && period <= most) return;
  throw new ObjectError("InvalidArgument", `the default retention is ${period} ${unit}; give 1 to ${most}`);
}

export function defaultRetentionOf({ lock }: Bucket, nowMs: number): Retention | undefined {
  if (!lock?.defaultRetention) return undefined;
  const { mode, days = 0, years = 0 } = lock.defaultRetention;
  const end = new Date(nowMs + days * DAY_MS);
  return { mode, untilMs: end.setUTCFullYear(end.getUTCFullYear() + years) };
}
