import type { Catalog, CatalogTable } from "../../../tables/catalog/catalog.js";
import { formatTableName } from "../../../tables/catalog/names.js";
import type { EffectiveConfig } from "../../../tables/maintenance/config.js";
import { type MaintenanceRecord, maintenanceRecordOf } from "../../../tables/maintenance/job-status.js";
import { giveWay } from "../../../tables/maintenance/right-of-way.js";
import { configOf } from "./subject.js";

/** At a backlog just over the limit. It grows with the backlog. */
const FIRST_DELAY_MS = 250;
const MAX_DELAY_MS = 2000;
const NOTICEABLE_MS = 500;

export function writerDelayMs(
  { lag }: MaintenanceRecord,
  config: EffectiveConfig["compaction"],
  nowMs: number,
): number {
  if (!lag || lag.untilMs <= nowMs || !config.enabled || lag.backlogFiles <= config.maxBacklogFiles) return 0;
  return Math.min(MAX_DELAY_MS, Math.round((FIRST_DELAY_MS * lag.backlogFiles) / config.maxBacklogFiles));
}

/** While compaction keeps up it makes no request: the commit has just read the ledger. */
export async function throttleOf(
  catalog: Catalog,
  { record, metadata }: CatalogTable,
): Promise<{ delayMs: number; warning: string } | undefined> {
  const { runtime, settings } = catalog.context;
  const known = await catalog.ledger.read((records) => maintenanceRecordOf(records, record.id), {
    maxStalenessMs: settings.pollMs,
  });
  if ((known.rightOfWayUntilMs ?? 0) > runtime.clock.now()) {
    const waitedMs = await giveWay(catalog, record.id);
    const warning = `the reply to this commit waited ${waitedMs} ms, so that maintenance of ${formatTableName(record.name)} could commit`;
    if (waitedMs >= NOTICEABLE_MS) return { delayMs: 0, warning };
  }
  if (!known.lag || known.lag.untilMs <= runtime.clock.now()) return undefined;
  const { compaction } = configOf(record, await catalog.getBucket(record.name.bucket), metadata);
  const delayMs = writerDelayMs(known, compaction, runtime.clock.now());
  if (delayMs === 0) return undefined;
  const warning =
    `compaction of ${formatTableName(record.name)} is ${known.lag.backlogFiles} files behind, over its limit of ` +
    `${compaction.maxBacklogFiles}, so this commit was delayed by ${delayMs} ms; commit more rows at a time`;
  return { delayMs, warning };
}
