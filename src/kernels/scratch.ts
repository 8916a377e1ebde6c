import type { Arena, Block } from "./arena.js";
import type { Address } from "./exports.js";

/** Blocks of one arena that are freed together. */
export class Scratch {
  readonly arena: Arena;
  private readonly blocks: Block[] = [];

  constructor(arena: Arena) {
    this.arena = arena;
  }

  take(bytes: number): Address {
    const block = this.arena.allocate(bytes);
    this.blocks.push(block);
    return block.address;
  }

  copyOf(values: Float32Array | Uint32Array): Address {
    const address = this.take(values.byteLength);
    if (values instanceof Float32Array) this.arena.f32.set(values, address / 4);
    else this.arena.u32.set(values, address / 4);
    return address;
  }

  release(): void {
    for (let block; (block = this.blocks.pop());) this.arena.free(block);
  }
}

/** For work that does not wait. */
export function withScratch<T>(arena: Arena, work: (scratch: Scratch) => T): T {
  const scratch = new Scratch(arena);
  try {
    return work(scratch);
  } finally {
    scratch.release();
  }
}
