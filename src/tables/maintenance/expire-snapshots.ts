import { hasCode, SeracError } from "../../base/errors.js";
import { backOff } from "../../base/runtime.js";
import type { Catalog, CatalogTable } from "../catalog/catalog.js";
import type { Snapshot } from "../table-metadata.js";
import { type ExpiryPlan, planExpiry, type Retention } from "./retention.js";
import { retire, toRetired } from "./retired-snapshots.js";
import { withRightOfWay } from "./right-of-way.js";

/** Bounds one entry of the ledger's log. */
const SNAPSHOTS_PER_COMMIT = 2000;
const MAX_CONFLICTS = 8;
const RULES = ["gc.enabled", "history.expire.max-snapshot-age-ms", "history.expire.min-snapshots-to-keep"];

export interface Expiry {
  readonly snapshots: number;
  readonly refs: readonly string[];
  /** When to look again, if nothing is committed before. */
  readonly nextAtMs: number;
}

/** Takes snapshots out of the table's metadata. It deletes no file: see `sweepRetired`. */
export async function expireSnapshots(
  catalog: Catalog,
  tableId: string,
  retention: Retention,
  { dryRun = false } = {},
): Promise<Expiry> {
  const { runtime, settings } = catalog.context;
  const done = { snapshots: 0, refs: new Array<string>() };
  for (let conflicts = 0; ;) {
    const table = await catalog.loadTable({ id: tableId });
    const nowMs = runtime.clock.now();
    const planOn = ({ metadata }: CatalogTable): ExpiryPlan => planExpiry(metadata, retention, nowMs);
    const plan = planOn(table);
    // A claim that comes after this is too late for the snapshot, but in time for its files.
    const claimed = plan.snapshots.length > 0 ? await catalog.claimedSnapshots(tableId) : new Set();
    const free = plan.snapshots.filter((snapshot) => !claimed.has(String(snapshot["snapshot-id"])));
    const batch = dryRun ? free : free.slice(0, SNAPSHOTS_PER_COMMIT);
    try {
      if (!dryRun && batch.length + plan.refs.length > 0) await remove(catalog, table, batch, plan.refs, planOn);
    } catch (error) {
      if (!hasCode(error, "conflict") || conflicts === MAX_CONFLICTS) throw error;
      await backOff(runtime, conflicts++);
      continue;
    }
    done.snapshots += batch.length;
    done.refs.push(...plan.refs);
    if (batch.length < free.length) continue;
    const unclaimedAtMs = free.length < plan.snapshots.length ? nowMs + settings.leaseMs : Infinity;
    return { ...done, nextAtMs: Math.min(plan.nextAtMs, unclaimedAtMs) };
  }
}

async function remove(
  catalog: Catalog,
  { record, metadata }: CatalogTable,
  snapshots: readonly Snapshot[],
  refs: readonly string[],
  planOn: (table: CatalogTable) => ExpiryPlan,
): Promise<void> {
  const ids = snapshots.map((snapshot) => snapshot["snapshot-id"]);
  const note = (): Promise<void> =>
    catalog.ledger.transact((transaction) =>
      retire(transaction, record.id, toRetired(metadata, snapshots, catalog.context.runtime.clock.now())),
    );
  // Writers may move a branch on meanwhile. A new tag, a rollback or a new rule may have saved a snapshot.
  const check = (base: CatalogTable): void => {
    const plan = planOn(base);
    const expired = new Set(plan.snapshots.map((snapshot) => snapshot["snapshot-id"]));
    const hasSameRules = RULES.every((name) => base.metadata.properties[name] === metadata.properties[name]);
    if (hasSameRules && ids.every((id) => expired.has(id)) && refs.every((name) => plan.refs.includes(name))) return;
    throw new SeracError("conflict", "the table's refs or retention changed while its snapshots were being expired");
  };
  const updates = [
    ...refs.map((name) => ({ action: "remove-snapshot-ref" as const, "ref-name": name })),
    ...(ids.length > 0 ? [{ action: "remove-snapshots" as const, "snapshot-ids": ids }] : []),
  ];
  // Before, so that no crash leaves files that nothing spares; and after, so that the grace period is a full one.
  await note();
  await withRightOfWay(catalog, record.id, (beginAttempt) =>
    catalog.commit(
      { id: record.id },
      { requirements: [], updates },
      { isMaintenance: true, check: (base) => beginAttempt().then(() => check(base)) },
    ),
  );
  await note();
}
