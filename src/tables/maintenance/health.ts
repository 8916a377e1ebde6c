import type { TableMetadata } from "../table-metadata.js";
import { backlogOf, isSmall, planCompaction, policyOf } from "./compaction-plan.js";
import type { EffectiveConfig } from "./config.js";
import { deleteLoads } from "./delete-load.js";
import type { Inventory } from "./inventory.js";

/** Of the main branch's head, from its manifests alone. */
export interface FileHealth {
  readonly dataFiles: number;
  readonly dataBytes: number;
  /** Below three quarters of the target size. */
  readonly smallFiles: number;
  readonly deleteFiles: number;
  /** Deleted rows included. */
  readonly storedRows: number;
  /** An estimate: an equality delete counts as one row, and a row that is deleted twice counts twice. */
  readonly deleteRatio: number;
  readonly manifests: number;
  /** By how many files a compaction would shrink the table now. */
  readonly backlogFiles: number;
}

export const NO_FILES: FileHealth = {
  dataFiles: 0,
  dataBytes: 0,
  smallFiles: 0,
  deleteFiles: 0,
  storedRows: 0,
  deleteRatio: 0,
  manifests: 0,
  backlogFiles: 0,
};

export function fileHealthOf(
  metadata: TableMetadata,
  inventory: Inventory,
  config: EffectiveConfig["compaction"],
): FileHealth {
  const { files } = inventory;
  const policy = policyOf(config);
  const sum = (numbers: readonly number[]): number => numbers.reduce((total, one) => total + one, 0);
  const storedRows = sum(files.map((file) => file.recordCount));
  const deletedRows = sum([...deleteLoads(files).values()].map(({ rows }) => rows));
  return {
    dataFiles: files.length,
    dataBytes: sum(files.map((file) => file.sizeBytes)),
    smallFiles: files.filter((file) => isSmall(file, policy)).length,
    deleteFiles: inventory.deletes.length,
    storedRows,
    deleteRatio: storedRows === 0 ? 0 : deletedRows / storedRows,
    manifests: inventory.manifestCount,
    backlogFiles: backlogOf(planCompaction(metadata, inventory, policy), inventory),
  };
}
