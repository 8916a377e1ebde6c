// What the operations on tables take and give. It holds types alone, so the command line loads no engine for it.
import type { Json, JsonObject } from "../../../base/json.js";
import type { ScanReport } from "../../../query/tables/scan-table.js";
import type { Properties } from "../../../tables/catalog/records.js";
import type { Alteration } from "../../../tables/write/plan-alteration.js";
import type { TablePins } from "../joins/joins.js";

export interface TableRequest {
  readonly bucket: string;
  /** A namespace and a name, joined by dots. */
  readonly table: string;
}

export interface ColumnInput {
  readonly name: string;
  readonly type: string;
  readonly required?: boolean;
  readonly doc?: string;
}

export interface CreateTableRequest extends TableRequest {
  /** A string holds one or more, as in `id long not null, tags list<string>`. */
  readonly columns: readonly (string | ColumnInput)[];
  readonly partitionBy?: readonly string[];
  /** The columns that identify a row. Nothing enforces that they do. */
  readonly identifiers?: readonly string[];
  readonly properties?: Properties;
  readonly location?: string;
}

export type AlterTableRequest = TableRequest & Alteration;

/** At most one. */
export interface SnapshotSelector {
  /** A branch or a tag. */
  readonly ref?: string;
  readonly snapshot?: string;
  /** An ISO time, or either of the above. */
  readonly asOf?: string;
}

export interface SnapshotDescription {
  /** A 64-bit integer, as text. */
  readonly id: string;
  readonly parentId?: string;
  readonly timestamp: string;
  readonly operation?: string;
  readonly summary: Properties;
  readonly tags: readonly string[];
  readonly branches: readonly string[];
}

export interface TableDescription extends TableRequest {
  readonly formatVersion: number;
  readonly location: string;
  readonly metadataLocation: string;
  readonly columns: readonly (ColumnInput & { readonly id: number; readonly required: boolean })[];
  readonly identifiers: readonly string[];
  readonly partitionBy: readonly string[];
  readonly properties: Properties;
  readonly refs: readonly { readonly name: string; readonly type: "branch" | "tag"; readonly snapshot: string }[];
  /** The current one, if there is any. */
  readonly snapshot?: SnapshotDescription;
}

export interface ListTablesReply {
  readonly tables: readonly (TableRequest & { readonly location: string; readonly modified: string })[];
}

export interface HistoryReply {
  /** The oldest first. A snapshot that was rolled back, or is of another branch, is no ancestor of the current one. */
  readonly snapshots: readonly (SnapshotDescription & { readonly isAncestor: boolean })[];
}

export interface StagePartRequest extends TableRequest {
  readonly rows: readonly Json[];
}

export interface AppendRequest extends TableRequest {
  readonly rows?: readonly Json[];
  /** Staged earlier, and committed with `rows`. */
  readonly parts?: readonly string[];
  readonly branch?: string;
  /** The same request under the same key, within an hour, gets the first one's reply and changes nothing. */
  readonly idempotencyKey?: string;
}

export interface WriteReply {
  /** The one that the write made. Absent if it changed nothing. */
  readonly snapshot?: string;
  readonly warnings?: readonly string[];
}

export interface AppendReply extends WriteReply {
  readonly appended: number;
  readonly files: number;
}

export interface DeleteRowsRequest extends TableRequest {
  readonly where: string;
  readonly params?: JsonObject;
  readonly branch?: string;
}

export interface DeleteRowsReply extends WriteReply {
  readonly deleted: number;
  /** The data files of which no row was left. */
  readonly droppedFiles: number;
  readonly deleteFiles: number;
  /** The snapshots at which subqueries read their tables. */
  readonly tables?: TablePins;
}

export interface ScanTableRequest extends TableRequest, SnapshotSelector {
  readonly where?: string;
  readonly params?: JsonObject;
  readonly select?: readonly string[];
  readonly limit?: number;
  readonly cursor?: string;
  readonly explain?: boolean;
}

export interface ScanTableReply {
  readonly columns: readonly string[];
  readonly rows: readonly JsonObject[];
  readonly snapshot?: string;
  /** The snapshots at which subqueries read their tables. */
  readonly tables?: TablePins;
  readonly nextCursor?: string;
  readonly plan?: ScanReport;
}

export interface RefRequest extends TableRequest {
  readonly name: string;
}

export interface SetRefRequest extends RefRequest, SnapshotSelector {
  /** Moves one that exists. */
  readonly replace?: boolean;
}

export interface RollBackRequest extends TableRequest, SnapshotSelector {
  readonly branch?: string;
}

export interface RefReply {
  readonly snapshot: SnapshotDescription;
  /** Where it was before, if it moved. */
  readonly previous?: string;
}
