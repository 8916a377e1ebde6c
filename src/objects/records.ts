// What a bucket's ledger holds. Everything here is stored as JSON.

import { section } from "../storage/ledger/records.js";

/** Names and values in a list, so that `__proto__` is a name like any other. */
export type Pairs = readonly (readonly [name: string, value: string])[];

export type LockMode = "GOVERNANCE" | "COMPLIANCE";

export interface Retention {
  readonly mode: LockMode;
  readonly untilMs: number;
}

export interface LockConfiguration {
  /** Given to each new version that names no retention. It has either days or years. */
  readonly defaultRetention?: { readonly mode: LockMode; readonly days?: number; readonly years?: number };
}

/** Every part that is given must hold. */
export interface LifecycleFilter {
  readonly prefix?: string;
  readonly tags?: Pairs;
  readonly sizeGreaterThan?: number;
  readonly sizeLessThan?: number;
}

export interface LifecycleRule {
  readonly id?: string;
  readonly enabled: boolean;
  readonly filter: LifecycleFilter;
  /** It has exactly one of the three. */
  readonly expiration?: { readonly days?: number; readonly dateMs?: number; readonly expiredDeleteMarkers?: boolean };
  readonly noncurrentExpiration?: { readonly days?: number; readonly newerVersions?: number };
  readonly abortUploadsAfterDays?: number;
}

export type Versioning = "unversioned" | "enabled" | "suspended";

export interface Bucket {
  readonly name: string;
  /** A bucket made again under the same name has another id. */
  readonly id: string;
  readonly createdAtMs: number;
  readonly versioning: Versioning;
  readonly tags: Pairs;
  /** Present once Object Lock is enabled. */
  readonly lock?: LockConfiguration;
  readonly lifecycle: readonly LifecycleRule[];
  /** A bucket policy's text. */
  readonly policy?: string;
}

export interface Counters {
  readonly objects: number;
  readonly bytes: number;
  readonly noncurrentVersions: number;
  readonly noncurrentBytes: number;
  readonly deleteMarkers: number;
}

/** The caller computes it; it is stored as given. */
export interface Checksum {
  /** As S3 spells it: CRC32, CRC32C, CRC64NVME, SHA1, SHA256. */
  readonly algorithm: string;
  readonly value: string;
  readonly type: "FULL_OBJECT" | "COMPOSITE";
}

export interface SystemHeaders {
  readonly contentType?: string;
  readonly contentEncoding?: string;
  readonly contentDisposition?: string;
  readonly contentLanguage?: string;
  readonly cacheControl?: string;
  readonly expires?: string;
  readonly storageClass?: string;
}

/** What the writer of an object says about it. */
export interface Attributes {
  readonly headers: SystemHeaders;
  /** Names without `x-amz-meta-`. */
  readonly metadata: Pairs;
  readonly tags: Pairs;
  /** Undefined if it has never been set. */
  readonly legalHold?: boolean;
  readonly retention?: Retention;
}

/** Bytes in the store, which belong to one key. */
export interface Body {
  readonly id: string;
  readonly size: number;
  /** Only a part has one here. */
  readonly checksum?: Checksum;
}

interface VersionIdentity {
  readonly key: string;
  /** A UUID, new with each write. A key's versions are in the order of their ids. */
  readonly id: string;
  /** What S3 shows: the id, or "null" if versioning was not enabled. */
  readonly versionId: string;
  readonly modifiedAtMs: number;
  /** When a newer version came. Undefined for the latest. */
  readonly noncurrentAtMs?: number;
}

export interface ObjectVersion extends VersionIdentity, Attributes {
  readonly deleteMarker?: undefined;
  readonly size: number;
  /** Without quotes, like every ETag here. */
  readonly etag: string;
  readonly checksum?: Checksum;
  /** One, or one for each part. */
  readonly bodies: readonly Body[];
  /** The multipart upload that made it. */
  readonly uploadId?: string;
  /** Derived data that lives exactly as long as this version. */
  readonly kept?: Body;
}

export interface DeleteMarker extends VersionIdentity {
  readonly deleteMarker: true;
}

export type Version = ObjectVersion | DeleteMarker;

export const NULL_VERSION = "null";

export interface Upload {
  readonly key: string;
  readonly uploadId: string;
  readonly initiatedAtMs: number;
  readonly attributes: Attributes;
  readonly checksumAlgorithm?: string;
  readonly checksumType?: Checksum["type"];
}

export interface Part extends Body {
  readonly partNumber: number;
  readonly etag: string;
  readonly modifiedAtMs: number;
}

/** The key of the only record of its section. */
export const ONLY = "";

export const BUCKET = section<Bucket>("bucket");
export const COUNTERS = section<Counters>("counters");
/** By key: its latest version, unless that is a delete marker. A listing of objects reads nothing else. */
export const CURRENT = section<ObjectVersion>("current");
/** By key, then from the newest: every version that is not in CURRENT. */
export const HISTORY = section<Version>("history");
/** By key: the id of its null version, while that is in HISTORY. */
export const NULL_IDS = section<string>("null-id");
/** By key, then upload id. */
export const UPLOADS = section<Upload>("upload");
/** By upload id, then part number. */
export const PARTS = section<Part>("part");
