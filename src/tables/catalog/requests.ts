// What the catalog is given, and what it answers.
import type { Runtime } from "../../base/runtime.js";
import type { Transaction } from "../../storage/ledger/records.js";
import type { LogContext } from "../../storage/log/follower.js";
import type { Store } from "../../storage/store.js";
import type { OpenTable } from "../open-table.js";
import type { TableSettings } from "../settings.js";
import type { TableMetadata } from "../table-metadata.js";
import type { TableRequirement } from "../updates/requirements.js";
import type { TableUpdate } from "../updates/updates.js";
import type { TableName } from "./names.js";
import type { Places } from "./places.js";
import type { Admit } from "./reach.js";
import type { TableRecord } from "./records.js";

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

export interface TableCommit {
  readonly requirements: readonly TableRequirement[];
  readonly updates: readonly TableUpdate[];
}

export interface TableChange extends TableCommit {
  readonly table: TableRef;
}

export interface CommitOptions {
  /** Maintenance is never slowed. */
  readonly isMaintenance?: boolean;
  /** Asked about each place that the commit brings into a table. By default all are admitted. */
  readonly admit?: Admit;
  /** Called on each attempt with the very version that the commit would replace. It refuses the commit by throwing. */
  check?(base: CatalogTable): void | Promise<void>;
  /** Called in the transaction that makes `next` the table's version, so that records of its own change with it. */
  alongside?(txn: Transaction, next: TableMetadata): Promise<void>;
}

export interface CommittedTable extends CatalogTable {
  /** Why the writer was slowed, if it was. */
  readonly warning?: string;
}

/** Asked at each commit that adds a snapshot, with the table as it left it. The reply waits for `delayMs`. */
export type Throttle = (
  table: CatalogTable,
) => Promise<{ readonly delayMs: number; readonly warning: string } | undefined>;
