// What Serac's own API can do with a bucket of objects, as plain values.
import type { EmbeddingPolicy } from "../../objects/policy-record.js";
import type { WorkState } from "../../objects/work-queue.js";
import type { Metadata } from "../../vectors/row.js";
import type { Role } from "./targets.js";

export interface BucketName {
  readonly bucket: string;
}

type IndexOfPolicy = Pick<EmbeddingPolicy, "vectorBucket" | "index">;

export type PolicyInput = IndexOfPolicy & Partial<EmbeddingPolicy>;

export interface BucketStatusRequest extends BucketName {
  /** Asks about one object instead of the whole bucket. */
  readonly key?: string;
  /** Waits up to this many seconds for the state to be other than "pending". */
  readonly wait?: number;
}

export interface ObjectStatus {
  readonly key: string;
  readonly state: WorkState;
  /** Why it is skipped or failed, or why its last attempt failed. */
  readonly reason?: string;
  /** The failed attempts since its last change. */
  readonly attempts?: number;
  readonly chunks?: number;
}

export interface BucketStatus {
  /** "failed" if nothing is pending and some object has failed. */
  readonly state: Exclude<WorkState, "skipped">;
  /** What holds the bucket up, if anything is known to. */
  readonly reason?: string;
  /** Objects by state. Pending ones include those whose chunks are yet to be removed. */
  readonly counts: Readonly<Record<WorkState, number>>;
  /** Present while a change of model or chunking is built. Until it ends, queries reach chunks made as `serving` says. */
  readonly rebuild?: { readonly serving: Pick<EmbeddingPolicy, "model" | "chunkSize" | "chunkOverlap"> };
}

export interface ProblemsRequest extends BucketName {
  /** Start after this key. */
  readonly after?: string;
  readonly limit?: number;
}

export interface ProblemsReply {
  readonly objects: readonly ObjectStatus[];
  /** Pass it as `after` for the next page. */
  readonly next?: string;
}

export interface RetryRequest extends BucketName {
  /** By default, every failed object and every one that waits for its next attempt. */
  readonly keys?: readonly string[];
}

export interface DerivedRequest extends BucketName {
  readonly key: string;
  /** Adds the text and the vector of each chunk. Then a list has at most 1,000 chunks. */
  readonly content?: boolean;
  /** The number of the first chunk of each list. */
  readonly from?: number;
}

export interface DerivedChunks {
  readonly chunkCount: number;
  readonly chunks: readonly {
    readonly key: string;
    readonly metadata: Metadata;
    readonly vector?: readonly number[];
  }[];
}

export interface DerivedReply {
  readonly indexes: readonly (IndexOfPolicy & DerivedChunks & { readonly role: Role })[];
  /** The copies that are kept with locked versions. */
  readonly kept: readonly (DerivedChunks & { readonly versionId: string })[];
}

export interface PurgeReply {
  /** How many of the keys had a version. */
  readonly purged: number;
  /** The others, which were deleted earlier or never there. What is left of them goes too. */
  readonly notFound: readonly string[];
  /** The tags whose snapshots had to go. */
  readonly removedTags: readonly (IndexOfPolicy & { readonly tag: string })[];
}

export interface PolicyOperations {
  /** Makes the index if it is missing, and backfills what the bucket holds. Returns the policy with its defaults. */
  setEmbeddingPolicy(request: BucketName & PolicyInput): Promise<EmbeddingPolicy>;
  getEmbeddingPolicy(name: BucketName): Promise<EmbeddingPolicy>;
  /** The chunks stay, until their objects change. */
  deleteEmbeddingPolicy(name: BucketName): Promise<void>;
  bucketStatus(request: BucketStatusRequest): Promise<ObjectStatus | BucketStatus>;
  /** In key order. */
  listFailed(request: ProblemsRequest): Promise<ProblemsReply>;
  listSkipped(request: ProblemsRequest): Promise<ProblemsReply>;
  retry(request: RetryRequest): Promise<{ queued: number }>;
  listDerived(request: DerivedRequest): Promise<DerivedReply>;
  /** Deletes every version of the keys, and returns once no file holds their content. */
  purge(request: BucketName & { readonly keys: readonly string[] }): Promise<PurgeReply>;
}
