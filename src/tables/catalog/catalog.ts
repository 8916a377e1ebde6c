import type { Runtime } from "../../base/runtime.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import type { LogContext } from "../../storage/log/follower.js";
import type { Store } from "../../storage/store.js";
import type { SortOrder } from "../metadata-shapes.js";
import type { OpenTable } from "../open-table.js";
import type { PartitionField } from "../partition.js";
import type { Schema } from "../schema.js";
import type { TableSettings } from "../settings.js";
import type { TableRequirement } from "../updates/requirements.js";
import type { TableUpdate } from "../updates/updates.js";
import type { NamespaceName, TableName } from "./names.js";
import type { Places } from "./places.js";
import type { Attributes, BucketRecord, NamespaceRecord, Properties, TableRecord } from "./records.js";

export interface CatalogContext {
  readonly store: Store;
  readonly runtime: Runtime;
  readonly logSettings: LogContext["settings"];
  readonly settings: TableSettings;
  readonly places: Places;
  readonly background: boolean;
  onError(task: string, error: unknown): void;
}

export interface CatalogTable extends OpenTable {
  readonly record: TableRecord;
}

/** A table by its name, or by the id of its record. */
export type TableRef = TableName | { readonly id: string };

export interface PageRequest {
  readonly prefix?: string;
  /** The `next` of the page before. */
  readonly after?: string;
  readonly limit: number;
}

export interface Page<Item> {
  readonly items: Item[];
  readonly next?: string;
}

/** Field ids are assigned afresh, as Iceberg's catalogs do. `format-version` among the properties chooses the version. */
export interface TableDefinition {
  readonly schema: Schema;
  readonly partitionFields?: readonly (Omit<PartitionField, "field-id"> & { readonly "field-id"?: number })[];
  readonly sortOrder?: SortOrder;
  readonly properties?: Properties;
  readonly location?: string;
}

export interface TableCommit {
  readonly requirements: readonly TableRequirement[];
  readonly updates: readonly TableUpdate[];
}

export interface CommitOptions {
  /** Maintenance is never slowed. */
  readonly isMaintenance?: boolean;
}

export interface CommittedTable extends CatalogTable {
  /** Why the writer was slowed, if it was. */
  readonly warning?: string;
}

/** Asked before each commit that adds a snapshot. */
export type Throttle = (
  table: CatalogTable,
) => Promise<{ readonly delayMs: number; readonly warning: string } | undefined>;

const todo = (): never => {
  throw new Error("TODO");
};

/** Table buckets, namespaces and tables, in one ledger. A stale commit is a "conflict", and surely did not apply. */
export class Catalog {
  /** Other parts keep sections of their own in it, so that they change together with the tables. */
  readonly ledger!: Ledger;
  throttle: Throttle | undefined;

  constructor(readonly context: CatalogContext) {}

  /** Called after this node changes or drops a table. Returns a way to stop listening. */
  onTableChange(_listener: (record: TableRecord) => void): () => void {
    return () => {};
  }

  createBucket(_name: string, _attributes?: Attributes): Promise<BucketRecord> {
    return todo();
  }
  getBucket(_name: string): Promise<BucketRecord> {
    return todo();
  }
  listBuckets(_page: PageRequest): Promise<Page<BucketRecord>> {
    return todo();
  }
  updateBucket(_name: string, _change: (attributes: Attributes) => Attributes): Promise<BucketRecord> {
    return todo();
  }
  deleteBucket(_name: string): Promise<void> {
    return todo();
  }

  createNamespace(_name: NamespaceName, _properties?: Properties): Promise<NamespaceRecord> {
    return todo();
  }
  getNamespace(_name: NamespaceName): Promise<NamespaceRecord> {
    return todo();
  }
  /** The children of `parent`, whose namespace may be empty. */
  listNamespaces(_parent: NamespaceName, _page: PageRequest): Promise<Page<NamespaceRecord>> {
    return todo();
  }
  updateNamespace(_name: NamespaceName, _change: (properties: Properties) => Properties): Promise<NamespaceRecord> {
    return todo();
  }
  dropNamespace(_name: NamespaceName): Promise<void> {
    return todo();
  }

  /** Without a definition, the table has a location and no metadata yet. */
  createTable(_name: TableName, _definition?: TableDefinition, _attributes?: Attributes): Promise<TableRecord> {
    return todo();
  }
  registerTable(_name: TableName, _metadataLocation: string): Promise<CatalogTable> {
    return todo();
  }
  getTable(_table: TableRef): Promise<TableRecord> {
    return todo();
  }
  loadTable(_table: TableRef): Promise<CatalogTable> {
    return todo();
  }
  /** Without a namespace, those of the whole bucket. `prefix` is of the table's own name. */
  listTables(
    _within: { bucket: string; namespace?: readonly string[] },
    _page: PageRequest,
  ): Promise<Page<TableRecord>> {
    return todo();
  }
  /** Of every bucket. */
  allTables(): Promise<TableRecord[]> {
    return todo();
  }
  updateTable(_table: TableRef, _change: (attributes: Attributes) => Attributes): Promise<TableRecord> {
    return todo();
  }
  renameTable(_from: TableName, _to: TableName, _versionToken?: string): Promise<void> {
    return todo();
  }
  /** With `purge`, its files go after the readers' grace period. */
  dropTable(_name: TableName, _options: { purge: boolean; versionToken?: string }): Promise<void> {
    return todo();
  }

  commit(_table: TableRef, _commit: TableCommit, _options?: CommitOptions): Promise<CommittedTable> {
    return todo();
  }
  /** A commit of a metadata file that the client wrote. */
  setMetadataLocation(_name: TableName, _metadataLocation: string, _versionToken: string): Promise<CommittedTable> {
    return todo();
  }

  /** Raises the table's `cutoffMs`, and gives the table as it was at that moment or later. */
  publishCutoff(_table: TableRef, _cutoffMs: number): Promise<CatalogTable> {
    return todo();
  }
  /** Whether another table's location is this one's, within it or around it. Then nothing may delete files there. */
  sharesLocation(_record: TableRecord): Promise<boolean> {
    return todo();
  }
  /** Claims a snapshot until `read` settles. A short read writes nothing: the readers' grace period covers it. */
  whileReading<T>(_tableId: string, _snapshotId: string | undefined, read: () => Promise<T>): Promise<T> {
    return read();
  }
  /** The snapshots that readers on any node have claimed. */
  claimedSnapshots(_tableId: string): Promise<Set<string>> {
    return todo();
  }

  async resume(): Promise<void> {}
  async close(): Promise<void> {}
}
