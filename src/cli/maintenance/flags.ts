import { InvalidArgumentError } from "commander";
import { MIB } from "../../base/bytes.js";
import { quote } from "../../base/errors.js";
import type { MaintenanceJob } from "../../tables/maintenance/config.js";
import { parseSize } from "../flags.js";
import type { TableFlags } from "../tables/table-flags.js";

/** As the command line spells them, in the order in which they run. */
export const JOB_NAMES: Readonly<Record<MaintenanceJob, string>> = {
  compaction: "compaction",
  manifestRewrite: "manifests",
  snapshotExpiry: "expiry",
  orphanCleanup: "orphans",
};

// The keys of a record of jobs are jobs.
export const JOBS = Object.keys(JOB_NAMES) as MaintenanceJob[];
export const JOB_CHOICES = Object.values(JOB_NAMES).join(", ");

export interface MaintainFlags extends TableFlags {
  readonly job?: MaintenanceJob[];
  readonly dryRun?: boolean;
  readonly orphanAge?: number;
}

export interface ConfigFlags extends TableFlags {
  readonly enable?: MaintenanceJob[];
  readonly disable?: MaintenanceJob[];
  readonly targetFileSize?: number;
  readonly maxBacklog?: number;
  readonly minSnapshots?: number;
  readonly maxSnapshots?: number;
  readonly snapshotAge?: number;
  readonly orphanAge?: number;
  readonly reset?: boolean;
}

/** For a flag that may be repeated, or take a list. */
export function parseJobs(text: string, earlier: MaintenanceJob[] = []): MaintenanceJob[] {
  const jobs = text.split(",").flatMap((name) => {
    const named = JOBS.filter((job) => [job, JOB_NAMES[job], "all"].includes(name.trim()));
    if (named.length === 0) throw new InvalidArgumentError(`${quote(name)} is no job; give ${JOB_CHOICES} or all.`);
    return named;
  });
  return [...earlier, ...jobs];
}

/** Whoever writes 256 means MiB, as the API does, and not files of 256 bytes. */
export function parseTargetSize(text: string): number {
  const bytes = parseSize(text);
  if (bytes < MIB && !/b\s*$/i.test(text)) throw new InvalidArgumentError("Give a size with its unit, such as 256MiB.");
  return bytes;
}

const UNITS_PER_HOUR = { s: 3600, m: 60, h: 1, d: 1 / 24 };

export function parseHours(text: string): number {
  const [, count, unit] = /^(\d+(?:\.\d+)?)([smhd])$/.exec(text) ?? [];
  if (unit === undefined) throw new InvalidArgumentError("Give a time with its unit, such as 90m, 36h or 7d.");
  // The pattern admits no other unit.
  return Number(count) / UNITS_PER_HOUR[unit as keyof typeof UNITS_PER_HOUR];
}
