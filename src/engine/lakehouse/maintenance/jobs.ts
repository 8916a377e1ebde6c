// Each job gives what it did, or undefined if its time has not come.
import { HOUR_MS, type MaintenanceJob } from "../../../tables/maintenance/config.js";
import { expireSnapshots } from "../../../tables/maintenance/expire-snapshots.js";
import { currentManifests } from "../../../tables/maintenance/inventory.js";
import { type MaintenanceRecord, updateMaintenanceRecord } from "../../../tables/maintenance/job-status.js";
import { planManifestRewrite } from "../../../tables/maintenance/manifest-plan.js";
import { removeOrphans } from "../../../tables/maintenance/orphan-files.js";
import { rewriteManifests } from "../../../tables/maintenance/rewrite-manifests.js";
import { sweepRetired } from "../../../tables/maintenance/sweep-retired.js";
import { CompactionJob } from "./compaction-job.js";
import type { JobResults } from "./report.js";
import type { Round } from "./round.js";

/** A sweep reads the manifest list of every snapshot, so it waits for several rounds' worth. */
const SWEEPS_PER_GRACE = 4;
const ORPHAN_PERIOD_MS = 24 * HOUR_MS;
const MAX_REPORTED_PATHS = 1000;

export const JOBS: {
  readonly [Job in MaintenanceJob]: (round: Round, known: MaintenanceRecord) => Promise<JobResults[Job] | undefined>;
} = {
  compaction: (round) => new CompactionJob(round).run(),

  async manifestRewrite(round) {
    const isQuiet = round.isRequested || round.quietAtMs(await round.load()) <= round.nowMs();
    const result = await rewriteManifests(round.tools.catalog, round.tableId, { isQuiet, dryRun: round.dryRun });
    if (isQuiet) return result;
    const table = await round.load();
    const onceQuiet = planManifestRewrite(table.metadata, await currentManifests(table), true);
    if (onceQuiet.length > 0) round.comeBackWhenQuiet(table);
    return result;
  },

  async snapshotExpiry(round, known) {
    const { tools, tableId, config, dryRun } = round;
    const { snapshots, refs, nextAtMs } = await expireSnapshots(tools.catalog, tableId, config.snapshotExpiry, {
      dryRun,
    });
    round.comeBackAt(nextAtMs);
    const deletedFiles = dryRun ? 0 : await sweep(round, known, { keepsMetadataFiles: false });
    return { expiredSnapshots: snapshots, expiredRefs: refs, deletedFiles };
  },

  async orphanCleanup(round, { runs }) {
    const olderThanHours = round.request?.olderThanHours ?? round.config.orphanCleanup.olderThanHours;
    const { record, metadata } = await round.load();
    const ageMs = olderThanHours * HOUR_MS;
    // Daily, until what was left around the last commit is old enough to be taken.
    const dueAfter = (lastRunAtMs: number): number =>
      lastRunAtMs > metadata["last-updated-ms"] + ageMs + HOUR_MS
        ? Infinity
        : Math.max(lastRunAtMs + ORPHAN_PERIOD_MS, record.isRegistered ? 0 : record.createdAtMs + ageMs);
    const last = runs.orphanCleanup;
    const dueAtMs = last?.failure === undefined ? dueAfter(last?.atMs ?? 0) : last.atMs + HOUR_MS;
    if (!round.isRequested && dueAtMs > round.nowMs()) return void round.comeBackAt(dueAtMs);
    const orphans = await removeOrphans(round.tools.catalog, round.tableId, {
      olderThanHours,
      dryRun: round.dryRun,
      signal: round.tools.closing,
    });
    round.comeBackAt(dueAfter(round.nowMs()));
    return {
      files: orphans.length,
      bytes: orphans.reduce((sum, { sizeBytes }) => sum + sizeBytes, 0),
      paths: orphans.slice(0, MAX_REPORTED_PATHS).map(({ path }) => path),
    };
  },
};

/** Returns how many files it deleted. */
export async function sweep(
  round: Round,
  { sweptAtMs: lastAtMs = -Infinity }: MaintenanceRecord,
  options: { keepsMetadataFiles: boolean },
): Promise<number> {
  const { catalog } = round.tools;
  const periodMs = catalog.context.settings.readerGraceMs / SWEEPS_PER_GRACE;
  const sweptAtMs = round.nowMs();
  if (!round.isRequested && sweptAtMs < lastAtMs + periodMs) {
    round.comeBackAt(lastAtMs + periodMs);
    return 0;
  }
  const { deletedFiles, nextAtMs } = await sweepRetired(catalog, round.tableId, {
    ...options,
    signal: round.tools.closing,
  });
  await updateMaintenanceRecord(catalog.ledger, round.tableId, () => ({ sweptAtMs }));
  round.comeBackAt(Math.max(nextAtMs, sweptAtMs + periodMs));
  return deletedFiles;
}
