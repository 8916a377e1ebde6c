import { hasCode } from "../../../src/base/errors.js";
import { type Random, randomBelow } from "../../../src/base/random.js";
import type { Lakehouse } from "../../../src/engine/lakehouse/lakehouse.js";
import { compactBatch, inBatches } from "../../../src/tables/maintenance/compact.js";
import { planCompaction } from "../../../src/tables/maintenance/compaction-plan.js";
import { expireSnapshots } from "../../../src/tables/maintenance/expire-snapshots.js";
import { Inventories } from "../../../src/tables/maintenance/inventory.js";
import { removeOrphans } from "../../../src/tables/maintenance/orphan-files.js";
import { rewriteManifests } from "../../../src/tables/maintenance/rewrite-manifests.js";
import { findLiveRows, rewriteRows, type RowWorker } from "../../../src/tables/maintenance/rewrite-rows.js";
import { sweepRetired } from "../../../src/tables/maintenance/sweep-retired.js";
import { FileContent } from "../../../src/tables/manifest.js";
import { writeParquet } from "../../../src/tables/parquet/write-parquet.js";
import { currentSchema } from "../../../src/tables/table-metadata.js";
import { commitChange } from "../../../src/tables/write/commit-change.js";
import { describeFile } from "../../../src/tables/describe-file.js";

export const TABLE = { bucket: "lake", table: "db.t" };
export const TABLE_NAME = { bucket: "lake", namespace: ["db"], name: "t" };

/** A request to change rows. Without a snapshot or a refusal, it may have applied once. */
export interface Write {
  readonly what: string;
  apply(ids: readonly number[]): number[];
  snapshot?: string;
  isRefused?: boolean;
}

/** What the clients of one run know. */
export class World {
  readonly writes: Write[] = [];
  /** The snapshot of each tag that was acknowledged. */
  readonly tags = new Map<string, string>();
  readonly rollbackTargets = new Set<string>();
  tableId = "";
  serial = 0;

  constructor(readonly random: Random) {}

  /** Mostly one that is still in a small file. */
  recentId() {
    return Math.max(1, this.serial - Math.floor(this.random() ** 2 * 16));
  }

  async write(write: Write, send: () => Promise<string | undefined>) {
    this.writes.push(write);
    try {
      write.snapshot = await send();
      write.isRefused = write.snapshot === undefined;
    } catch (error) {
      write.isRefused = !hasCode(error, "unknown_outcome");
      throw error;
    }
  }
}

type Operation = (node: Lakehouse, world: World) => Promise<unknown>;

export const append: Operation = ({ tables }, world) => {
  const added = Array.from({ length: 2 + randomBelow(world.random, 3) }, () => ++world.serial);
  const rows = added.map((id) => ({ id, part: id % 2 }));
  const write = { what: `append of ${added.join()}`, apply: (ids: readonly number[]) => [...ids, ...added] };
  return world.write(write, async () => (await tables.append({ ...TABLE, rows })).snapshot);
};

const deleteRange: Operation = ({ tables }, world) => {
  const from = world.recentId();
  const to = from + randomBelow(world.random, 3);
  const where = `id BETWEEN ${from} AND ${to}`;
  const write = {
    what: `delete of ${where}`,
    apply: (ids: readonly number[]) => ids.filter((id) => id < from || id > to),
  };
  return world.write(write, async () => (await tables.deleteRows({ ...TABLE, where })).snapshot);
};

/** As Flink does it. The first spec has no partitions, so the delete reaches every file. */
const deleteByEquality: Operation = ({ catalog }, world) => {
  const doomed = world.recentId();
  const name = `equal-${world.writes.length}`;
  const write = {
    what: `delete of id ${doomed}`,
    apply: (ids: readonly number[]) => ids.filter((id) => id !== doomed),
  };
  return world.write(write, async () => {
    const { files, metadata, record } = await catalog.loadTable(TABLE_NAME);
    const { bytes, metrics } = await writeParquet(1, [{ field: currentSchema(metadata).fields[0], values: [doomed] }]);
    const path = `${metadata.location}/data/${name}.parquet`;
    await files.write(path, bytes);
    const file = { ...describeFile(path, {}, metrics), content: FileContent.equalityDeletes, equality_ids: [1] };
    const { snapshot } = await commitChange(catalog, record, { operation: "delete", added: [{ specId: 0, file }] });
    return String(snapshot!["snapshot-id"]);
  });
};

async function someSnapshot({ catalog }: Lakehouse, { random }: World) {
  const { snapshots } = (await catalog.loadTable(TABLE_NAME)).metadata;
  return String(snapshots.at(-1 - Math.floor(random() ** 2 * snapshots.length))!["snapshot-id"]);
}

const tag: Operation = async (node, world) => {
  const [name, snapshot] = [`tag${++world.serial}`, await someSnapshot(node, world)];
  await node.tables.setRef("tag", { ...TABLE, name, snapshot });
  world.tags.set(name, snapshot);
};

const rollBack: Operation = async (node, world) => {
  const snapshot = await someSnapshot(node, world);
  world.rollbackTargets.add(snapshot);
  await node.tables.rollBack({ ...TABLE, snapshot });
};

const repartition: Operation = ({ tables }, { random }) =>
  tables.alter({ ...TABLE, partitionBy: random() < 0.6 ? ["part"] : [] });

/** In this thread, and for long enough that writers get in between. */
const compact: Operation = async ({ catalog }, { random }) => {
  const { runtime } = catalog.context;
  const worker: RowWorker = {
    rewrite: (files, job) => runtime.clock.sleep(random() * 3000).then(() => rewriteRows(files, runtime, job)),
    findLive: findLiveRows,
  };
  const policy = { targetBytes: 1 << 20, quietThrough: Infinity, isThorough: true };
  const [table, inventories] = [await catalog.loadTable(TABLE_NAME), new Inventories()];
  const onBadGroup = (error: unknown) => {
    throw error;
  };
  for (const batch of inBatches(planCompaction(table.metadata, await inventories.of(table), policy))) {
    await compactBatch({ catalog, worker, inventories, targetBytes: policy.targetBytes, onBadGroup }, table, batch);
  }
};

export const expire: Operation = ({ catalog }, { tableId, random }) => {
  const count = 1 + randomBelow(random, 4);
  return expireSnapshots(catalog, tableId, {
    minSnapshotsToKeep: count,
    maxSnapshotsToKeep: count,
    maxSnapshotAgeHours: 0,
  });
};

export const sweep: Operation = ({ catalog }, { tableId }) => sweepRetired(catalog, tableId);

export const cleanOrphans: Operation = ({ catalog }, { tableId }) =>
  removeOrphans(catalog, tableId, { olderThanHours: 24 });

export const OPERATIONS: Record<string, [weight: number, Operation]> = {
  append: [7, append],
  delete: [5, deleteRange],
  "delete by equality": [2, deleteByEquality],
  tag: [1, tag],
  "roll back": [2, rollBack],
  repartition: [1, repartition],
  compact: [4, compact],
  "rewrite manifests": [1, ({ catalog }, { tableId }) => rewriteManifests(catalog, tableId, { isQuiet: true })],
  expire: [3, expire],
  sweep: [2, sweep],
  "clean orphans": [2, cleanOrphans],
  "flush the ledger": [1, ({ catalog }) => catalog.upkeep.run()],
};

export function chooseOperation(random: Random) {
  const tickets = Object.entries(OPERATIONS).flatMap(([name, [weight, run]]) =>
    Array.from({ length: weight }, () => ({ name, run })),
  );
  return tickets[randomBelow(random, tickets.length)];
}
