// AWS's three jobs are Serac's compaction, snapshot expiry and orphan cleanup. A PUT replaces all that AWS has a word
// for in one job, and keeps what only /v1 can set. A GET gives what is in force.
import { z } from "zod";
import type { Attributes } from "../../tables/catalog/records.js";
import { effectiveConfig, type MaintenanceJob } from "../../tables/maintenance/config.js";
import type { JobStatus } from "../../tables/maintenance/job-status.js";
import { refuseField } from "../aws-json/invalid-fields.js";
import { optional, wholeNumber } from "../aws-json/members.js";
import { operation } from "../aws-json/operation.js";
import { bucketArnOf, tableArnOf } from "./arns.js";
import { inBucket, ofTable, tableNameOf } from "./members.js";
import { BUCKET, type Route, TABLE } from "./route.js";

const MAX_INT = 2 ** 31 - 1;
const HOURS_A_DAY = 24;
/** AWS's, for a request that gives the other of the two. */
const DEFAULT_DAYS = { unreferenced: 3, nonCurrent: 10 };
const JOBS = {
  icebergCompaction: "compaction",
  icebergSnapshotManagement: "snapshotExpiry",
  icebergUnreferencedFileRemoval: "orphanCleanup",
} as const satisfies Record<string, MaintenanceJob>;
const STATES: Readonly<Record<JobStatus["state"], string>> = {
  never_run: "Not_Yet_Run",
  successful: "Successful",
  failed: "Failed",
  disabled: "Disabled",
};

const positive = optional(wholeNumber(1, MAX_INT));
const status = optional(z.enum(["enabled", "disabled"]));
const statusOf = ({ enabled }: { enabled?: boolean }): string => (enabled ? "enabled" : "disabled");

const bucketSettings = z.object({
  icebergUnreferencedFileRemoval: z.object({ unreferencedDays: positive, nonCurrentDays: positive }),
});

const putBucketConfiguration = operation(
  {
    ...inBucket,
    type: z.enum(["icebergUnreferencedFileRemoval"]),
    value: z.object({ status, settings: optional(bucketSettings) }),
  },
  async ({ tableBucketARN, value }, { engine }) => {
    const given = value.settings?.icebergUnreferencedFileRemoval;
    const { unreferencedDays = DEFAULT_DAYS.unreferenced, nonCurrentDays = DEFAULT_DAYS.nonCurrent } = given ?? {};
    // AWS marks a file and later deletes it. Serac deletes it in one step, at the same age.
    const olderThanHours = given && Math.min(MAX_INT, (unreferencedDays + nonCurrentDays) * HOURS_A_DAY);
    await engine.lakehouse.catalog.updateBucket(tableBucketARN, (old) => ({
      ...old,
      maintenance: { ...old.maintenance, orphanCleanup: { enabled: value.status !== "disabled", olderThanHours } },
      s3Tables: given && { nonCurrentDays },
    }));
  },
);

const getBucketConfiguration = operation(inBucket, async ({ tableBucketARN }, { engine, region }) => {
  const { name, attributes } = await engine.lakehouse.catalog.getBucket(tableBucketARN);
  const { orphanCleanup } = effectiveConfig({ bucket: attributes.maintenance });
  const days = Math.ceil(orphanCleanup.olderThanHours / HOURS_A_DAY);
  const { nonCurrentDays = days } = attributes.s3Tables ?? {};
  const settings =
    nonCurrentDays < days ? { unreferencedDays: days - nonCurrentDays, nonCurrentDays } : { unreferencedDays: days };
  const removal = { status: statusOf(orphanCleanup), settings: { icebergUnreferencedFileRemoval: settings } };
  return { tableBucketARN: bucketArnOf(region, name), configuration: { icebergUnreferencedFileRemoval: removal } };
});

const tableSettings = z.object({
  icebergCompaction: optional(
    z.object({
      targetFileSizeMB: optional(wholeNumber(64, 512)),
      strategy: optional(z.enum(["auto", "binpack", "sort", "z-order"])),
    }),
  ),
  icebergSnapshotManagement: optional(z.object({ minSnapshotsToKeep: positive, maxSnapshotAgeHours: positive })),
});

