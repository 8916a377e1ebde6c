import { MIB } from "../../base/bytes.js";
import { refuse, SeracError } from "../../base/errors.js";
import type { Serac } from "../../client/serac.js";
import type { ConfigChange, ConfigReport } from "../../engine/lakehouse/maintenance/report.js";
import type { TableRequest } from "../../engine/lakehouse/tables/requests.js";
import type { MaintenanceJob } from "../../tables/maintenance/config.js";
import { connected } from "../connect.js";
import { lines, printReply, runAndPrint } from "../tables/print-reply.js";
import type { TableFlags } from "../tables/table-flags.js";
import { type ConfigFlags, JOB_NAMES, JOBS, type MaintainFlags } from "./flags.js";
import { formatConfig, formatHealth, formatRun } from "./format.js";

export function health(table: TableRequest, flags: TableFlags): Promise<void> {
  return runAndPrint(
    (serac) => serac.tableHealth(table),
    flags,
    (report) => lines(...formatHealth(report)),
  );
}

export function maintain(table: TableRequest, flags: MaintainFlags): Promise<void> {
  const request = { ...table, jobs: flags.job, dryRun: flags.dryRun, olderThanHours: flags.orphanAge };
  return connected(flags, async (serac, reporter) => {
    reporter.progress("Maintaining");
    const report = await serac.maintainTable(request);
    printReply(report, flags, reporter, () => lines(...formatRun(report)));
    const failed = JOBS.filter((job) => report.jobs[job]?.state === "failed").map((job) => JOB_NAMES[job]);
    if (failed.length > 0) throw new SeracError("unavailable", `these jobs failed: ${failed.join(", ")}`);
  });
}

export function configure(name: string, flags: ConfigFlags): Promise<void> {
  const change = changeOf(flags);
  const format = (report: ConfigReport): string => lines(...formatConfig(report));
  const slash = name.indexOf("/");
  const run = (serac: Serac): Promise<ConfigReport> => {
    if (slash < 0) return serac[change ? "setBucketMaintenance" : "getBucketMaintenance"]({ bucket: name, ...change });
    const table = { bucket: name.slice(0, slash), table: name.slice(slash + 1) };
    return serac[change ? "setTableMaintenance" : "getTableMaintenance"]({ ...table, ...change });
  };
  return runAndPrint(run, flags, format);
}

function changeOf({ enable = [], disable = [], reset, ...flags }: ConfigFlags): ConfigChange | undefined {
  const both = enable.find((job) => disable.includes(job));
  if (both) refuse(`--enable and --disable both name ${JOB_NAMES[both]}; keep one of them`);
  const isOn = (job: MaintenanceJob): boolean | undefined =>
    disable.includes(job) ? false : enable.includes(job) || undefined;
  const settings = {
    compaction: {
      enabled: isOn("compaction"),
      targetFileSizeMB: flags.targetFileSize === undefined ? undefined : flags.targetFileSize / MIB,
      maxBacklogFiles: flags.maxBacklog,
    },
    manifestRewrite: { enabled: isOn("manifestRewrite") },
    snapshotExpiry: {
      enabled: isOn("snapshotExpiry"),
      minSnapshotsToKeep: flags.minSnapshots,
      maxSnapshotsToKeep: flags.maxSnapshots,
      maxSnapshotAgeHours: flags.snapshotAge,
    },
    orphanCleanup: { enabled: isOn("orphanCleanup"), olderThanHours: flags.orphanAge },
  };
  const isEmpty = Object.values(settings).every((job) => Object.values(job).every((value) => value === undefined));
  return isEmpty && !reset ? undefined : { ...settings, reset };
}
