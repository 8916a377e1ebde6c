import { hasCode } from "../../../base/errors.js";
import type { CatalogTable } from "../../../tables/catalog/catalog.js";
import { type Compaction, compactBatch, inBatches, NO_COMPACTION } from "../../../tables/maintenance/compact.js";
import { backlogOf, type FileGroup, planCompaction, policyOf } from "../../../tables/maintenance/compaction-plan.js";
import { Inventories, type Inventory, pathOf } from "../../../tables/maintenance/inventory.js";
import { type MaintenanceRecord, updateMaintenanceRecord } from "../../../tables/maintenance/job-status.js";
import { currentSnapshot, type TableMetadata } from "../../../tables/table-metadata.js";
import type { JobResults } from "./report.js";
import type { Round } from "./round.js";

/** No batch begins after this long, so that other tables get their turn and a caller gets an answer. */
const BACKGROUND_BUDGET_MS = 60_000;
const REQUESTED_BUDGET_MS = 240_000;
/** Renewed at each batch. It is short, since a node that has died holds up compaction for as long. */
const LEASE_MS = 120_000;
/** Tiny files shrink when they are merged, so what one pass writes may still be small. */
const REQUESTED_PASSES = 4;

/** One round's compaction of a table: the plan, the lease, and the verdict on whether it keeps up. */
export class CompactionJob {
  private readonly inventories = new Inventories();
  private readonly endsAtMs: number;
  private done = NO_COMPACTION;
  private readonly badGroups: unknown[] = [];

  constructor(private readonly round: Round) {
    this.endsAtMs = round.nowMs() + (round.isRequested ? REQUESTED_BUDGET_MS : BACKGROUND_BUDGET_MS);
  }

  /** Undefined if another node is at it. */
  async run(): Promise<JobResults["compaction"] | undefined> {
    const { round } = this;
    let state = await this.survey();
    if (round.dryRun) return { ...forecast(state), backlogFiles: 0 };
    try {
      for (let pass = 0; pass < (round.isRequested ? REQUESTED_PASSES : 1) && this.mayGoOn(state); pass++) {
        if (!(await this.compact(state))) return undefined;
        state = await this.survey();
      }
      if (this.badGroups.length > 0) throw this.badGroups[0];
    } catch (error) {
      // Slowing the writers helps only if it was they who stood in the way.
      await this.judge(hasCode(error, "conflict") ? await this.survey() : undefined);
      throw error;
    }
    const backlogFiles = await this.judge(state);
    const { table, inventory } = state;
    const onceQuiet = policyOf(round.config.compaction, { quietThrough: Infinity });
    if (state.groups.length > 0) round.comeBackAt(round.nowMs());
    else if (planCompaction(table.metadata, inventory, onceQuiet).length > 0) round.comeBackWhenQuiet(table);
    return { ...this.done, backlogFiles };
  }

  private async survey(): Promise<Survey> {
    const { round } = this;
    const table = await round.load();
    const inventory = await this.inventories.of(table);
    const policy = policyOf(round.config.compaction, {
      quietThrough: sequenceNumberAt(table.metadata, round.nowMs() - round.quietMs),
      isThorough: round.isRequested,
    });
    return { table, inventory, groups: planCompaction(table.metadata, inventory, policy) };
  }

  private mayGoOn({ groups, inventory }: Survey): boolean {
    const hasWork = groups.length + inventory.idleDeletes.length > 0;
    return hasWork && this.badGroups.length === 0 && this.round.nowMs() < this.endsAtMs;
  }

  /** False if another node holds the lease. */
  private async compact({ table, groups }: Survey): Promise<boolean> {
    const { catalog, worker } = this.round.tools;
    const tools = {
      catalog,
      worker,
      inventories: this.inventories,
      targetBytes: policyOf(this.round.config.compaction).targetBytes,
      onBadGroup: (error: unknown) => void this.badGroups.push(error),
    };
    const snapshotId = currentSnapshot(table.metadata)?.["snapshot-id"].toString();
    for (const batch of groups.length > 0 ? inBatches(groups) : [[]]) {
      if (!(await this.holdLease())) return false;
      const more = await catalog.whileReading(table.record.id, snapshotId, () => compactBatch(tools, table, batch));
      this.done = sum(this.done, more);
      if (this.round.nowMs() >= this.endsAtMs) break;
    }
    return true;
  }

  private async holdLease(): Promise<boolean> {
    const { catalog, nodeId } = this.round.tools;
    const nowMs = this.round.nowMs();
    const { leaseMs } = catalog.context.settings;
    const own = { nodeId, untilMs: nowMs + Math.min(leaseMs, LEASE_MS) };
    const { lease } = await this.update(({ lease, lag }) => {
      const isTaken = lease && lease.nodeId !== nodeId && lease.untilMs > nowMs;
      return isTaken && !this.round.isRequested ? {} : { lease: own, lag: lag && { ...lag, untilMs: nowMs + leaseMs } };
    });
    if (lease?.nodeId === nodeId) return true;
    this.round.comeBackAt(nowMs);
    return false;
  }

  /** Gives up the lease, and says whether writers are to be slowed. Returns the backlog. */
  private async judge(state: Survey | undefined): Promise<number> {
    const { round } = this;
    const { catalog, nodeId } = round.tools;
    const { compaction } = round.config;
    const groups = state && planCompaction(state.table.metadata, state.inventory, policyOf(compaction));
    const backlogFiles = groups ? backlogOf(groups, state.inventory) : 0;
    // Without a node that goes on compacting, nothing would be gained.
    const isBehind = backlogFiles > compaction.maxBacklogFiles && catalog.context.background && compaction.enabled;
    const lag = isBehind ? { backlogFiles, untilMs: round.nowMs() + catalog.context.settings.leaseMs } : undefined;
    await this.update(({ lease }) => ({ lag, lease: lease?.nodeId === nodeId ? undefined : lease }));
    if (isBehind) round.isBehind = true;
    return backlogFiles;
  }

  private update(change: (record: MaintenanceRecord) => Partial<MaintenanceRecord>): Promise<MaintenanceRecord> {
    return updateMaintenanceRecord(this.round.tools.catalog.ledger, this.round.tableId, change);
  }
}

interface Survey {
  readonly table: CatalogTable;
  readonly inventory: Inventory;
  readonly groups: readonly FileGroup[];
}

/** The last that had been given out by then. One whose snapshot has expired counts as old. */
function sequenceNumberAt(metadata: TableMetadata, timeMs: number): number {
  const later = metadata.snapshots.filter((snapshot) => snapshot["timestamp-ms"] > timeMs);
  return later.reduce((least, snapshot) => Math.min(least, snapshot["sequence-number"] - 1), Infinity);
}

function forecast({ groups, inventory }: Survey): Compaction {
  const inputs = new Set(groups.flatMap((group) => group.inputs));
  const inUse = new Set(inventory.files.flatMap((file) => (inputs.has(file) ? [] : file.deletes.map(pathOf))));
  return {
    removedDataFiles: inputs.size,
    removedDeleteFiles: inventory.deletes.length - inUse.size,
    addedDataFiles: groups.length,
    rewrittenBytes: [...inputs].reduce((bytes, file) => bytes + file.sizeBytes, 0),
  };
}

function sum(a: Compaction, b: Compaction): Compaction {
  return {
    removedDataFiles: a.removedDataFiles + b.removedDataFiles,
    removedDeleteFiles: a.removedDeleteFiles + b.removedDeleteFiles,
    addedDataFiles: a.addedDataFiles + b.addedDataFiles,
    rewrittenBytes: a.rewrittenBytes + b.rewrittenBytes,
  };
}
