import { join } from "node:path";
import { systemRuntime } from "../../dist/base/runtime.js";
import type { Lakehouse } from "../../dist/engine/lakehouse/lakehouse.js";
import { openStore } from "../../dist/storage/open-store.js";
import { openNode } from "../node.js";
import { WatchedStore } from "../pruning/watched-store.js";

const FLUSH_AGE_MS = 60_000;

export interface WatchedNode {
  readonly lakehouse: Lakehouse;
  readonly store: WatchedStore;
}

/** A fresh node on the store in `folder`, with no disk cache and no background work. */
export async function withNode<T>(folder: string, use: (node: WatchedNode) => Promise<T>): Promise<T> {
  const store = new WatchedStore(await openStore(join(folder, "store")));
  // A reader that had the path of an object would go around the count.
  Object.assign(store, { localPath: undefined });
  const engine = await openNode(folder, { store, background: false, diskCacheBytes: 0 });
  try {
    return await use({ lakehouse: engine.lakehouse, store });
  } finally {
    await engine.close();
  }
}

/** What a server does a minute after a write. Without it, a fresh node would replay the ledgers' whole logs. */
export async function flushLedgers(folder: string): Promise<void> {
  let aheadMs = 0;
  const runtime = { ...systemRuntime, clock: { ...systemRuntime.clock, now: () => Date.now() + aheadMs } };
  const engine = await openNode(folder, { runtime, background: false, diskCacheBytes: 0 });
  try {
    const { catalog, maintenance } = engine.lakehouse;
    const { objects } = maintenance.context;
    for (const { id } of await catalog.allTables()) await catalog.loadTable({ id });
    aheadMs = FLUSH_AGE_MS;
    await catalog.upkeep.run();
    for (const bucket of await objects.tableBucketNames()) await objects.upkeep(bucket);
  } finally {
    await engine.close();
  }
}

/** Fails unless every job succeeds. */
export async function maintain(
  { maintenance }: Lakehouse,
  ...request: Parameters<Lakehouse["maintenance"]["run"]>
): Promise<void> {
  const { jobs } = await maintenance.run(...request);
  for (const outcome of Object.values(jobs)) if (outcome.state !== "successful") throw new Error(outcome.message);
}
