import assert from "node:assert/strict";
import type { Engine } from "../../../src/engine/engine.js";
import { standInVector } from "../../support/stand-ins.js";
import type { Cluster } from "../cluster.js";
import { DIMENSIONS } from "../node.js";
import type { Operations } from "../scenario.js";
import { ascending } from "../tables/verdicts.js";
import { appendIds, deleteRange, newIds } from "../tables/workload.js";
import { rowOf, TABLE, type World as TableWorld } from "../tables/world.js";

export const LINKED = { bucket: "shop", index: "linked" };

/** One read of the whole index. `from` and `to` are moments of the catalog, between which its rows must lie. */
export interface Sighting {
  readonly ids: readonly number[];
  readonly from: number;
  readonly to: number;
  /** How many other sightings had ended when it began. */
  readonly after: number;
  readonly isUnlinked: boolean;
}

export interface World {
  readonly cluster: Cluster;
  readonly table: TableWorld;
  /** Whether every round's changes fit one entry of the log. */
  readonly isAtomic: boolean;
  readonly sightings: Sighting[];
  /** The latest moment at which a sync began that has been acknowledged. */
  syncedThrough: number;
  isUnlinking: boolean;
  isUnlinked?: boolean;
}

type Operation = (engine: Engine, world: World) => Promise<unknown>;

export const look: Operation = async (engine, world) => {
  const { syncedThrough: from, sightings, isUnlinked = false } = world;
  const after = sightings.length;
  const { rows } = await engine.list(LINKED, { limit: 1000, vector: true, metadata: true });
  for (const { key, vector, metadata } of rows) {
    const row = rowOf(Number(metadata!.id));
    const expected = [row, standInVector("small", DIMENSIONS.small, row.body)];
    assert.deepEqual([{ ...metadata }, vector], expected, `the linked row ${key} is not the table's`);
  }
  const ids = ascending(rows.map(({ metadata }) => Number(metadata!.id)));
  sightings.push({ ids, from, to: world.table.history.now, after, isUnlinked });
};

export const sync: Operation = async (engine, world) => {
  const at = world.table.history.now;
  await engine.lakehouse.links.sync(LINKED);
  world.syncedThrough = Math.max(world.syncedThrough, at);
  await world.cluster.onAnyNode((reader) => look(reader, world));
};

export const unlink: Operation = async (engine, world) => {
  world.isUnlinking = true;
  await engine.lakehouse.links.unlink(LINKED);
  world.isUnlinked = true;
  await look(engine, world);
};

/** The round that takes over from a stalled one then has nothing of its own to write. */
const appendAndUndo: Operation = async (engine, world) => {
  const { cluster, table } = world;
  const ids = newIds(table);
  await appendIds(engine, table, ids);
  void cluster.beside("sync", (other) => sync(other, world));
  await cluster.scheduler.sleep(cluster.random() * 1500);
  await cluster.onAnyNode((other) => deleteRange(other, table, ids[0], ids.at(-1)!).then(() => sync(other, world)));
};

/** A new column leaves the index in place, and its loss takes a rebuild. */
const changeColumns: Operation = async ({ lakehouse: { tables } }, { cluster }) => {
  const { columns } = await tables.describe(TABLE);
  const action = columns.some(({ name }) => name === "extra") ? "drop" : "add";
  await tables.alter({ ...TABLE, columns: [{ action, column: "extra", type: "int" }] });
  cluster.count(`${action} a linked column`);
};

/** Nothing would order such a write against the table's. */
const writeToIndex: Operation = async (engine, world) => {
  if (world.isUnlinking) return;
  const [outcome] = await Promise.allSettled([engine.delete(LINKED, ["no such row"])]);
  assert(outcome.status === "rejected" || world.isUnlinking, "a linked index took a caller's write");
};

export const OPERATIONS: Operations<World> = {
  sync: [8, sync, "essential"],
  "read the linked index": [8, look, "essential"],
  "append and undo": [1, appendAndUndo],
  "link status": [1, ({ lakehouse }) => lakehouse.links.status(LINKED)],
  "change the columns": [1.5, changeColumns],
  "write to the linked index": [0.5, writeToIndex],
  unlink: [0.15, unlink],
};
