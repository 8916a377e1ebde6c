import { SeracError } from "../../base/errors.js";
import type { Revision, RootPointer } from "../../storage/root-pointer.js";
import type { VectorContext } from "../context.js";
import { logKey } from "../layout.js";
import { Memtable } from "../memtable.js";
import { type IndexRoot, isIncarnation, type LiveRoot } from "../root.js";
import { decodeEntry, type LogEntry } from "./entry.js";

/** The index must be opened again: it was dropped, and its name may by now belong to another. */
export class IndexEnded extends SeracError {
  constructor() {
    super("not_found", "the index has been deleted");
  }
}

export interface OpenedRoot {
  readonly root: LiveRoot;
  readonly revision: number;
  /** When the read of the root began. */
  readonly readAtMs: number;
}

const MAX_PARALLEL_SLOTS = 16;

/**
 * One node's knowledge of one index: a root, and the log past that root's watermark applied to a memtable.
 *
 * Trimming frees a slot's name. So what a slot holds, and that it is empty, means something only while the slot is
 * known not to be trimmed: see `vouchesFor`.
 */
export class LogFollower {
  root: LiveRoot;
  readonly memtable: Memtable;
  /** The last slot whose effect is in the table or the memtable. */
  appliedThrough: number;
  /** Why this follower is of no more use: it met the seal, or the root names its index no longer. */
  ended: "sealed" | "dropped" | undefined;
  /** Every write acknowledged before this time is applied. */
  currentAsOfMs = -Infinity;
  onChange: () => void = () => {};

  private revision: number;
  private rootReadAtMs: number;
  private catchingUp: Promise<void> | undefined;
  private readonly context: VectorContext;
  private readonly pointer: RootPointer<IndexRoot>;

  constructor(context: VectorContext, pointer: RootPointer<IndexRoot>, opened: OpenedRoot) {
    this.context = context;
    this.pointer = pointer;
    this.root = opened.root;
    this.revision = opened.revision;
    this.rootReadAtMs = opened.readAtMs;
    this.appliedThrough = opened.root.log.flushedThrough;
    this.memtable = new Memtable(context.arenas, opened.root.definition.dimension);
  }

  /** Applies every write that was acknowledged before this call. It takes one round trip if there is none. */
  async sync(): Promise<void> {
    const startedAtMs = this.context.runtime.clock.now();
    while (!(await this.advance(1))) {
      // Readers that are behind share one download, and then each looks at the end of the log for itself.
      if (this.catchingUp) {
        await this.catchingUp;
        continue;
      }
      await (this.catchingUp = this.catchUp().finally(() => (this.catchingUp = undefined)));
      break;
    }
    this.currentAsOfMs = Math.max(this.currentAsOfMs, startedAtMs);
  }

  async refreshRoot(): Promise<void> {
    const readAtMs = this.context.runtime.clock.now();
    this.adopt(await this.pointer.read());
    this.rootReadAtMs = readAtMs;
    this.checkLive();
  }

  /** Takes a root that this node has read or written, unless it knows a later one. */
  adopt(latest: Revision<IndexRoot> | undefined): void {
    if (this.ended || (latest && latest.revision <= this.revision)) return;
    const root = latest?.value;
    if (!latest || !isIncarnation(root, this.root.uuid)) return this.end("dropped");
    for (const segment of this.root.segments) {
      if (!root.segments.some(({ id }) => id === segment.id)) this.context.segments.retire(segment);
    }
    this.root = root;
    this.revision = latest.revision;
    this.memtable.dropThrough(root.log.flushedThrough);
    this.appliedThrough = Math.max(this.appliedThrough, root.log.flushedThrough);
    this.onChange();
  }

  /**
   * Whether what was just seen of `slot` is the truth. Only slots that were flushed a grace period ago are trimmed,
   * so if a recent root showed this one unflushed, no request is needed.
   */
  async vouchesFor(slot: number): Promise<boolean> {
    if (slot > this.root.log.flushedThrough && this.trustsRoot(this.context.settings.rootTrustMs)) return true;
    await this.refreshRoot();
    return slot > this.root.log.trimmedThrough;
  }

  apply(slot: number, entry: LogEntry): void {
    if (this.ended || slot !== this.appliedThrough + 1) return;
    if (entry.kind === "seal") return this.end("sealed");
    this.memtable.apply(slot, entry.changes, this.context.runtime.clock.now());
    this.appliedThrough = slot;
    this.onChange();
  }

  checkLive(): void {
    if (this.ended) throw new IndexEnded();
  }

  /** Lets go of the memtable and the segments. */
  end(reason: NonNullable<LogFollower["ended"]>): void {
    if (this.ended) return;
    this.ended = reason;
    this.memtable.dropThrough(Infinity);
    for (const segment of this.root.segments) this.context.segments.retire(segment);
    this.onChange();
  }

  /** Reads the root again if it is half way to losing its trust. Run beside a request to the log, it adds no wait. */
  renewRoot(): Promise<void> | undefined {
    return this.trustsRoot(this.context.settings.rootTrustMs / 2) ? undefined : this.refreshRoot();
  }

  private trustsRoot(maxAgeMs: number): boolean {
    const ageMs = this.context.runtime.clock.now() - this.rootReadAtMs;
    return ageMs >= 0 && ageMs < maxAgeMs;
  }

  private async catchUp(): Promise<void> {
    for (let count = 2; !(await this.advance(count)); count = Math.min(count * 2, MAX_PARALLEL_SLOTS)) {
      // Far behind, it is cheaper to learn of a flush than to replay what it holds.
      if (count === MAX_PARALLEL_SLOTS / 2) await this.refreshRoot();
    }
  }

  /** Looks at the next slots and applies what they hold. True if it found the end of the log. */
  private async advance(count: number): Promise<boolean> {
    this.checkLive();
    const { uuid } = this.root;
    const first = this.appliedThrough + 1;
    const requests = [];
    for (let slot = first; slot < first + count; slot++) requests.push(this.context.store.get(logKey(uuid, slot)));
    const renewal = this.renewRoot();
    const [objects] = await Promise.all([Promise.all(requests), renewal]);
    if (!(await this.vouchesFor(first))) return false;
    for (const [i, object] of objects.entries()) {
      const slot = first + i;
      if (!object) {
        this.checkLive();
        return true;
      }
      if (slot > this.appliedThrough) this.apply(slot, decodeEntry(logKey(uuid, slot), object.bytes));
    }
    return false;
  }
}
