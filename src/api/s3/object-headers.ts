// What the writer of an object says about it in headers, and how a reader is told.
import { quote } from "../../base/errors.js";
import { expiryOf } from "../../objects/lifecycle.js";
import type { Attributes, ObjectVersion, Pairs, Retention, SystemHeaders } from "../../objects/records.js";
import type { Found, VersionName } from "../../objects/requests.js";
import { ACL_HEADERS, checkPrivate } from "./access.js";
import { checkEncryptionHeaders, ENCRYPTION_HEADERS } from "./encryption.js";
import {
  bytesOfText,
  decodeMetadataValue,
  encodeMetadataValue,
  isHeaderName,
  isHeaderValue,
  textOfBytes,
} from "./header-text.js";
import type { Call } from "./operation.js";
import { parseIsoTime } from "./read-xml.js";
import { choiceIn, readPairs, type S3Request } from "./request.js";
import { fail, type ResponseHeaders } from "./s3-error.js";
import { isoTime } from "./write-xml.js";

const METADATA = "x-amz-meta-";
const STORAGE_CLASS = "x-amz-storage-class";
const LEGAL_HOLD = "x-amz-object-lock-legal-hold";
const LOCK_MODE = "x-amz-object-lock-mode";
const RETAIN_UNTIL = "x-amz-object-lock-retain-until-date";

export const ATTRIBUTE_HEADERS = [
  ...ACL_HEADERS,
  ...ENCRYPTION_HEADERS,
  ...[METADATA, STORAGE_CLASS, LEGAL_HOLD, LOCK_MODE, RETAIN_UNTIL, "x-amz-tagging"],
];
/** A GET may override each with `response-<name>`. */
export const CONTENT_HEADERS = [
  ...["cache-control", "content-disposition", "content-encoding", "content-language", "content-type", "expires"],
];
export const LOCK_MODES = ["GOVERNANCE", "COMPLIANCE"] as const;
export const STANDARD = "STANDARD";
/** Labels only: every object is stored alike, and can be read at once. */
const STORAGE_CLASSES = [
  ...[STANDARD, "REDUCED_REDUNDANCY", "STANDARD_IA", "ONEZONE_IA", "INTELLIGENT_TIERING"],
  ...["GLACIER", "GLACIER_IR", "DEEP_ARCHIVE"],
];

export function attributesIn(call: Call): Attributes {
  const { headers } = call;
  checkPrivate(call);
  checkEncryptionHeaders(call);
  const legalHold = choiceIn(headers, LEGAL_HOLD, ["ON", "OFF"]);
  return {
    headers: systemHeadersIn(call),
    metadata: metadataIn(call),
    tags: readPairs(textOfBytes(headers.get("x-amz-tagging") ?? "")),
    legalHold: legalHold && legalHold === "ON",
    retention: retentionIn(call),
  };
}

function systemHeadersIn({ headers }: S3Request): SystemHeaders {
  const storageClass = headers.get(STORAGE_CLASS);
  if (storageClass !== undefined && !STORAGE_CLASSES.includes(storageClass)) {
    fail("InvalidStorageClass", `${quote(storageClass)} is none of the storage classes ${STORAGE_CLASSES.join(", ")}`);
  }
  const valueOf = (name: string): string | undefined => checkedValue(name, headers.get(name) ?? "") || undefined;
  // That one coding was for the journey only.
  const codings = valueOf("content-encoding")
    ?.split(",")
    .filter((coding) => coding.trim() !== "aws-chunked");
  return {
    contentType: valueOf("content-type"),
    contentEncoding: codings?.join(",").trim() || undefined,
    contentDisposition: valueOf("content-disposition"),
    contentLanguage: valueOf("content-language"),
    cacheControl: valueOf("cache-control"),
    expires: valueOf("expires"),
    storageClass,
  };
}

/** What came in a URL has not passed Node's check of headers. */
export function checkedValue(name: string, value: string): string {
  return isHeaderValue(value) ? value : fail("InvalidArgument", `${name} has a control character: ${quote(value)}`);
}

function metadataIn({ headers }: S3Request): Pairs {
  return [...headers]
    .filter(([name]) => name.startsWith(METADATA))
    .map(([name, value]) => {
      if (!isHeaderName(name)) fail("InvalidArgument", `${quote(name)} cannot be the name of a header`);
      return [name.slice(METADATA.length), decodeMetadataValue(value)];
    });
}

function retentionIn({ headers }: S3Request): Retention | undefined {
  const mode = choiceIn(headers, LOCK_MODE, LOCK_MODES);
  const until = headers.get(RETAIN_UNTIL);
  if (mode === undefined && until === undefined) return undefined;
  if (mode === undefined || until === undefined) fail("InvalidArgument", `send both ${LOCK_MODE} and ${RETAIN_UNTIL}`);
  const untilMs = parseIsoTime(until);
  if (untilMs === undefined) fail("InvalidArgument", `${RETAIN_UNTIL} must be an ISO 8601 time, not ${quote(until)}`);
  return { mode, untilMs };
}

export function versionNameIn({ bucket, key, query }: S3Request): VersionName {
  return { bucket, key, versionId: query.get("versionId") };
}

export function httpTime(ms: number): string {
  return new Date(ms).toUTCString();
}

export function quotedEtag({ etag }: { etag: string }): string {
  return `"${etag}"`;
}

export function versionHeader({ bucket, version }: Found, name = "x-amz-version-id"): ResponseHeaders {
  return bucket.versioning === "unversioned" ? {} : { [name]: version.versionId };
}

export function expirationHeader({ bucket, version }: Found): ResponseHeaders {
  const expiry = version.noncurrentAtMs === undefined ? expiryOf(bucket, version) : undefined;
  if (!expiry) return {};
  const ruleId = encodeURIComponent(expiry.rule.id ?? "");
  return { "x-amz-expiration": `expiry-date="${httpTime(expiry.atMs)}", rule-id="${ruleId}"` };
}

/** What a cache needs, also from a 304. */
export function validatorHeaders(version: ObjectVersion): ResponseHeaders {
  return {
    etag: quotedEtag(version),
    "last-modified": httpTime(version.modifiedAtMs),
    "cache-control": asSent(version.headers.cacheControl),
    expires: asSent(version.headers.expires),
  };
}

export function attributeHeaders({ headers, metadata, tags, legalHold, retention }: Attributes): ResponseHeaders {
  const nameable = metadata.filter(([name]) => isHeaderName(METADATA + name));
  return {
    "content-type": asSent(headers.contentType) ?? "application/octet-stream",
    "content-encoding": asSent(headers.contentEncoding),
    "content-disposition": asSent(headers.contentDisposition),
    "content-language": asSent(headers.contentLanguage),
    ...Object.fromEntries(nameable.map(([name, value]) => [METADATA + name, encodeMetadataValue(value)])),
    "x-amz-missing-meta": metadata.length - nameable.length || undefined,
    "x-amz-tagging-count": tags.length || undefined,
    [STORAGE_CLASS]: headers.storageClass === STANDARD ? undefined : headers.storageClass,
    [LEGAL_HOLD]: legalHold === undefined ? undefined : legalHold ? "ON" : "OFF",
    [LOCK_MODE]: retention?.mode,
    [RETAIN_UNTIL]: retention && isoTime(retention.untilMs),
  };
}

/** A header goes back byte for byte as it came. One that did not come over HTTP may hold any text. */
function asSent(value: string | undefined): string | undefined {
  return value === undefined || isHeaderValue(value) ? value : bytesOfText(value.replace(/\p{Cc}/gu, " "));
}
