import { join } from "node:path";
import type { Lakehouse } from "../../dist/engine/lakehouse/lakehouse.js";
import { openStore } from "../../dist/storage/open-store.js";
import { openNode } from "../node.js";
import { WatchedStore } from "../pruning/watched-store.js";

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

/** Fails unless every job succeeds. */
export async function maintain(
  { maintenance }: Lakehouse,
  ...request: Parameters<Lakehouse["maintenance"]["run"]>
): Promise<void> {
  const { jobs } = await maintenance.run(...request);
  for (const outcome of Object.values(jobs)) if (outcome.state !== "successful") throw new Error(outcome.message);
}
