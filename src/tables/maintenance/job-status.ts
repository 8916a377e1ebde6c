import { checkFormatVersion } from "../../base/errors.js";
import type { Ledger } from "../../storage/ledger/ledger.js";
import { type Records, section } from "../../storage/ledger/records.js";
import { type EffectiveConfig, MAINTENANCE_JOBS, type MaintenanceJob } from "./config.js";

export interface JobStatus {
  readonly state: "never_run" | "successful" | "failed" | "disabled";
  /** In ISO 8601. */
  readonly lastRunAt?: string;
  /** Why it failed, or why it cannot run on this table. */
  readonly message?: string;
}

export type MaintenanceStatus = Readonly<Record<MaintenanceJob, JobStatus>>;

/** What all nodes know of one table's maintenance. */
export interface MaintenanceRecord {
  readonly version: 1;
  readonly runs: Partial<Record<MaintenanceJob, { readonly atMs: number; readonly failure?: string }>>;
  /** When files were last looked over for deletion. */
  readonly sweptAtMs?: number;
  /** The version of the table and of its settings that the last round left, and when time alone brings more work. */
  readonly settled?: { readonly stamp: string; readonly dueAtMs?: number };
  /** The node that compacts. It only saves work: two that compact at once harm nothing. */
  readonly lease?: { readonly nodeId: string; readonly untilMs: number };
  /** A commit of maintenance keeps losing to writers. */
  readonly rightOfWayUntilMs?: number;
  /** Compaction ran, and left too large a backlog. It lapses unless a node is still at work on it. */
  readonly lag?: { readonly backlogFiles: number; readonly untilMs: number };
}

/** By the table's id. */
export const MAINTENANCE = section<MaintenanceRecord>("maintenance");

export async function maintenanceRecordOf(records: Records, tableId: string): Promise<MaintenanceRecord> {
  const record = (await records.get(MAINTENANCE, tableId)) ?? { version: 1, runs: {} };
  checkFormatVersion(MAINTENANCE.prefix + tableId, record.version, 1);
  return record;
}

/** Writes nothing if nothing changes. Gives the new record. */
export function updateMaintenanceRecord(
  ledger: Ledger,
  tableId: string,
  change: (record: MaintenanceRecord) => Partial<MaintenanceRecord>,
): Promise<MaintenanceRecord> {
  return ledger.transact(async (transaction) => {
    const before = await maintenanceRecordOf(transaction, tableId);
    const after = { ...before, ...change(before) };
    if (JSON.stringify(after) !== JSON.stringify(before)) transaction.put(MAINTENANCE, tableId, after);
    return after;
  });
}

export function statusOf(
  { runs }: MaintenanceRecord,
  config: EffectiveConfig,
  obstacles: Partial<Record<MaintenanceJob, string>> = {},
): MaintenanceStatus {
  const statusOfJob = (job: MaintenanceJob): JobStatus => {
    const run = runs[job];
    const lastRunAt = run && new Date(run.atMs).toISOString();
    if (obstacles[job] !== undefined) return { state: "disabled", lastRunAt, message: obstacles[job] };
    if (!config[job].enabled) return { state: "disabled", lastRunAt };
    if (run?.failure !== undefined) return { state: "failed", lastRunAt, message: run.failure };
    return { state: run ? "successful" : "never_run", lastRunAt };
  };
  // It has an entry for each job.
  return Object.fromEntries(MAINTENANCE_JOBS.map((job) => [job, statusOfJob(job)])) as MaintenanceStatus;
}
