// Each function gives lines, which may hold any text.
import { sizeText } from "../../base/size-text.js";
import { MIB } from "../../base/bytes.js";
import type {
  ConfigReport,
  HealthReport,
  JobOutcome,
  JobResults,
  RunReport,
} from "../../engine/lakehouse/maintenance/report.js";
import { type MaintenanceJob, NO_LIMIT } from "../../tables/maintenance/config.js";
import type { JobStatus } from "../../tables/maintenance/job-status.js";
import { countOf } from "../terminal-text.js";
import { JOB_NAMES, JOBS } from "./flags.js";

const LABEL_WIDTH = 12;
const line = (label: string, text: string): string => label.padEnd(LABEL_WIDTH) + text;

export function formatHealth(health: HealthReport): string[] {
  const { dataFiles, smallFiles, deleteFiles, retiredSnapshots, writerDelayMs } = health;
  const target = sizeText(health.targetFileSizeMB * MIB);
  const deleted = `about ${(100 * health.deleteRatio).toFixed(1)}% of ${countOf(health.storedRows, "stored row")}`;
  const retired =
    retiredSnapshots > 0 ? `; the files of ${countOf(retiredSnapshots, "expired one")} wait for readers` : "";
  const verdict = health.keepsUp ? "compaction keeps up" : "compaction does not keep up";
  const delay = writerDelayMs > 0 ? `, so each commit is delayed by ${writerDelayMs} ms` : "";
  return [
    line(
      "Data",
      `${countOf(dataFiles, "file")}, ${sizeText(health.dataBytes)}; ${smallFiles} small for a target of ${target}`,
    ),
    line("Deletes", `${countOf(deleteFiles, "file")}, ${deleted}`),
    line("Metadata", `${countOf(health.manifests, "manifest")}, ${countOf(health.snapshots, "snapshot")}${retired}`),
    line(
      "Backlog",
      `${countOf(health.backlogFiles, "file")}, with a limit of ${health.maxBacklogFiles}: ${verdict}${delay}`,
    ),
    "",
    ...JOBS.map((job) => line(JOB_NAMES[job], statusText(health.jobs[job]))),
  ];
}

function statusText({ state, lastRunAt, message }: JobStatus): string {
  const time = lastRunAt === undefined ? "" : `, last run ${lastRunAt}`;
  return state.replace("_", " ") + time + (message === undefined ? "" : `: ${message}`);
}

const RESULT_TEXTS: { [Job in MaintenanceJob]: (result: JobResults[Job], dryRun: boolean) => string } = {
  compaction: ({ removedDataFiles, removedDeleteFiles, addedDataFiles, rewrittenBytes, backlogFiles }, dryRun) =>
    removedDataFiles + removedDeleteFiles === 0
      ? "nothing to do"
      : `${dryRun ? "would rewrite" : "rewrote"} ${countOf(removedDataFiles, "data file")} (${sizeText(rewrittenBytes)}) ` +
        `and ${countOf(removedDeleteFiles, "delete file")} into ${dryRun ? "about " : ""}${countOf(addedDataFiles, "file")}` +
        (backlogFiles > 0 ? `; a backlog of ${countOf(backlogFiles, "file")} is left` : ""),
  manifestRewrite: ({ removedManifests, addedManifests }, dryRun) =>
    removedManifests === 0
      ? "nothing to do"
      : `${dryRun ? "would rewrite" : "rewrote"} ${countOf(removedManifests, "manifest")} into ${addedManifests}`,
  snapshotExpiry: ({ expiredSnapshots, expiredRefs, deletedFiles }, dryRun) =>
    `${dryRun ? "would expire" : "expired"} ${countOf(expiredSnapshots, "snapshot")}` +
    (expiredRefs.length > 0 ? ` and the refs ${expiredRefs.join(", ")}` : "") +
    (deletedFiles > 0 ? `; deleted ${countOf(deletedFiles, "file")}` : ""),
  orphanCleanup: ({ files, bytes }, dryRun) =>
    `${dryRun ? "would delete" : "deleted"} ${countOf(files, "file")} (${sizeText(bytes)})`,
};

export function formatRun({ jobs, dryRun }: RunReport): string[] {
  const textOf = <Job extends MaintenanceJob>(job: Job, outcome: JobOutcome<Job>): string =>
    outcome.state === "successful" ? RESULT_TEXTS[job](outcome, dryRun) : `${outcome.state}: ${outcome.message}`;
  const lines = JOBS.flatMap((job) => (jobs[job] ? line(JOB_NAMES[job], textOf(job, jobs[job])) : []));
  if (jobs.orphanCleanup?.state !== "successful") return lines;
  const { paths, files } = jobs.orphanCleanup;
  const rest = files > paths.length ? [`and ${files - paths.length} more`] : [];
  return [...lines, ...[...paths, ...rest].map((path) => `  ${path}`)];
}

export function formatConfig({ config }: ConfigReport): string[] {
  const { compaction, snapshotExpiry: expiry, orphanCleanup } = config;
  const most = expiry.maxSnapshotsToKeep < NO_LIMIT ? ` and at most ${expiry.maxSnapshotsToKeep}` : "";
  const details: Record<MaintenanceJob, string> = {
    compaction: `; files of ${sizeText(compaction.targetFileSizeMB * MIB)}, a backlog of up to ${countOf(compaction.maxBacklogFiles, "file")}`,
    manifestRewrite: "",
    snapshotExpiry: `; keeps snapshots for ${countOf(expiry.maxSnapshotAgeHours, "hour")}, at least ${expiry.minSnapshotsToKeep}${most}`,
    orphanCleanup: `; deletes them after ${countOf(orphanCleanup.olderThanHours, "hour")}`,
  };
  return JOBS.map((job) => line(JOB_NAMES[job], (config[job].enabled ? "on" : "off") + details[job]));
}
