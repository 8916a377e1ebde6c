// What the operations of an ObjectStore take and give.

import type { ByteRange } from "../storage/store.js";
import type { ObjectError } from "./errors.js";
import type { Attributes, Bucket, Checksum, ObjectVersion, Part, Upload, Version } from "./records.js";

export interface ObjectName {
  readonly bucket: string;
  readonly key: string;
}

export interface VersionName extends ObjectName {
  /** The latest version if undefined. */
  readonly versionId?: string;
}

export interface UploadName extends ObjectName {
  readonly uploadId: string;
}

/** ETags have no quotes, and "*" matches any. */
export interface ReadConditions {
  readonly ifMatch?: readonly string[];
  readonly ifNoneMatch?: readonly string[];
  readonly ifModifiedSinceMs?: number;
  readonly ifUnmodifiedSinceMs?: number;
}

export type WriteConditions = Pick<ReadConditions, "ifMatch" | "ifNoneMatch">;

export interface Content {
  /** If it throws, nothing changes and the caller gets that error. It is not touched if the request is refused early. */
  readonly body: Uint8Array | AsyncIterable<Uint8Array>;
  /** Called once the body has ended, with its MD5 in hex. It may throw, and then nothing changes. */
  readonly checksum?: (md5: string) => Checksum | undefined;
}

export interface PutRequest extends ObjectName, Content, Partial<Attributes> {
  readonly conditions?: WriteConditions;
}

/** A version, and its bucket as it was then: S3 shows no version id while `bucket.versioning` is "unversioned". */
export interface Found {
  readonly bucket: Bucket;
  readonly version: ObjectVersion;
}

/** As in HTTP: `last` is included and may pass the end; `suffix` counts from the end. */
export type RequestedRange = { readonly first: number; readonly last?: number } | { readonly suffix: number };

export interface ReadRequest extends VersionName {
  readonly conditions?: ReadConditions;
  readonly range?: RequestedRange;
  readonly partNumber?: number;
}

export interface ReadResult extends Found {
  /** The bytes that `range` or `partNumber` selects. */
  readonly range?: ByteRange;
}

export interface CopySource extends VersionName {
  readonly conditions?: ReadConditions;
}

export interface Copying {
  readonly source: CopySource;
  /** Sees the bytes as they pass, to compute `checksum`. */
  readonly observe?: (chunk: Uint8Array) => void;
  /** Without it, the copy of an object takes over a FULL_OBJECT checksum. */
  readonly checksum?: Content["checksum"];
}

export interface CopyRequest extends ObjectName, Copying, Partial<Attributes> {
  /** Take `headers` and `metadata` from this request. The storage class and the locks always come from it. */
  readonly replaceMetadata?: boolean;
  readonly replaceTags?: boolean;
  readonly conditions?: WriteConditions;
}

export interface CopyResult extends Found {
  readonly source: Found;
}

export interface DeleteTarget {
  readonly key: string;
  readonly versionId?: string;
  readonly ifMatch?: readonly string[];
  readonly ifSize?: number;
  readonly ifModifiedAtMs?: number;
}

export interface Bypass {
  readonly bypassGovernance?: boolean;
}

export interface Deleted {
  readonly key: string;
  /** The version that was named, or the delete marker that was made. */
  readonly versionId?: string;
  /** Whether a delete marker was made or removed. */
  readonly deleteMarker: boolean;
}

export interface NotDeleted {
  readonly key: string;
  readonly versionId?: string;
  readonly error: ObjectError;
}

export interface ListRequest {
  readonly bucket: string;
  readonly prefix?: string;
  readonly delimiter?: string;
  /** Start after this key or common prefix. */
  readonly after?: string;
  /** With `after`: start within that key, after this version id or upload id. */
  readonly afterId?: string;
  /** Items and common prefixes together, from 0. More than 1,000 counts as 1,000, which is the default. */
  readonly limit?: number;
}

export interface Listing<Item> {
  readonly items: readonly Item[];
  readonly commonPrefixes: readonly string[];
  /** Present if the listing was cut short: how to ask for the rest. */
  readonly next?: { readonly after: string; readonly afterId?: string };
}

/** A version is the latest of its key if it has no `noncurrentAtMs`. */
export type VersionListing = Listing<Version>;

export interface CreateUploadRequest
  extends ObjectName, Partial<Attributes>, Pick<Upload, "checksumAlgorithm" | "checksumType"> {}

export interface PartRequest extends UploadName, Content {
  readonly partNumber: number;
}

export interface CopyPartRequest extends UploadName, Copying {
  readonly partNumber: number;
  /** It must lie within the source. */
  readonly range?: { readonly first: number; readonly last: number };
}

export interface ListPartsRequest extends UploadName {
  readonly afterPartNumber?: number;
  readonly limit?: number;
}

export interface PartListing {
  readonly upload: Upload;
  readonly parts: readonly Part[];
  readonly truncated: boolean;
}

export interface CompleteRequest extends UploadName {
  /** `checksum` is a value, which must equal the one stored with the part. */
  readonly parts: readonly { readonly partNumber: number; readonly etag: string; readonly checksum?: string }[];
  readonly conditions?: WriteConditions;
  /** Gives the object's checksum from the chosen parts. It may be called more than once, and may throw to refuse. */
  readonly checksum?: (parts: readonly Part[], upload: Upload) => Checksum | undefined;
}
