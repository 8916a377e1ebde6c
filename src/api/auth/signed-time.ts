import { quote } from "../../base/errors.js";
import { unproven } from "./unproven.js";

const CLOCK_SKEW_MS = 15 * 60_000;
const MAX_EXPIRES_SECONDS = 7 * 24 * 3600;
const AMZ_DATE = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/;

export function amzDateOf(timeMs: number): string {
  return new Date(timeMs).toISOString().replace(/[-:]|\.\d+/g, "");
}

function parseAmzDate(date: string): number {
  return AMZ_DATE.test(date) ? Date.parse(date.replace(AMZ_DATE, "$1-$2-$3T$4:$5:$6Z")) : NaN;
}

/** For a signature in a header. */
export function checkSkew(date: string, nowMs: number): void {
  const skewMs = parseAmzDate(date) - nowMs;
  if (Number.isNaN(skewMs)) unproven("malformed", `X-Amz-Date must look like 20300101T000000Z, not ${quote(date)}`);
  if (Math.abs(skewMs) <= CLOCK_SKEW_MS) return;
  // Clients look for AWS's own first words.
  unproven(
    "skewed",
    `Signature ${skewMs < 0 ? "expired" : "not yet current"}: ${date} is over 15 minutes from the server's time, ${amzDateOf(nowMs)}; set the client's clock`,
  );
}

/** For a presigned URL. */
export function checkWindow(date: string, expires: string, nowMs: number): void {
  const signedAtMs = parseAmzDate(date);
  if (Number.isNaN(signedAtMs)) {
    unproven("malformedQuery", `X-Amz-Date must look like 20300101T000000Z, not ${quote(date)}`);
  }
  if (!/^\d+$/.test(expires) || Number(expires) > MAX_EXPIRES_SECONDS) {
    unproven("malformedQuery", `X-Amz-Expires must be from 0 to ${MAX_EXPIRES_SECONDS} seconds, not ${quote(expires)}`);
  }
  if (signedAtMs > nowMs + CLOCK_SKEW_MS) unproven("outOfTime", `Request is not valid yet: the URL is dated ${date}`);
  checkUrlExpiry(signedAtMs + Number(expires) * 1000, nowMs);
}

export function checkUrlExpiry(expiresAtMs: number, nowMs: number): void {
  if (nowMs <= expiresAtMs) return;
  unproven("outOfTime", `Request has expired: the URL was valid until ${new Date(expiresAtMs).toISOString()}`);
}
