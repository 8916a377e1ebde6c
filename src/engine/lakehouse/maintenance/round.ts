import type { Catalog, CatalogTable } from "../../../tables/catalog/catalog.js";
import type { EffectiveConfig } from "../../../tables/maintenance/config.js";
import type { RowWorker } from "../../../tables/maintenance/rewrite-rows.js";
import { currentSnapshot } from "../../../tables/table-metadata.js";
import type { RunRequest } from "./report.js";

export interface RoundTools {
  readonly catalog: Catalog;
  readonly worker: RowWorker;
  readonly nodeId: string;
  /** Aborted when the node shuts down. */
  readonly closing: AbortSignal;
}

/** A table without a commit for so many periods is quiet. */
const QUIET_PERIODS = 10;

/** What the jobs of one round on one table share. */
export class Round {
  /** When there will be work even if nothing is committed. */
  dueAtMs = Infinity;
  /** Compaction does not keep up, and goes on without a pause. */
  isBehind = false;
  readonly isRequested: boolean;
  readonly dryRun: boolean;
  readonly quietMs: number;

  /** Without a request, it is a round in the background. */
  constructor(
    readonly tools: RoundTools,
    readonly tableId: string,
    readonly config: EffectiveConfig,
    readonly request: RunRequest | undefined,
  ) {
    this.isRequested = request !== undefined;
    this.dryRun = request?.dryRun ?? false;
    this.quietMs = QUIET_PERIODS * tools.catalog.context.settings.maintenancePeriodMs;
  }

  nowMs(): number {
    return this.tools.catalog.context.runtime.clock.now();
  }

  load(): Promise<CatalogTable> {
    return this.tools.catalog.loadTable({ id: this.tableId });
  }

  comeBackAt(timeMs: number): void {
    this.dueAtMs = Math.min(this.dueAtMs, timeMs);
  }

  quietAtMs({ metadata }: CatalogTable): number {
    return (currentSnapshot(metadata)?.["timestamp-ms"] ?? 0) + this.quietMs;
  }

  comeBackWhenQuiet(table: CatalogTable): void {
    this.comeBackAt(this.quietAtMs(table));
  }
}
