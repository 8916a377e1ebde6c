import type { BeamSearch } from "../../diskann/beam-search.js";
import { isSoundNode, NODE_BYTES } from "../../diskann/graph-format.js";
import type { WalkTuning } from "../../diskann/tuning.js";
import type { Arena } from "../../kernels/arena.js";
import { keySeed } from "../../storage/key-seed.js";
import type { RangeReader } from "../../storage/range-reader.js";
import { readChecked, tryRead } from "./checked-reads.js";

/** A segment's graph on disk or in the store. It feeds a walk the nodes that it wants. */
export class StoredGraph {
  readonly reader: RangeReader;
  readonly size: number;
  readonly tuning: WalkTuning;
  private readonly arena: Arena;
  private readonly salt: number;

  constructor(reader: RangeReader, size: number, tuning: WalkTuning, arena: Arena) {
    this.reader = reader;
    this.size = size;
    this.tuning = tuning;
    this.arena = arena;
    this.salt = keySeed(reader.key) | 0;
  }

  /** Runs the walk to its end. It waits only for nodes that are not at hand. */
  async drive(walk: BeamSearch): Promise<void> {
    for (; walk.wanted > 0; walk.step()) if (!this.tryFeed(walk)) await this.feed(walk);
  }

  private tryFeed(walk: BeamSearch): boolean {
    for (let slot = 0; slot < walk.wanted; slot++) {
      const row = walk.wantedRow(slot);
      const node = walk.buffer(slot);
      if (
        !tryRead(this.reader, row * NODE_BYTES, NODE_BYTES, this.arena.u8, node) ||
        !isSoundNode(this.arena, node, row, this.salt)
      )
        return false;
    }
    return true;
  }

  private async feed(walk: BeamSearch): Promise<void> {
    const ranges = Array.from({ length: walk.wanted }, (_, slot) => ({
      offset: walk.wantedRow(slot) * NODE_BYTES,
      length: NODE_BYTES,
    }));
    await readChecked(this.reader, ranges, (bytes, slot) => {
      this.arena.u8.set(bytes, walk.buffer(slot));
      return isSoundNode(this.arena, walk.buffer(slot), walk.wantedRow(slot), this.salt);
    });
  }
}
