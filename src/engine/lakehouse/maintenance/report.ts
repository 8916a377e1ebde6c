import type { Compaction } from "../../../tables/maintenance/compact.js";
import type { EffectiveConfig, MaintenanceConfig, MaintenanceJob } from "../../../tables/maintenance/config.js";
import type { FileHealth } from "../../../tables/maintenance/health.js";
import type { MaintenanceStatus } from "../../../tables/maintenance/job-status.js";
import type { ManifestRewrite } from "../../../tables/maintenance/rewrite-manifests.js";

/** What it leaves out stays as it is. */
export interface ConfigChange extends MaintenanceConfig {
  /** First forgets all that was set. */
  readonly reset?: boolean;
}

export interface ConfigReport {
  /** With the defaults filled in. */
  readonly config: EffectiveConfig;
  /** What was set on this very table or bucket. */
  readonly overrides: MaintenanceConfig;
}

export interface RunRequest {
  /** These run even if they are disabled. By default, those that are enabled. */
  readonly jobs?: readonly MaintenanceJob[];
  /** Says what would be done, and writes nothing. */
  readonly dryRun?: boolean;
  /** For orphan cleanup, in place of the table's setting. */
  readonly olderThanHours?: number;
}

export interface JobResults {
  readonly compaction: Compaction & {
    /** What it left, by its time limit or because writers went on. */
    readonly backlogFiles: number;
  };
  readonly manifestRewrite: ManifestRewrite;
  readonly snapshotExpiry: {
    readonly expiredSnapshots: number;
    readonly expiredRefs: readonly string[];
    /** Those whose grace period had ended. A dry run does not count them. */
    readonly deletedFiles: number;
  };
  readonly orphanCleanup: {
    readonly files: number;
    readonly bytes: number;
    /** Of the first thousand. */
    readonly paths: readonly string[];
  };
}

export type JobOutcome<Job extends MaintenanceJob> =
  | ({ readonly state: "successful" } & JobResults[Job])
  | { readonly state: "failed" | "skipped"; readonly message: string };

export interface RunReport {
  readonly dryRun: boolean;
  readonly jobs: { [Job in MaintenanceJob]?: JobOutcome<Job> };
}

export interface HealthReport extends FileHealth {
  readonly snapshot?: string;
  readonly targetFileSizeMB: number;
  readonly snapshots: number;
  /** Expired snapshots whose files wait out the readers' grace period. */
  readonly retiredSnapshots: number;
  readonly maxBacklogFiles: number;
  /** Whether the backlog is within its limit, and compaction does not fail on it. */
  readonly keepsUp: boolean;
  /** By how much each commit is delayed now. */
  readonly writerDelayMs: number;
  readonly jobs: MaintenanceStatus;
}
