// What Serac's own API can do, as plain values. The routes, the service and the HTTP client all speak these types.
import type { Json } from "../base/json.js";
import type { Metric } from "../kernels/metric.js";
import type { IndexName } from "../vectors/root.js";
import type { Metadata, RowInput } from "../vectors/row.js";

/** Has either `text` or `vector`. */
export interface QueryRequest extends IndexName {
  readonly text?: string;
  readonly vector?: RowInput["vector"];
  /** In S3 Vectors' filter language. */
  readonly filter?: Json;
  readonly topK?: number;
}

export interface QueryHit {
  readonly key: string;
  readonly distance: number;
  /** The value of the index's text field, which is also in `metadata`. */
  readonly text?: string;
  readonly metadata: Metadata;
}

export interface QueryReply {
  readonly hits: readonly QueryHit[];
  readonly warnings?: readonly string[];
}

/** With a `dimension` and no `model`, the index is for the caller's own vectors. */
export interface CreateIndexRequest extends IndexName {
  readonly model?: string;
  readonly textField?: string;
  readonly dimension?: number;
  readonly metric?: Metric;
}

/** `text` is kept in the index's text field, and is embedded unless the row brings its `vector`. */
export interface UpsertRow {
  readonly key: string;
  readonly text?: string;
  readonly vector?: RowInput["vector"];
  readonly metadata?: Metadata;
}

export interface UpsertRequest extends IndexName {
  readonly rows: readonly UpsertRow[];
}

export interface UpsertReply {
  readonly upserted: number;
  /** How many texts outran the model's window, and were embedded by their beginning. */
  readonly truncated: number;
  readonly warnings?: readonly string[];
}

export interface OptimizeRequest extends IndexName {
  /** "full", the default, leaves the fewest segments; "tiers" does only what the background would. */
  readonly merge?: "full" | "tiers";
}

export interface StatusReply extends IndexName {
  readonly dimension: number;
  readonly metric: Metric;
  readonly model?: string;
  readonly textField?: string;
  readonly rows: number;
  readonly unflushedChanges: number;
  readonly segments: readonly { rows: number; deletedRows: number; hasGraph: boolean }[];
  readonly table: {
    readonly metadataLocation: string;
    readonly columns: readonly { field: string; name: string; type: string }[];
  };
}

export interface Operations {
  query(request: QueryRequest): Promise<QueryReply>;
  /** Also creates the bucket, if it is missing. */
  createIndex(request: CreateIndexRequest): Promise<StatusReply>;
  status(name: IndexName): Promise<StatusReply>;
  /** All rows are stored, durably, or none is. */
  upsert(request: UpsertRequest): Promise<UpsertReply>;
  /** Returns when other engines can see every write acknowledged before the call. */
  flush(name: IndexName): Promise<StatusReply>;
  /** Flushes, merges and builds graphs. */
  optimize(request: OptimizeRequest): Promise<StatusReply>;
}

export const DEFAULT_TOP_K = 10;
export const DEFAULT_TEXT_FIELD = "text";
