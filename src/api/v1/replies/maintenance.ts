import { z } from "zod";
import { MAINTENANCE_JOBS, maintenanceConfigShape } from "../../../tables/maintenance/config.js";
import { amount, component, count, flag, forEach, text, texts, time } from "./values.js";

const { compaction, manifestRewrite, snapshotExpiry, orphanCleanup } = maintenanceConfigShape.shape;

const filled = <Shape extends z.ZodRawShape>(job: z.ZodOptional<z.ZodObject<Shape>>) =>
  z.object(job.unwrap().shape).required();

const config = component("MaintenanceReport", {
  config: z
    .object({
      compaction: filled(compaction),
      manifestRewrite: filled(manifestRewrite),
      snapshotExpiry: filled(snapshotExpiry),
      orphanCleanup: filled(orphanCleanup),
    })
    .describe("With the defaults filled in."),
  overrides: z.object(maintenanceConfigShape.shape).describe("What was set on this very table or bucket."),
});

const notDone = component("JobNotDone", { state: z.enum(["failed", "skipped"]), message: text });

const outcome = <Shape extends z.ZodRawShape>(results: Shape) =>
  z.union([z.object({ state: z.literal("successful"), ...results }), notDone]).optional();

const jobStatus = component("JobStatus", {
  state: z.enum(["never_run", "successful", "failed", "disabled"]),
  lastRunAt: time.optional(),
  message: text.optional(),
});

export const MAINTENANCE_REPLIES = {
  tableHealth: component("TableHealth", {
    snapshot: text.optional(),
    dataFiles: count,
    dataBytes: count,
    smallFiles: count,
    deleteFiles: count,
    storedRows: count,
    deleteRatio: amount,
    manifests: count,
    backlogFiles: count.describe("By how many files a compaction would shrink the table now."),
    targetFileSizeMB: amount,
    snapshots: count,
    retiredSnapshots: count,
    maxBacklogFiles: count,
    keepsUp: flag.describe("Whether the backlog is within its limit, and compaction does not fail on it."),
    writerDelayMs: amount,
    jobs: forEach(MAINTENANCE_JOBS, jobStatus),
  }),
  maintainTable: component("MaintenanceRun", {
    dryRun: flag,
    jobs: z.object({
      compaction: outcome({
        removedDataFiles: count,
        removedDeleteFiles: count,
        addedDataFiles: count,
        rewrittenBytes: count,
        backlogFiles: count,
      }),
      manifestRewrite: outcome({ removedManifests: count, addedManifests: count }),
      snapshotExpiry: outcome({ expiredSnapshots: count, expiredRefs: texts, deletedFiles: count }),
      orphanCleanup: outcome({ files: count, bytes: count, paths: texts }),
    }),
  }),
  getTableMaintenance: config,
  setTableMaintenance: config,
  getBucketMaintenance: config,
  setBucketMaintenance: config,
};
