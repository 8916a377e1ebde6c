import pLimit, { type LimitFunction } from "p-limit";
import { SeracError } from "../base/errors.js";
import type { JobRunner } from "../vectors/build/jobs.js";
import { addGraph } from "../vectors/maintenance/add-graph.js";
import { cleanUp, cleanupDueAtMs } from "../vectors/maintenance/clean-up.js";
import { erase, type Eraser, type EraseResult } from "../vectors/maintenance/erase.js";
import { flush } from "../vectors/maintenance/flush.js";
import { chooseFullMerges } from "../vectors/maintenance/merge-policy.js";
import { merge } from "../vectors/maintenance/merge.js";
import type { SegmentRef } from "../vectors/root.js";
import type { VectorIndex } from "../vectors/vector-index.js";
import { capsOf, needsGraph, type NextBuild, nextBuild, nextMerge } from "./next-build.js";
import { type Duty, Routine } from "./routine.js";
import { WritePace } from "./write-pace.js";

export interface OptimizerContext {
  readonly runner: JobRunner;
  /** Admits long builds and cleanups, across all indexes, so that one worker is always left for flushes. */
  readonly longBuilds: LimitFunction;
  /** False leaves all work to explicit calls. */
  readonly background: boolean;
  onError(task: string, error: unknown): void;
}

/** A memtable this large slows queries enough to be flushed as soon as writes pause. */
const NOTICEABLE_ROWS = 1000;
const NOTICEABLE_ENTRIES = 32;
/** It is flushed at once when it has been searched this often, which takes about as long as flushing it. */
const SEARCHES_PER_FLUSH = 1000;
/** A node that only reads waits this much longer, so that the writer's flush usually comes first. */
const READER_PATIENCE = 1.5;
const MAX_ROUNDS = 8;

/** Keeps one open index flushed, merged and clean. Flushes have a lane of their own, so a long merge never holds up writes. */
export class IndexOptimizer {
  private readonly index: VectorIndex;
  private readonly context: OptimizerContext;
  private readonly flushLane = pLimit(1);
  private readonly buildLane = pLimit(1);
  private readonly duties: Duty[];
  private readonly routines: Routine[];
  private readonly pace: WritePace;
  private lastCleanupAtMs: number;
  /** By the index's UUID, how many erases this process has wiped from its caches. The disk cache may be older than it. */
  private readonly wipedErases: Map<string, number>;
  private erasesSeen: number;
  private isStopped = false;
  private optimizing = 0;
  /** The memtable's count of scored rows when a flush last fell due. */
  private scoredRowsSeen = 0;

  /** `onEnded` is called once the index is dropped and the background work on it has stopped writing. */
  constructor(index: VectorIndex, context: OptimizerContext, wipedErases: Map<string, number>, onEnded: () => void) {
    this.index = index;
    this.context = context;
    this.wipedErases = wipedErases;
    this.erasesSeen = wipedErases.get(index.root.uuid) ?? 0;
    this.pace = new WritePace(index);
    this.lastCleanupAtMs = index.context.runtime.clock.now();
    this.duties = [
      { name: "flush", dueAtMs: () => this.flushDueAtMs(), run: () => this.flushLane(() => this.flushIfDue()) },
      { name: "build", dueAtMs: () => this.nextBuild()?.dueAtMs, run: () => this.buildLane(() => this.runNextBuild()) },
      { name: "cleanup", dueAtMs: () => this.nextCleanupAtMs(), run: () => context.longBuilds(() => this.cleanUp()) },
    ];
    const label = `${index.name.bucket}/${index.name.index}`;
    const report = (task: string, error: unknown): void => {
      index.noteDamage(error);
      if (!index.follower.ended) context.onError(`${task} of ${label}`, error);
    };
    this.routines = context.background
      ? this.duties.map((duty) => new Routine(duty, index.context.runtime.clock, report))
      : [];
    index.follower.onChange = () => {
      this.pace.observe();
      if (this.mustWipe()) this.wipe().catch((error: unknown) => this.isStopped || report("cache wipe", error));
      if (!index.follower.ended) return this.routines.forEach((routine) => routine.poke());
      index.follower.onChange = () => {};
      if (context.background) void this.stop().then(onEnded);
    };
    index.follower.onChange();
  }

