import type { Buckets } from "../vectors/catalog/buckets.js";
import type { Indexes } from "../vectors/catalog/indexes.js";
import type { OpenIndexes } from "../vectors/catalog/open-indexes.js";
import type { EraseResult } from "../vectors/maintenance/erase.js";
import type { IndexName, IndexRef } from "../vectors/root.js";

/** What the parts of the engine that handle documents may do with indexes. */
export interface IndexAccess extends Pick<OpenIndexes, "use" | "promote"> {
  readonly buckets: Buckets;
  readonly indexes: Indexes;
  /** Like `use`, but first waits while the memtable is full. */
  readonly write: OpenIndexes["use"];
  erase(name: IndexRef, keyPrefixes: readonly string[]): Promise<EraseResult>;
  /** Erases the dropped indexes that had this name, and leaves alone one that has it now. */
  eraseDropped(name: IndexName): Promise<void>;
  discardSuccessor(name: IndexName, uuid: string): Promise<void>;
}
