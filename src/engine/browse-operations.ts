// What Serac's own API can tell of what a store holds, and do to whole indexes and objects, as plain values.
import type { Metric } from "../kernels/metric.js";
import type { IndexName } from "../vectors/root.js";
import type { EmbeddingPolicy } from "../objects/policy-record.js";
import type { BucketName, ObjectStatus } from "./policies/operations.js";

export interface PageRequest {
  /** The `next` of the page before. */
  readonly after?: string;
  /** 1,000 by default, and at most. */
  readonly limit?: number;
}

export interface PageReply {
  /** Present if more may follow. */
  readonly next?: string;
}

export interface IndexSummary extends IndexName {
  readonly dimension: number;
  readonly metric: Metric;
  readonly model?: string;
  readonly textField?: string;
  /** An ISO time. */
  readonly created: string;
}

export interface FieldSummary {
  readonly name: string;
  /** A declared column's type. Otherwise what its rows have held: "string", "number", "boolean", "list", "object" or "mixed". */
  readonly type: string;
  readonly declared: boolean;
  /** Whether a condition may name it. */
  readonly filterable: boolean;
}

export interface BucketSummary extends BucketName {
  readonly created: string;
  readonly policy?: EmbeddingPolicy;
}

export interface ObjectName extends BucketName {
  readonly key: string;
}

export interface ObjectSummary extends Partial<Omit<ObjectStatus, "key">> {
  readonly key: string;
  readonly size: number;
  readonly modified: string;
  /** As in its chunks. */
  readonly version: string;
  readonly contentType?: string;
  /** Such as "gzip", if it was stored compressed. */
  readonly contentEncoding?: string;
}

export interface PutObjectRequest extends ObjectName {
  readonly size: number;
  read(): AsyncIterable<Uint8Array>;
  readonly contentType?: string;
  readonly contentEncoding?: string;
  readonly metadata?: Readonly<Record<string, string>>;
  readonly tags?: Readonly<Record<string, string>>;
}

export interface ObjectContent {
  readonly size: number;
  readonly contentType?: string;
  /** Such as "gzip". The body is never decoded. Over HTTP it is the header `serac-content-encoding`. */
  readonly contentEncoding?: string;
  readonly body: AsyncIterable<Uint8Array>;
}

export interface BrowseOperations {
  /** Bucket by bucket; of all vector buckets, or of one. */
  listIndexes(
    request: Partial<BucketName> & PageRequest,
  ): Promise<{ readonly indexes: readonly IndexSummary[] } & PageReply>;
  /** Deletes its rows and its history. */
  deleteIndex(name: IndexName): Promise<void>;
  /** The fields that its rows have, flushed or not, by name. */
  listFields(name: IndexName): Promise<{ readonly fields: readonly FieldSummary[] }>;
  /** The buckets of objects, by name. */
  listBuckets(request: PageRequest): Promise<{ readonly buckets: readonly BucketSummary[] } & PageReply>;
  /** Does nothing if it exists. */
  createBucket(name: BucketName): Promise<BucketSummary>;
  /** By key. Under an embedding policy, each has its state. */
  listObjects(
    request: BucketName & PageRequest & { readonly prefix?: string },
  ): Promise<{ readonly objects: readonly ObjectSummary[] } & PageReply>;
  /** As S3's PutObject. */
  putObject(request: PutObjectRequest): Promise<ObjectSummary>;
  getObject(name: ObjectName): Promise<ObjectContent>;
  /** As S3's DeleteObject, so a missing key is no error. */
  deleteObject(name: ObjectName): Promise<void>;
}