  /** Only this node knows which objects are damaged, so building those again counts as begun. */
  get isAtWork(): boolean {
    return this.routines.some(({ isRunning }) => isRunning) || (this.index.damaged.size > 0 && !!this.nextBuild());
  }

  /** The name and the time of each duty that has something to do. */
  pendingDuties(): [name: string, dueAtMs: number][] {
    return this.duties.flatMap((duty) => {
      const dueAtMs = duty.dueAtMs();
      return dueAtMs === undefined ? [] : [[duty.name, dueAtMs]];
    });
  }

  /** Does a duty that fell due while the index was closed, without the wait that follows an open. */
  async runNow(name: string): Promise<void> {
    const { index } = this;
    const { runtime, settings } = index.context;
    const duty = this.duties.find((each) => each.name === name)!;
    const dueAtMs = name === "cleanup" ? cleanupDueAtMs(index.root, settings.retentionMs) : duty.dueAtMs();
    try {
      if (name === "flush") await this.flush();
      else if ((dueAtMs ?? Infinity) <= runtime.clock.now()) await duty.run();
    } catch (error) {
      index.noteDamage(error);
      if (!index.follower.ended) throw error;
    }
  }

  /** Holds a writer back while the memtable is over its limit. */
  async makeRoom(): Promise<void> {
    const { follower, context } = this.index;
    const isFull = (): boolean => follower.memtable.bytes > context.settings.maxMemtableBytes;
    if (isFull()) await this.flushLane(() => isFull() && flush(this.index, this.context.runner));
  }

  /** Returns when every write acknowledged before the call is in the table. */
  async flush(): Promise<void> {
    const { follower } = this.index;
    await follower.sync();
    const target = follower.appliedThrough;
    for (let stalled = 0; follower.root.log.flushedThrough < target;) {
      const before = follower.root.log.flushedThrough;
      await this.flushLane(() => follower.root.log.flushedThrough < target && flush(this.index, this.context.runner));
      follower.checkLive();
      if (follower.root.log.flushedThrough === before && ++stalled === MAX_ROUNDS) throw keepsLosing("flush");
    }
  }

  /** Flushes, merges, and builds graphs. "full" leaves the fewest segments; "tiers" does only what the background would. */
  async optimize(merging: "full" | "tiers"): Promise<void> {
    this.optimizing++;
    try {
      await this.onceFlushed(async () => (await this.buildLane(() => this.buildAll(merging))) && this.cleanUp());
    } finally {
      this.optimizing--;
      for (const routine of this.routines) routine.poke();
    }
  }

  /** Removes all that is left of the rows under these prefixes that were deleted or replaced before the call. */
  async erase(prefixes: readonly string[]): Promise<EraseResult> {
    const eraser: Eraser = { runner: this.context.runner, rewrite: (segment) => this.merge([segment]) };
    const result = await this.onceFlushed(() => this.buildLane(() => erase(this.index, eraser, prefixes)));
    // A flush that the erase overtook has yet to delete what it wrote.
    await this.flushLane(() => {});
    return result;
  }

  async stop(): Promise<void> {
    this.isStopped = true;
    await Promise.all(this.routines.map((routine) => routine.stop()));
  }

  /** Flushes, and then tries `work` until it gives a result. Damaged segments that either meets are built again. */
  private async onceFlushed<T>(work: () => Promise<T | false>): Promise<T> {
    let isFlushed = false;
    for (let round = 0; round < MAX_ROUNDS; round++) {
      try {
        // A flush looks keys up in every segment, so damaged ones come first.
        if (!(await this.rebuildDamaged())) continue;
        if (!isFlushed) await this.flush();
        isFlushed = true;
        const result = await work();
        if (result !== false) return result;
      } catch (error) {
        if (!this.index.noteDamage(error) || round === MAX_ROUNDS - 1) throw error;
      }
    }
    throw keepsLosing("merge");
  }

  /** True once for each erase that the root shows, and for a drop, after which no root would show one. */
  private mustWipe(): boolean {
    const seen = this.erasesSeen;
    this.erasesSeen = this.index.root.erasure?.completed ?? 0;
    return this.erasesSeen > seen || this.index.isDropped;
  }

