/** Each job is on unless `enabled` is false, or the table was registered and nothing says true. */
export interface MaintenanceConfig {
  readonly compaction?: { readonly enabled?: boolean; readonly targetFileSizeMB?: number };
  readonly manifestRewrite?: { readonly enabled?: boolean };
  readonly snapshotExpiry?: {
    readonly enabled?: boolean;
    readonly minSnapshotsToKeep?: number;
    readonly maxSnapshotAgeHours?: number;
  };
  readonly orphanCleanup?: { readonly enabled?: boolean; readonly olderThanHours?: number };
}
