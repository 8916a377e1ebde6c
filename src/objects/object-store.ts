import type { Runtime } from "../base/runtime.js";
import type { Ledger } from "../storage/ledger/ledger.js";
import type { ByteRange, Store } from "../storage/store.js";
import type * as R from "./records.js";
import type * as Q from "./requests.js";

export interface ObjectSettings {
  readonly rootTrustMs: number;
  readonly logGraceMs: number;
  readonly retentionMs: number;
}

export declare class Buckets {
  create(name: string, options?: { objectLock?: boolean }): Promise<R.Bucket>;
  get(name: string): Promise<R.Bucket>;
  /** In the order of their names. */
  list(options?: { prefix?: string; after?: string; limit?: number }): Promise<R.Bucket[]>;
  delete(name: string): Promise<void>;
  setVersioning(name: string, versioning: "enabled" | "suspended"): Promise<void>;
  /** An empty list removes them. */
  setTags(name: string, tags: R.Pairs): Promise<void>;
  setLock(name: string, lock: R.LockConfiguration): Promise<void>;
  /** An empty list removes them. */
  setLifecycle(name: string, rules: readonly R.LifecycleRule[]): Promise<void>;
}

export declare class Uploads {
  create(request: Q.CreateUploadRequest): Promise<R.Upload>;
  get(name: Q.UploadName): Promise<R.Upload>;
  putPart(request: Q.PartRequest): Promise<R.Part>;
  copyPart(request: Q.CopyPartRequest): Promise<{ part: R.Part; source: Q.Found }>;
  listParts(request: Q.ListPartsRequest): Promise<Q.PartListing>;
  list(request: Q.ListRequest): Promise<Q.Listing<R.Upload>>;
  complete(request: Q.CompleteRequest): Promise<Q.Found>;
  abort(name: Q.UploadName): Promise<void>;
}

/** The signatures; the bodies follow. */
export declare class ObjectStore {
  readonly buckets: Buckets;
  readonly uploads: Uploads;
  onOpen: (bucket: string, ledger: Ledger) => void;
  constructor(options: { store: Store; runtime: Runtime; settings: ObjectSettings });

  put(request: Q.PutRequest): Promise<Q.Found>;
  /** A GET is this and then `readBody(bucket, version, range)`. Tags and locks are read from the version. */
  head(request: Q.ReadRequest): Promise<Q.ReadResult>;
  readBody(bucket: string, version: R.ObjectVersion, range?: ByteRange): AsyncGenerator<Uint8Array>;
  copy(request: Q.CopyRequest): Promise<Q.CopyResult>;
  delete(request: { bucket: string } & Q.DeleteTarget & Q.Bypass): Promise<Q.Deleted>;
  deleteMany(
    bucket: string,
    targets: readonly Q.DeleteTarget[],
    options?: Q.Bypass,
  ): Promise<(Q.Deleted | Q.NotDeleted)[]>;
  list(request: Q.ListRequest): Promise<Q.Listing<R.ObjectVersion>>;
  listVersions(request: Q.ListRequest): Promise<Q.VersionListing>;
  setTags(name: Q.VersionName, tags: R.Pairs): Promise<Q.Found>;
  setLegalHold(name: Q.VersionName, on: boolean): Promise<Q.Found>;
  setRetention(name: Q.VersionName, retention: R.Retention | undefined, options?: Q.Bypass): Promise<Q.Found>;

  keep(bucket: string, key: string, id: string, bytes: Uint8Array): Promise<void>;
  readKept(bucket: string, version: R.ObjectVersion): Promise<Uint8Array | undefined>;
  eraseBodies(bucket: string, key: string, beforeMs: number): Promise<void>;
  ledgerOf(bucket: string): Promise<Ledger>;
  namesEverUsed(): Promise<string[]>;
  upkeepDueAtMs(bucket: string): number | undefined;
  upkeep(bucket: string): Promise<void>;
  close(): Promise<void>;
}