  private async wipe(): Promise<void> {
    const { index, erasesSeen } = this;
    await index.wipeCaches();
    if (index.isDropped) this.wipedErases.delete(index.root.uuid);
    else this.wipedErases.set(index.root.uuid, erasesSeen);
  }

  private async rebuildDamaged(): Promise<boolean> {
    const { index } = this;
    for (const segment of index.root.segments) {
      if (index.damaged.has(segment.key) && !(await this.buildLane(() => this.merge([segment])))) return false;
    }
    return true;
  }

  /** False if another node changed the segments first. */
  private async buildAll(merging: "full" | "tiers"): Promise<boolean> {
    const { index } = this;
    await index.follower.refreshRoot();
    if (merging === "full") {
      for (const group of chooseFullMerges(index.root.segments, capsOf(index)))
        if (!(await this.merge(group))) return false;
    }
    // Bounded, because flushes may go on adding segments.
    for (let left = index.root.segments.length, group; left > 0 && (group = nextMerge(index)); left--) {
      if (!(await this.merge(group))) return false;
    }
    for (const segment of index.root.segments)
      if (needsGraph(index, segment) && !(await this.addGraph(segment))) return false;
    return true;
  }

  private flushDueAtMs(): number | undefined {
    const { follower, context, lastWriteAtMs } = this.index;
    const { entries, bytes, rowCount, scoredRows } = follower.memtable;
    const { flushBytes, flushEntries, flushAgeMs, flushIdleMs } = context.settings;
    const oldestAtMs = entries[0]?.appliedAtMs;
    if (oldestAtMs === undefined) return undefined;
    if (lastWriteAtMs < oldestAtMs - flushAgeMs) return oldestAtMs + flushAgeMs * READER_PATIENCE;
    if (bytes >= flushBytes || entries.length >= flushEntries) return -Infinity;
    if (rowCount >= NOTICEABLE_ROWS && scoredRows - this.scoredRowsSeen >= rowCount * SEARCHES_PER_FLUSH)
      return -Infinity;
    const isNoticeable = rowCount >= NOTICEABLE_ROWS || entries.length >= NOTICEABLE_ENTRIES;
    return Math.min(oldestAtMs + flushAgeMs, isNoticeable ? entries.at(-1)!.appliedAtMs + flushIdleMs : Infinity);
  }

  private async flushIfDue(): Promise<void> {
    await this.index.follower.renewRoot();
    if ((this.flushDueAtMs() ?? Infinity) > this.index.context.runtime.clock.now()) return;
    this.scoredRowsSeen = this.index.follower.memtable.scoredRows;
    await flush(this.index, this.context.runner);
  }

  /** None during an optimize, which would only have to wait for it and do it again. */
  private nextBuild(): NextBuild | undefined {
    return this.optimizing > 0 ? undefined : nextBuild(this.index, this.pace);
  }

  private async runNextBuild(): Promise<void> {
    await this.index.follower.refreshRoot();
    const build = this.nextBuild();
    if (!build || build.dueAtMs > this.index.context.runtime.clock.now()) return;
    await ("merge" in build ? this.merge(build.merge) : this.addGraph(build.graph));
  }

  private merge(group: readonly SegmentRef[]): Promise<boolean> {
    return this.context.longBuilds(() => merge(this.index, this.context.runner, group));
  }

  private addGraph(segment: SegmentRef): Promise<boolean> {
    return this.context.longBuilds(() => addGraph(this.index, this.context.runner, segment));
  }

  private nextCleanupAtMs(): number | undefined {
    const { retentionMs, logGraceMs } = this.index.context.settings;
    const dueAtMs = cleanupDueAtMs(this.index.root, retentionMs);
    return dueAtMs === undefined ? undefined : Math.max(dueAtMs, this.lastCleanupAtMs + logGraceMs);
  }

  private async cleanUp(): Promise<void> {
    await cleanUp(this.index);
    this.lastCleanupAtMs = this.index.context.runtime.clock.now();
  }
}

function keepsLosing(work: string): SeracError {
  return new SeracError(
    "unavailable",
    `the ${work} could not be committed: other nodes keep changing the index, or this node's clock is far behind theirs`,
  );
}
