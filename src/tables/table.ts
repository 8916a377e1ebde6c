// An Iceberg v2 table as immutable files. Each change writes new files and returns the key of a new metadata file;
// the caller keeps the pointer to the current one, and commits by swapping it.
export { createTable } from "./create-table.js";
export { keyOf, pathOf, type TableContext } from "./location.js";
export type { FileMetrics } from "./metrics.js";
export { reachableKeys } from "./reachable-keys.js";
export { namesLostPartition } from "./lost-partitions.js";
export { stageExpiry, stageRemoval } from "./stage-expiry.js";
export { type AddedFile, type SnapshotChange, type StagedSnapshot, stageSnapshot } from "./stage-snapshot.js";
export { stageTag } from "./stage-tag.js";
export { loadTable } from "./table-files.js";
export { currentSchema, currentSnapshot, defaultSpec, type Snapshot, type TableMetadata } from "./table-metadata.js";
export type { TableVersion } from "./table-version.js";
