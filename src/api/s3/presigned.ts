import { quote } from "../../base/errors.js";
import type { S3Request } from "./request.js";
import { fail } from "./s3-error.js";

const MAX_EXPIRES_SECONDS = 7 * 24 * 3600;
const CLOCK_SKEW_MS = 15 * 60_000;
const AMZ_DATE = /^(\d{4})(\d\d)(\d\d)T(\d\d)(\d\d)(\d\d)Z$/;

/** Refuses a presigned URL outside the time that it states. Its signature is not checked. */
export function checkPresignedTime(request: S3Request, nowMs: number): void {
  const expiresAtMs = request.hoisted.has("x-amz-credential") ? expiryOfV4(request, nowMs) : expiryOfV2(request);
  if (nowMs > expiresAtMs) {
    // Clients look for S3's own first words.
    fail("AccessDenied", `Request has expired: the URL was valid until ${new Date(expiresAtMs).toISOString()}`);
  }
}

function expiryOfV4({ headers }: S3Request, nowMs: number): number {
  const date = headers.get("x-amz-date") ?? "";
  const signedAtMs = AMZ_DATE.test(date) ? Date.parse(date.replace(AMZ_DATE, "$1-$2-$3T$4:$5:$6Z")) : NaN;
  if (Number.isNaN(signedAtMs)) {
    fail("AuthorizationQueryParametersError", `X-Amz-Date must look like 20300101T000000Z, not ${quote(date)}`);
  }
  const expires = headers.get("x-amz-expires") ?? "";
  if (!/^\d+$/.test(expires) || Number(expires) > MAX_EXPIRES_SECONDS) {
    const problem = `X-Amz-Expires must be from 0 to ${MAX_EXPIRES_SECONDS} seconds, not ${quote(expires)}`;
    fail("AuthorizationQueryParametersError", problem);
  }
  if (signedAtMs > nowMs + CLOCK_SKEW_MS) fail("AccessDenied", `Request is not valid yet: the URL is dated ${date}`);
  return signedAtMs + Number(expires) * 1000;
}

function expiryOfV2({ query }: S3Request): number {
  if (!query.has("AWSAccessKeyId")) return Infinity;
  const expires = query.get("Expires") ?? "";
  if (!/^\d+$/.test(expires)) fail("AccessDenied", `Expires must be seconds since 1970, not ${quote(expires)}`);
  return Number(expires) * 1000;
}
