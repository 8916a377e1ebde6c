import type { Clock } from "../base/clock.js";
import { NODE_BYTES } from "../diskann/graph-format.js";
import { unmetered } from "../storage/meter.js";
import type { ObjectCache } from "../storage/range-reader.js";
import type { LiveRoot } from "./root.js";
import type { RowGroup } from "./segment/data-file.js";

interface Searched {
  groups(): readonly RowGroup[];
}

/** One index takes no more of the cache than this unasked, or warming would only push out what it had just brought. */
const CACHE_SHARE = 0.5;
const MIN_INTERVAL_MS = 10_000;
/** The query still has its hits' metadata to fetch, which must not wait behind a download. */
const HEAD_START_MS = 250;

/** Brings an index that is being queried into the disk cache, behind its queries. */
export class CacheWarmer {
  private lastLookAtMs = -Infinity;
  private isWarming = false;
  private readonly cache: ObjectCache;
  private readonly clock: Clock;

  constructor(cache: ObjectCache, clock: Clock) {
    this.cache = cache;
    this.clock = clock;
  }

  /**
   * Warms the files that the query did not prune. `wantedGraphs` are the ids of segments that were scanned only because
   * their graphs are not cached.
   */
  afterQuery(root: LiveRoot, searched: readonly Searched[], wantedGraphs: readonly string[]): void {
    if (this.cache.capacityBytes === Infinity || this.isWarming) return;
    if (Math.abs(this.clock.now() - this.lastLookAtMs) < MIN_INTERVAL_MS) return;
    this.lastLookAtMs = this.clock.now();

    const graphs = root.segments.flatMap(({ id, graph, rowCount }) =>
      graph && wantedGraphs.includes(id) ? { key: graph.key, size: rowCount * NODE_BYTES } : [],
    );
    const keys = new Set(searched.flatMap((each) => each.groups().map(({ file }) => file.reader.key)));
    const unpruned = root.segments.flatMap((segment) => {
      const files = segment.files.filter(({ key }) => keys.has(key));
      return files.length > 0 ? [segment, ...files] : [];
    });
    const everything = [...graphs, ...unpruned];
    const fits = (objects: readonly { size: number }[]): boolean =>
      objects.reduce((sum, { size }) => sum + size, 0) <= this.cache.capacityBytes * CACHE_SHARE;
    const objects = ([everything, graphs].find(fits) ?? []).filter(
      ({ key, size }) => !this.cache.reader(key, size).isLocal(0, size),
    );
    if (objects.length === 0) return;
    this.isWarming = true;
    unmetered(() => this.clock.schedule(HEAD_START_MS, () => void this.warm(objects)));
  }

  private async warm(objects: readonly { key: string; size: number }[]): Promise<void> {
    try {
      for (const { key, size } of objects) await this.cache.warm(key, size);
    } catch {
      // Queries read what they need by themselves, and report what is wrong with it.
    }
    this.isWarming = false;
  }
}
