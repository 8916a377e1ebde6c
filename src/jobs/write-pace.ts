import { creationTimeOf } from "../base/ids.js";
import type { VectorIndex } from "../vectors/vector-index.js";

/** Tells from an index's log, whichever node writes it, when the writes have paused and when a bulk load is over. */
export class WritePace {
  private writtenAtMs: number;
  /** When the memtable was last large enough to be flushed for its size alone. */
  private fullAtMs = -Infinity;
  private isFull = false;

  constructor(private readonly index: VectorIndex) {
    this.writtenAtMs = index.root.segments.reduce((last, { id }) => Math.max(last, creationTimeOf(id)), -Infinity);
  }

  /** Call it after each change of the memtable. */
  observe(): void {
    const { follower, context } = this.index;
    const { entries, bytes } = follower.memtable;
    if (this.isFull) this.fullAtMs = context.runtime.clock.now();
    this.isFull = bytes >= context.settings.flushBytes;
    this.writtenAtMs = Math.max(this.writtenAtMs, entries.at(-1)?.appliedAtMs ?? -Infinity);
  }

  get restsAtMs(): number {
    return this.isFull ? Infinity : Math.max(this.writtenAtMs, this.fullAtMs) + this.index.context.settings.settleMs;
  }

  /** It may also end in a trickle of writes that never pauses. */
  get loadEndsAtMs(): number {
    return this.isFull ? Infinity : Math.min(this.restsAtMs, this.fullAtMs + 2 * this.index.context.settings.settleMs);
  }
}
