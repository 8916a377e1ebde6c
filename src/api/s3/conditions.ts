// Conditions and ranges, as HTTP writes them. The object store evaluates them.
import { quote } from "../../base/errors.js";
import type { CopySource, ReadConditions, RequestedRange, WriteConditions } from "../../objects/requests.js";
import { textOfBytes } from "./header-text.js";
import { percentDecode, readPairs, type S3Request } from "./request.js";
import { fail } from "./s3-error.js";

export const WRITE_CONDITION_HEADERS = ["if-match", "if-none-match"];
export const COPY_SOURCE_HEADERS = [
  "",
  "-if-match",
  "-if-none-match",
  "-if-modified-since",
  "-if-unmodified-since",
].map((suffix) => `x-amz-copy-source${suffix}`);

export function unquoteEtag(etag: string): string {
  return etag.trim().replace(/^"(.*)"$/s, "$1");
}

export function etagsOf(list: string | undefined): string[] | undefined {
  return list?.split(",").map(unquoteEtag);
}

/** Undefined for what is no date, since HTTP ignores such a condition. */
export function parseHttpTime(text: string | undefined): number | undefined {
  // Date.parse alone finds a date in almost anything.
  const ms = text !== undefined && /\d\d:\d\d:\d\d/.test(text) ? Date.parse(text) : NaN;
  return Number.isNaN(ms) ? undefined : ms;
}

export function writeConditionsIn({ headers }: S3Request, prefix = ""): WriteConditions {
  return {
    ifMatch: etagsOf(headers.get(`${prefix}if-match`)),
    // Only this one compares weakly.
    ifNoneMatch: etagsOf(headers.get(`${prefix}if-none-match`)?.replaceAll('W/"', '"')),
  };
}

export function readConditionsIn(request: S3Request, prefix = ""): ReadConditions {
  return {
    ...writeConditionsIn(request, prefix),
    ifModifiedSinceMs: parseHttpTime(request.headers.get(`${prefix}if-modified-since`)),
    ifUnmodifiedSinceMs: parseHttpTime(request.headers.get(`${prefix}if-unmodified-since`)),
  };
}

/** Like S3, ignores a header that is malformed or asks for several ranges. */
export function parseRange(header: string | undefined): RequestedRange | undefined {
  const [, first, last] = /^bytes=(\d*)-(\d*)$/i.exec(header ?? "") ?? [];
  const offset = (digits: string): number => Math.min(Number(digits), Number.MAX_SAFE_INTEGER);
  if (!first) return last ? { suffix: offset(last) } : undefined;
  if (!last) return { first: offset(first) };
  return offset(first) <= offset(last) ? { first: offset(first), last: offset(last) } : undefined;
}

export function copySourceIn(request: S3Request): CopySource {
  const header = textOfBytes(request.headers.get("x-amz-copy-source") ?? "");
  if (header.startsWith("arn:")) fail("NotImplemented", "Serac has no access points; give the source as bucket/key");
  const [, path = header, search = ""] = /^(.*)\?(versionId=[^?]*)$/s.exec(header) ?? [];
  // Some clients encode the slashes too.
  const [, bucket, key] = /^\/?([^/]+)\/(.+)$/s.exec(percentDecode(path)) ?? [];
  if (bucket === undefined || key === undefined) {
    fail("InvalidArgument", `x-amz-copy-source must be bucket/key, percent-encoded, not ${quote(header)}`);
  }
  const versionId = new Map(readPairs(search)).get("versionId");
  return { bucket, key, versionId, conditions: readConditionsIn(request, "x-amz-copy-source-") };
}
