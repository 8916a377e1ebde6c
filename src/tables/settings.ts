const MINUTE_MS = 60_000;

/** A node's timings for tables. What a user sets for one table is in its record. */
export interface TableSettings {
  /** How long the files of an expired snapshot or a dropped table stay, for readers that Serac does not know of. */
  readonly readerGraceMs: number;
  /** How long a reader's claim on a snapshot lasts if its node does not renew it. */
  readonly leaseMs: number;
  /** How often a node looks for snapshots that were committed elsewhere. */
  readonly pollMs: number;
  /** The least time between two rounds of maintenance on one table. */
  readonly maintenancePeriodMs: number;
}

export const DEFAULT_TABLE_SETTINGS: TableSettings = {
  readerGraceMs: 60 * MINUTE_MS,
  leaseMs: 10 * MINUTE_MS,
  pollMs: 5_000,
  maintenancePeriodMs: MINUTE_MS,
};