type TableSettings = Partial<z.output<typeof tableSettings>>;

function withCompaction(old: Attributes, enabled: boolean, { icebergCompaction }: TableSettings): Attributes {
  const { targetFileSizeMB, strategy } = icebergCompaction ?? {};
  if (strategy === "sort" || strategy === "z-order") {
    refuseField(
      "/value/settings/icebergCompaction/strategy",
      `is "${strategy}", which is not supported; use "binpack"`,
    );
  }
  const compaction = { ...old.maintenance?.compaction, enabled, targetFileSizeMB };
  return { ...old, maintenance: { ...old.maintenance, compaction }, s3Tables: strategy && { strategy } };
}

function withExpiry(old: Attributes, enabled: boolean, { icebergSnapshotManagement }: TableSettings): Attributes {
  const { minSnapshotsToKeep, maxSnapshotAgeHours } = icebergSnapshotManagement ?? {};
  const snapshotExpiry = { ...old.maintenance?.snapshotExpiry, enabled, minSnapshotsToKeep, maxSnapshotAgeHours };
  return { ...old, maintenance: { ...old.maintenance, snapshotExpiry } };
}

const putTableConfiguration = operation(
  {
    ...ofTable,
    type: z.enum(["icebergCompaction", "icebergSnapshotManagement"]),
    value: z.object({ status, settings: optional(tableSettings) }),
  },
  async ({ type, value: { status, settings = {} }, ...input }, { engine }) => {
    const other = Object.entries(settings).find(([name, given]) => name !== type && given !== undefined);
    if (other) refuseField("/value/settings", `has ${other[0]}, but the type is ${type}`);
    const change = type === "icebergCompaction" ? withCompaction : withExpiry;
    await engine.lakehouse.catalog.updateTable(tableNameOf(input), (old) =>
      change(old, status !== "disabled", settings),
    );
  },
);

const getTableConfiguration = operation(ofTable, async (input, { engine, region }) => {
  const table = await engine.lakehouse.catalog.getTable(tableNameOf(input));
  const { compaction, snapshotExpiry } = await engine.lakehouse.maintenance.config(table.id);
  const whole = (value: number): number => Math.max(1, Math.ceil(value));
  const icebergCompaction = {
    targetFileSizeMB: whole(compaction.targetFileSizeMB),
    strategy: table.attributes.s3Tables?.strategy ?? "auto",
  };
  const icebergSnapshotManagement = {
    minSnapshotsToKeep: snapshotExpiry.minSnapshotsToKeep,
    maxSnapshotAgeHours: whole(snapshotExpiry.maxSnapshotAgeHours),
  };
  return {
    tableARN: tableArnOf(region, table),
    configuration: {
      icebergCompaction: { status: statusOf(compaction), settings: { icebergCompaction } },
      icebergSnapshotManagement: { status: statusOf(snapshotExpiry), settings: { icebergSnapshotManagement } },
    },
  };
});

const getJobStatus = operation(ofTable, async (input, { engine, region }) => {
  const table = await engine.lakehouse.catalog.getTable(tableNameOf(input));
  const jobs = await engine.lakehouse.maintenance.status(table.id);
  const entries = Object.entries(JOBS).map(([type, job]) => {
    const { state, lastRunAt: lastRunTimestamp, message } = jobs[job];
    return [type, { status: STATES[state], lastRunTimestamp, failureMessage: message }] as const;
  });
  return { tableARN: tableArnOf(region, table), status: Object.fromEntries(entries) };
});

export const maintenanceRoutes: Route[] = [
  ["PutTableBucketMaintenanceConfiguration", "PUT", `${BUCKET}/maintenance/:type`, 204, putBucketConfiguration],
  ["GetTableBucketMaintenanceConfiguration", "GET", `${BUCKET}/maintenance`, 200, getBucketConfiguration],
  ["PutTableMaintenanceConfiguration", "PUT", `${TABLE}/maintenance/:type`, 204, putTableConfiguration],
  ["GetTableMaintenanceConfiguration", "GET", `${TABLE}/maintenance`, 200, getTableConfiguration],
  ["GetTableMaintenanceJobStatus", "GET", `${TABLE}/maintenance-job-status`, 200, getJobStatus],
];
