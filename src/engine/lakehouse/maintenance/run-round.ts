import { hasCode, messageOf } from "../../../base/errors.js";
import { formatTableName } from "../../../tables/catalog/names.js";
import { MAINTENANCE_JOBS, type MaintenanceJob } from "../../../tables/maintenance/config.js";
import {
  type MaintenanceRecord,
  maintenanceRecordOf,
  updateMaintenanceRecord,
} from "../../../tables/maintenance/job-status.js";
import { retiredSnapshotsOf } from "../../../tables/maintenance/retired-snapshots.js";
import { JOBS, sweep } from "./jobs.js";
import type { JobOutcome, RunReport, RunRequest } from "./report.js";
import { Round, type RoundTools } from "./round.js";
import { loadSubject, type Subject } from "./subject.js";

export interface RoundOutcome {
  readonly report: RunReport;
  readonly dueAtMs: number;
  readonly isBehind: boolean;
  /** Some job failed in a way that may pass by itself. */
  readonly shouldRetry: boolean;
}

const TASK_NAMES: Record<MaintenanceJob, string> = {
  compaction: "compaction",
  manifestRewrite: "manifest rewrite",
  snapshotExpiry: "snapshot expiry",
  orphanCleanup: "orphan cleanup",
};

/** Runs a table's jobs in turn, and records how they went. One that fails holds up no other. */
export async function runRound(tools: RoundTools, tableId: string, request?: RunRequest): Promise<RoundOutcome> {
  const { catalog, closing } = tools;
  closing.throwIfAborted();
  const subject = await loadSubject(catalog, tableId);
  const known = await catalog.ledger.read((records) => maintenanceRecordOf(records, tableId));
  const round = new Round(tools, tableId, subject.config, request);
  const jobs: Partial<Record<MaintenanceJob, JobOutcome<MaintenanceJob>>> = {};
  const runs: MaintenanceRecord["runs"] = {};
  let shouldRetry = false;

  for (const job of MAINTENANCE_JOBS.filter((one) => request?.jobs?.includes(one) ?? true)) {
    closing.throwIfAborted();
    const message = reasonToSkip(subject, job, request);
    if (message !== undefined) {
      jobs[job] = { state: "skipped", message };
      continue;
    }
    try {
      const result = await JOBS[job](round, known);
      if (!result) continue;
      jobs[job] = { state: "successful", ...result };
      runs[job] = { atMs: round.nowMs() };
    } catch (error) {
      closing.throwIfAborted();
      if (hasCode(error, "not_found")) throw error;
      const failure = messageOf(error);
      jobs[job] = { state: "failed", message: failure };
      runs[job] = { atMs: round.nowMs(), failure };
      // The others last until the table changes.
      shouldRetry ||= !(["corrupt", "unsupported", "invalid"] as const).some((code) => hasCode(error, code));
      if (request || failure === known.runs[job]?.failure) continue;
      catalog.context.onError(`${TASK_NAMES[job]} of ${formatTableName(subject.record.name)}`, error);
    }
  }
  // What a requested expiry retired must go, although the job is off.
  if (!request && subject.table && jobs.snapshotExpiry?.state === "skipped") {
    const retired = await catalog.ledger.read((records) => retiredSnapshotsOf(records, tableId));
    if (retired.length > 0) await sweep(round, known, { keepsMetadataFiles: true });
  }

  const { dueAtMs, isBehind, dryRun } = round;
  // A commit since the round began, its own too, leaves the stamp stale, and so brings another round.
  const settled = { stamp: subject.stamp, dueAtMs: dueAtMs === Infinity ? undefined : dueAtMs };
  if (!dryRun) {
    await updateMaintenanceRecord(catalog.ledger, tableId, (record) => ({
      runs: { ...record.runs, ...runs },
      settled: request || shouldRetry ? undefined : settled,
    }));
  }
  // Each outcome is under the name of the job that gave it.
  return { report: { dryRun, jobs: jobs as RunReport["jobs"] }, dueAtMs, isBehind, shouldRetry };
}

function reasonToSkip(subject: Subject, job: MaintenanceJob, request: RunRequest | undefined): string | undefined {
  if (!subject.table) return "the table has no metadata yet";
  const isWanted = subject.config[job].enabled || request?.jobs !== undefined;
  return subject.obstacles[job] ?? (isWanted ? undefined : "it is turned off for this table; name it to run it once");
}
