import { setImmediate as nextTurn } from "node:timers/promises";
import { describe, expect, it } from "vitest";
import { MIB } from "../../../src/base/bytes.js";
import { Lanes } from "../../../src/ingest/documents/lanes.js";
import { ManualClock } from "../../models/manual-clock.js";

function setUp(count: number) {
  const clock = new ManualClock();
  const lanes = new Lanes(count, clock);
  const running = new Map<number, () => void>();
  return {
    clock,
    running: () => [...running.keys()],
    add(...sizes: number[]) {
      for (const size of sizes) void lanes.run(size, () => new Promise<void>((end) => running.set(size, end)));
      return nextTurn();
    },
    finish(size: number) {
      running.get(size)!();
      running.delete(size);
      return nextTurn();
    },
  };
}

describe("lanes", () => {
  it("keep one free of large documents, and take the smallest first", async () => {
    const { add, finish, running } = setUp(3);
    await add(MIB, 2 * MIB, 4 * MIB, 3 * MIB, 30, 20, 10);
    expect(running()).toEqual([MIB, 2 * MIB, 30]);
    await finish(30);
    await finish(10);
    expect(running()).toEqual([MIB, 2 * MIB, 20]);
    await finish(20);
    await finish(MIB);
    expect(running()).toEqual([2 * MIB, 3 * MIB]);
  });

  it("count a small document as large once it proves slow", async () => {
    const { add, clock, running } = setUp(3);
    await add(10);
    clock.expireTimeouts();
    await add(MIB, 2 * MIB, 20);
    expect(running()).toEqual([10, MIB, 20]);
  });

  it("give a large document its turn in a steady flow of small ones", async () => {
    const { add, finish, running } = setUp(1);
    await add(1, MIB);
    for (let size = 1; size < 100 && !running().includes(MIB); size++) {
      await add(size + 1);
      await finish(size);
    }
    expect(running()).toEqual([MIB]);
  });
});
