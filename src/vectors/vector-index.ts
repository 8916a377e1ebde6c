import { hasCode } from "../base/errors.js";
import type { RootPointer } from "../storage/root-pointer.js";
import { CacheWarmer } from "./cache-warmer.js";
import { checkDeletes, checkPuts } from "./check-input.js";
import type { VectorContext } from "./context.js";
import { LogFollower, type OpenedRoot } from "./log/log-follower.js";
import { LogWriter } from "./log/log-writer.js";
import type { Memtable } from "./memtable.js";
import type { IndexName, IndexRoot, LiveRoot, SegmentRef } from "./root.js";
import type { RowInput } from "./row.js";
import type { SegmentLease } from "./segment/segment-cache.js";
import type { Segment } from "./segment/segment.js";

/**
 * An index at one point of its log. Each key is live in at most one place.
 *
 * The memtable and the segments' live rows go on changing, so a reader takes what it needs from them before its first
 * `await`. All else in a segment stays valid until the reader is done.
 */
export interface IndexView {
  readonly root: LiveRoot;
  readonly memtable: Memtable;
  readonly segments: readonly Segment[];
}

export interface ReadOptions {
  /** The metadata fields whose postings the reader needs. */
  readonly fields?: readonly string[];
  /** How old the view may be. The default, 0, sees every acknowledged write. */
  readonly maxStalenessMs?: number;
}

/** One open index on one node. */
export class VectorIndex {
  readonly name: IndexName;
  readonly context: VectorContext;
  readonly pointer: RootPointer<IndexRoot>;
  readonly follower: LogFollower;
  readonly writer: LogWriter;
  readonly warmer: CacheWarmer;
  /** The keys of objects that failed a check. The optimizer builds those again that are derived from the table. */
  readonly damaged = new Set<string>();
  lastWriteAtMs = -Infinity;

  constructor(context: VectorContext, name: IndexName, pointer: RootPointer<IndexRoot>, opened: OpenedRoot) {
    this.name = name;
    this.context = context;
    this.pointer = pointer;
    this.follower = new LogFollower(context, pointer, opened);
    this.writer = new LogWriter(context, this.follower);
    this.warmer = new CacheWarmer(context.segments.objects, context.runtime.clock);
  }

  get root(): LiveRoot {
    return this.follower.root;
  }

  /** Checks input against the definition. A refusal stands only if no other index has since been made under this name. */
  async check<T>(test: () => T): Promise<T> {
    try {
      return test();
    } catch (error) {
      await this.follower.sync();
      throw error;
    }
  }

  async put(rows: readonly RowInput[]): Promise<void> {
    const puts = await this.check(() => checkPuts(rows, this.name.index, this.root.definition));
    this.lastWriteAtMs = this.context.runtime.clock.now();
    await this.writer.append(puts);
  }

  async delete(keys: readonly string[]): Promise<void> {
    const deletes = await this.check(() => checkDeletes(keys));
    this.lastWriteAtMs = this.context.runtime.clock.now();
    await this.writer.append(deletes);
  }

  async read<T>(
    { fields = [], maxStalenessMs = 0 }: ReadOptions,
    use: (view: IndexView) => T | Promise<T>,
  ): Promise<T> {
    const { follower, context } = this;
    const ageMs = context.runtime.clock.now() - follower.currentAsOfMs;
    if (ageMs < 0 || ageMs >= Math.min(maxStalenessMs, context.settings.rootTrustMs)) await follower.sync();

    for (;;) {
      follower.checkLive();
      const { root, memtable } = follower;
      const leases = root.segments.map((ref) => context.segments.lease(ref, root.log.flushedThrough));
      try {
        if (!leases.every((lease) => isReady(lease.segment, root, memtable, fields))) {
          await Promise.all(leases.map((lease, i) => this.prepare(lease, root.segments[i]!, root, fields)));
          // The memtable belongs to the latest root.
          if (follower.root !== root || follower.ended) continue;
        }
        const segments = leases.map(({ segment }, i) => {
          segment!.live.applyMemtable(memtable, segment!.keys);
          segment!.useGraph(root.segments[i]!.graph);
          return segment!;
        });
        return await use({ root, memtable, segments });
      } catch (error) {
        this.noteDamage(error);
        throw error;
      } finally {
        for (const lease of leases) context.segments.release(lease);
      }
    }
  }

  /** Remembers the object that an error names as damaged. Returns whether that is news. */
  noteDamage(error: unknown): boolean {
    const objectKey = hasCode(error, "corrupt") ? error.objectKey : undefined;
    if (!objectKey || this.damaged.has(objectKey)) return false;
    this.damaged.add(objectKey);
    this.follower.onChange();
    return true;
  }

  private async prepare(
    lease: SegmentLease,
    ref: SegmentRef,
    root: LiveRoot,
    fields: readonly string[],
  ): Promise<void> {
    const segment = await lease.loaded;
    const { flushedThrough } = root.log;
    await Promise.all([
      segment.live.through < flushedThrough ? segment.loadDeletes(ref, flushedThrough) : undefined,
      segment.loadFields(fields, root.columns),
    ]);
    await segment.live.catchUp(this.follower.memtable, segment.keys);
  }
}

function isReady(segment: Segment | undefined, root: LiveRoot, memtable: Memtable, fields: readonly string[]): boolean {
  if (!segment || segment.live.through < root.log.flushedThrough || segment.live.isFarBehind(memtable)) return false;
  return fields.every((field) => segment.postings.has(field));
}
