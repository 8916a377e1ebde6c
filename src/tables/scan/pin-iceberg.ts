import type { OpenTable } from "../open-table.js";
import type { PinnedTable } from "../pinned-table.js";

/** At most one. With none, the current snapshot. */
export interface SnapshotChoice {
  readonly ref?: string;
  readonly snapshotId?: string;
  readonly asOfMs?: number;
}

/** Makes no request. An unknown ref or snapshot is "not_found". */
export function pinIceberg(_table: OpenTable, _choice: SnapshotChoice = {}): PinnedTable {
  throw new Error("TODO");
}
