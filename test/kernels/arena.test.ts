import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { GIB, KIB, MIB } from "../../src/base/bytes.js";
import { ArenaPool } from "../../src/kernels/arena-pool.js";
import { Arena, type Block } from "../../src/kernels/arena.js";
import { withScratch } from "../../src/kernels/scratch.js";

const steps = fc.array(
  fc.oneof(fc.record({ bytes: fc.oneof(fc.nat(300), fc.nat(200 * KIB)) }), fc.record({ free: fc.nat() })),
  { maxLength: 80, size: "max" },
);

/** Allocates and frees as `steps` says, and then frees the rest. No block may touch another, or lose its bytes. */
function exercise(allocator: Arena | ArenaPool, plan: ({ bytes: number } | { free: number })[]) {
  const held: { block: Block; mark: number }[] = [];
  const free = (at: number) => {
    const [{ block, mark }] = held.splice(at, 1);
    const bytes = block.arena.bytes(block.address, block.size);
    expect([bytes[0], bytes.at(-1)]).toEqual([mark, mark]);
    allocator.free(block);
  };
  for (const [mark, step] of plan.entries()) {
    if ("bytes" in step) {
      const block = allocator.allocate(step.bytes);
      expect(block.size >= step.bytes && block.address > 0 && block.address % 16 === 0).toBe(true);
      const overlaps = ({ arena, address, size }: Block) =>
        arena === block.arena && address < block.address + block.size && block.address < address + size;
      expect(held.some((other) => overlaps(other.block))).toBe(false);
      block.arena.bytes(block.address, block.size).fill(mark);
      held.push({ block, mark });
    } else if (held.length > 0) free(step.free % held.length);
    expect(allocator.usedBytes).toBe(held.reduce((sum, { block }) => sum + block.size, 0));
  }
  while (held.length > 0) free(held.length >> 1);
}

describe("an arena", () => {
  it("hands out separate blocks, and is whole again when all are freed", () => {
    const arena = new Arena();
    const emptySpan = arena.spanBytes;
    fc.assert(
      fc.property(steps, (plan) => {
        exercise(arena, plan);
        expect([arena.usedBytes, arena.spanBytes]).toEqual([0, emptySpan]);
      }),
      { seed: 1, numRuns: 60 },
    );
  });

  it("joins neighbouring holes, and fills them before it grows", () => {
    const arena = new Arena();
    const [a, b, c] = [1, 2, 3, 4].map(() => arena.allocate(KIB));
    for (const block of [a, c, b]) arena.free(block);
    expect(arena.allocate(3 * KIB).address).toBe(a.address);
  });

  it("keeps earlier views valid when it grows", () => {
    const arena = new Arena();
    const { address } = arena.allocate(16);
    const view = arena.floats(address, 4);
    arena.allocate(8 * MIB);
    view.set([3, 4, 0, 0]);
    expect(arena.kernels.squaredNorm(address, 4)).toBe(25);
  });

  it("refuses a block that no memory can hold, and goes on working", () => {
    const arena = new Arena();
    expect(() => arena.allocate(4 * GIB)).toThrow(expect.objectContaining({ code: "unavailable" }));
    expect(arena.allocate(64).size).toBe(arena.usedBytes);
  });

  it("gets its scratch space back from work that throws", () => {
    const arena = new Arena();
    expect(() => withScratch(arena, (scratch) => [scratch.take(KIB), scratch.take(4 * GIB)])).toThrow();
    expect(arena.usedBytes).toBe(0);
  });
});

describe("a pool of arenas", () => {
  it("hands out separate blocks", () => {
    const pool = new ArenaPool(MIB);
    fc.assert(
      fc.property(steps, (plan) => exercise(pool, plan)),
      { seed: 2, numRuns: 25 },
    );
  });

  it("opens another arena when one is full, even for a block above the fill size", () => {
    const pool = new ArenaPool(MIB);
    const blocks = [400 * KIB, 400 * KIB, 400 * KIB, 3 * MIB].map((bytes) => pool.allocate(bytes));
    expect(blocks[1].arena === blocks[0].arena).toBe(true);
    expect(new Set(blocks.map((block) => block.arena)).size).toBe(3);
  });
});
