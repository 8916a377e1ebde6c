import { z } from "zod";
import { MIB } from "../../base/bytes.js";

export const MAINTENANCE_JOBS = ["compaction", "manifestRewrite", "snapshotExpiry", "orphanCleanup"] as const;
export type MaintenanceJob = (typeof MAINTENANCE_JOBS)[number];

export const HOUR_MS = 3_600_000;
/** A writer may still be about to commit a younger file. */
export const MIN_ORPHAN_AGE_HOURS = 24;
const MAX_TARGET_MB = 512;
export const NO_LIMIT = 2 ** 31 - 1;

const enabled = z.boolean().optional();
const count = z.int().min(1).max(NO_LIMIT).optional();

export const maintenanceConfigShape = z.strictObject({
  compaction: z
    .strictObject({
      enabled,
      targetFileSizeMB: z.number().positive().max(MAX_TARGET_MB).optional(),
      maxBacklogFiles: count,
    })
    .optional(),
  manifestRewrite: z.strictObject({ enabled }).optional(),
  snapshotExpiry: z
    .strictObject({
      enabled,
      minSnapshotsToKeep: count,
      maxSnapshotsToKeep: count,
      maxSnapshotAgeHours: z.number().min(0).max(NO_LIMIT).optional(),
    })
    .optional(),
  orphanCleanup: z
    .strictObject({
      enabled,
      olderThanHours: z
        .number()
        .min(MIN_ORPHAN_AGE_HOURS, `must be at least ${MIN_ORPHAN_AGE_HOURS}: a writer may yet commit a younger file`)
        .max(NO_LIMIT)
        .optional(),
    })
    .optional(),
}) satisfies z.ZodType<MaintenanceConfig>;

/** Each job is on unless `enabled` is false, or the table was registered and its own config does not say true. */
export interface MaintenanceConfig {
  readonly compaction?: { enabled?: boolean; targetFileSizeMB?: number; maxBacklogFiles?: number };
  readonly manifestRewrite?: { enabled?: boolean };
  readonly snapshotExpiry?: {
    enabled?: boolean;
    minSnapshotsToKeep?: number;
    maxSnapshotsToKeep?: number;
    maxSnapshotAgeHours?: number;
  };
  readonly orphanCleanup?: { enabled?: boolean; olderThanHours?: number };
}

export type EffectiveConfig = { readonly [Job in MaintenanceJob]: Required<NonNullable<MaintenanceConfig[Job]>> };

/** Setting by setting. */
export function mergeConfigs(base: MaintenanceConfig = {}, changes: MaintenanceConfig = {}): MaintenanceConfig {
  const given = (job: MaintenanceJob): object =>
    Object.fromEntries(Object.entries(changes[job] ?? {}).filter(([, value]) => value !== undefined));
  const jobs = MAINTENANCE_JOBS.map((job) => [job, { ...base[job], ...given(job) }] as const);
  return Object.fromEntries(jobs.filter(([, settings]) => Object.keys(settings).length > 0));
}

export interface ConfigSources {
  readonly table?: MaintenanceConfig;
  /** The table's Iceberg properties. */
  readonly properties?: Readonly<Record<string, string>>;
  readonly bucket?: MaintenanceConfig;
  readonly isRegistered?: boolean;
}

const DEFAULT_TARGET_MB = 128;
const DEFAULT_MAX_BACKLOG = 500;
const DEFAULT_SNAPSHOT_AGE_HOURS = 120;
/** Each commit writes the whole list of snapshots again. */
const DEFAULT_MAX_SNAPSHOTS = 1000;
const DEFAULT_ORPHAN_AGE_HOURS = 72;

/** The first source that gives a value decides, in the order of `ConfigSources`. With no source, the defaults. */
export function effectiveConfig({ table, properties = {}, bucket, isRegistered }: ConfigSources = {}): EffectiveConfig {
  const isOn = (job: MaintenanceJob): boolean =>
    table?.[job]?.enabled ?? (!isRegistered && (bucket?.[job]?.enabled ?? true));
  const property = (name: string, unit = 1): number | undefined =>
    /^0*[1-9]\d*$/.test(properties[name] ?? "") ? Math.min(NO_LIMIT, Number(properties[name]) / unit) : undefined;
  const [own, shared] = [table?.snapshotExpiry, bucket?.snapshotExpiry];
  const ageHours =
    own?.maxSnapshotAgeHours ?? property("history.expire.max-snapshot-age-ms", HOUR_MS) ?? shared?.maxSnapshotAgeHours;
  const targetMB =
    table?.compaction?.targetFileSizeMB ??
    property("write.target-file-size-bytes", MIB) ??
    bucket?.compaction?.targetFileSizeMB;
  return {
    compaction: {
      enabled: isOn("compaction"),
      targetFileSizeMB: Math.min(MAX_TARGET_MB, targetMB ?? DEFAULT_TARGET_MB),
      maxBacklogFiles: table?.compaction?.maxBacklogFiles ?? bucket?.compaction?.maxBacklogFiles ?? DEFAULT_MAX_BACKLOG,
    },
    manifestRewrite: { enabled: isOn("manifestRewrite") },
    snapshotExpiry: {
      enabled: isOn("snapshotExpiry"),
      minSnapshotsToKeep:
        own?.minSnapshotsToKeep ?? property("history.expire.min-snapshots-to-keep") ?? shared?.minSnapshotsToKeep ?? 1,
      // Whoever sets an age counts on all the history within it.
      maxSnapshotsToKeep:
        own?.maxSnapshotsToKeep ??
        shared?.maxSnapshotsToKeep ??
        (ageHours === undefined ? DEFAULT_MAX_SNAPSHOTS : NO_LIMIT),
      maxSnapshotAgeHours: ageHours ?? DEFAULT_SNAPSHOT_AGE_HOURS,
    },
    orphanCleanup: {
      enabled: isOn("orphanCleanup"),
      olderThanHours: Math.max(
        MIN_ORPHAN_AGE_HOURS,
        table?.orphanCleanup?.olderThanHours ?? bucket?.orphanCleanup?.olderThanHours ?? DEFAULT_ORPHAN_AGE_HOURS,
      ),
    },
  };
}
