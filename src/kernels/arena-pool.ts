import { GIB } from "../base/bytes.js";
import { Arena, type Block } from "./arena.js";

/** Places long-lived blocks in as many arenas as they need, so that the size of one memory limits nothing. */
export class ArenaPool {
  private readonly arenas: Arena[] = [];
  private readonly fillBytes: number;

  /** An arena is filled up to `fillBytes`. The rest of it stays free for the scratch space of queries. */
  constructor(fillBytes = GIB) {
    this.fillBytes = fillBytes;
  }

  get usedBytes(): number {
    return this.arenas.reduce((sum, arena) => sum + arena.usedBytes, 0);
  }

  allocate(bytes: number): Block {
    let arena = this.arenas.find((each) => each.spanBytes + bytes <= this.fillBytes || each.hasHoleFor(bytes));
    if (!arena) this.arenas.push((arena = new Arena()));
    return arena.allocate(bytes);
  }

  free(block: Block): void {
    block.arena.free(block);
    // A memory never shrinks; letting go of it is the only way to give its pages back.
    const at = this.arenas.indexOf(block.arena);
    if (block.arena.usedBytes === 0 && at > 0) this.arenas.splice(at, 1);
  }
}
