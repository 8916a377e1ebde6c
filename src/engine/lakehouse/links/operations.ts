// The requests and replies of links, as /v1 and the command line have them.
import type { Metric } from "../../../kernels/metric.js";
import type { IndexName } from "../../../vectors/root.js";
import type { TableSource } from "../sources/table-source.js";

/** What is fixed when a link is made. A field within a struct is named `a.b`. */
export interface LinkSettings {
  /** The column that keywords search, and that is embedded unless there is a vector column. */
  readonly text?: string;
  readonly vector?: string;
  /** By default the table's identifier fields. With none, a row's key is a hash of its values. */
  readonly key?: readonly string[];
  /** With a vector column, the model that made the vectors: it embeds queries alone. */
  readonly model?: string;
  /** By default the model's, or the commonest length among the table's first vectors. */
  readonly dimension?: number;
  readonly metric?: Metric;
  readonly language?: string;
}

export interface LinkRequest extends IndexName, LinkSettings {
  readonly source: TableSource;
}

export type SkipReason =
  | "null_vector"
  | "zero_vector"
  | "non_finite_vector"
  | "wrong_length_vector"
  | "empty_text"
  | "refused_text"
  | "bad_key"
  | "too_large";

/** What is wrong with a row. With "omitted_value" the row is in the index, less one or more of its values. */
export interface Flaw {
  readonly reason: SkipReason | "omitted_value";
  readonly message: string;
}

export interface FlawedRow extends Flaw {
  readonly file: string;
  readonly position: number;
  readonly key?: string;
}

export interface LinkSnapshot {
  /** Null for a table that has no snapshot yet. */
  readonly id: string | null;
  readonly timestamp?: string;
}

export interface LinkStatus extends IndexName {
  readonly source: TableSource;
  /** "behind" has changes to apply, and no node is at them. The index serves in every state. */
  readonly state: "synced" | "syncing" | "rebuilding" | "behind" | "failed";
  /** By the names that the columns have in the index. */
  readonly text?: string;
  readonly vector?: string;
  readonly key: readonly string[];
  readonly model?: string;
  /** The snapshot that the index last equalled. */
  readonly synced?: LinkSnapshot & { readonly syncedAt: string };
  /** These two are absent while the table cannot be read. */
  readonly newest?: LinkSnapshot;
  readonly lag?: { readonly seconds: number; readonly files: number };
  readonly rows: number;
  readonly skipped: {
    readonly rows: number;
    readonly reasons: Partial<Record<SkipReason, number>>;
    readonly samples: readonly FlawedRow[];
  };
  readonly omittedValues: { readonly rows: number; readonly samples: readonly FlawedRow[] };
  readonly omittedColumns: readonly string[];
  /** Rows beyond the first of their key, and some of those keys. */
  readonly duplicates: { readonly rows: number; readonly keys: readonly string[] };
  /** Since the link was made. */
  readonly texts: { readonly embedded: number; readonly reused: number };
  readonly lastError?: { readonly message: string; readonly at: string };
}
