import { quote } from "../../base/errors.js";
import { checkUrlExpiry, checkWindow } from "../auth/signed-time.js";
import type { S3Request } from "./request.js";
import { fail } from "./s3-error.js";

/** Refuses a presigned URL outside the time that it states, even on a server without keys, which checks no signature. */
export function checkPresignedTime({ hoisted, headers, query }: S3Request, nowMs: number): void {
  if (hoisted.has("x-amz-credential")) {
    checkWindow(headers.get("x-amz-date") ?? "", headers.get("x-amz-expires") ?? "", nowMs);
  } else if (query.has("AWSAccessKeyId")) {
    const expires = query.get("Expires") ?? "";
    if (!/^\d+$/.test(expires)) fail("AccessDenied", `Expires must be seconds since 1970, not ${quote(expires)}`);
    checkUrlExpiry(Number(expires) * 1000, nowMs);
  }
}
