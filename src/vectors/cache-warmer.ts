import type { Clock } from "../base/clock.js";
import { NODE_BYTES } from "../diskann/graph-format.js";
import type { ObjectCache } from "../storage/range-reader.js";
import type { LiveRoot } from "./root.js";

/** One index takes no more of the cache than this unasked, or warming would only push out what it had just brought. */
const CACHE_SHARE = 0.5;
const MIN_INTERVAL_MS = 10_000;

/** Brings an index that is being queried into the disk cache, behind its queries. */
export class CacheWarmer {
  private lastLookAtMs = -Infinity;
  private warming: Promise<void> | undefined;
  private readonly cache: ObjectCache;
  private readonly clock: Clock;

  constructor(cache: ObjectCache, clock: Clock) {
    this.cache = cache;
    this.clock = clock;
  }

  /** `wantedGraphs` are the ids of segments that were scanned only because their graphs are not cached. */
  afterQuery(root: LiveRoot, wantedGraphs: readonly string[]): void {
    if (this.cache.capacityBytes === Infinity || this.warming) return;
    if (Math.abs(this.clock.now() - this.lastLookAtMs) < MIN_INTERVAL_MS) return;
    this.lastLookAtMs = this.clock.now();

    const graphs = root.segments.flatMap(({ id, graph, rowCount }) =>
      graph && wantedGraphs.includes(id) ? { key: graph.key, size: rowCount * NODE_BYTES } : [],
    );
    const everything = [...graphs, ...root.segments.flatMap((segment) => [segment, ...segment.files])];
    const fits = (objects: readonly { size: number }[]): boolean =>
      objects.reduce((sum, { size }) => sum + size, 0) <= this.cache.capacityBytes * CACHE_SHARE;
    const objects = [everything, graphs].find(fits) ?? [];
    this.warming = this.warm(objects).finally(() => (this.warming = undefined));
  }

  private async warm(objects: readonly { key: string; size: number }[]): Promise<void> {
    try {
      for (const { key, size } of objects)
        if (!this.cache.reader(key, size).isLocal(0, size)) await this.cache.warm(key, size);
    } catch {
      // Queries read what they need by themselves, and report what is wrong with it.
    }
  }
}
