import { GIB, MIB } from "../base/bytes.js";
import { nativeAddon } from "../base/native.js";
import { Arena, type Block } from "./arena.js";

/** A block of this size holds a whole huge page, wherever it begins. */
const LARGE_BYTES = 4 * MIB;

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
    const block = arena.allocate(bytes);
    // A scan would otherwise miss the TLB every few dozen rows.
    if (bytes >= LARGE_BYTES) nativeAddon?.preferHugePages(arena.bytes(block.address, bytes));
    return block;
  }

  free(block: Block): void {
    block.arena.free(block);
    if (block.size >= LARGE_BYTES) nativeAddon?.discardPages(block.arena.bytes(block.address, block.size));
    // A memory never shrinks; without the addon, letting go of it is the only way to give its pages back.
    const at = this.arenas.indexOf(block.arena);
    if (block.arena.usedBytes === 0 && at > 0) this.arenas.splice(at, 1);
  }
}
