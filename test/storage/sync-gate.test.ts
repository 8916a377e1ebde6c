import { describe, expect, it } from "vitest";
import { SyncGate } from "../../src/storage/cache/sync-gate.js";

const MEMORY_MS = 0.002;

/** A gate over a disk whose every read takes as long as the test says. */
class Bench {
  nowMs = 1;
  private readMs = 0;
  private readonly gate = new SyncGate(
    () => this.nowMs,
    (_fd, _target, _targetOffset, length) => {
      this.nowMs += this.readMs;
      return length;
    },
  );

  /** How many of the reads were let through. */
  read(count: number, readMs: number): number {
    this.readMs = readMs;
    return Array.from({ length: count }, () => this.gate.read(0, new Uint8Array(8), 0, 8, 0)).filter(Boolean).length;
  }
}

describe("synchronous reads", () => {
  it("go on through long pauses that come one or two at a time", () => {
    const bench = new Bench();
    for (let round = 0; round < 50; round++) {
      expect(bench.read(1 + (round % 2), 200) + bench.read(100 + round, MEMORY_MS)).toBe(101 + (round % 2) + round);
    }
  });

  it.each([
    ["a fast disk", 0.1, 20],
    ["a slow disk", 10, 15],
  ])("stop soon when %s is answering, and come back by themselves", (_, diskMs, mostStalls) => {
    const bench = new Bench();
    bench.read(1000, MEMORY_MS);
    expect(bench.read(1000, diskMs)).toBeLessThanOrEqual(mostStalls);
    expect(bench.read(1, MEMORY_MS)).toBe(0);
    bench.nowMs += 5000;
    expect(bench.read(1000, MEMORY_MS)).toBe(1000);
  });

  it.each([0.1, 10])("take a small share of the time while each keeps taking %f ms", (diskMs) => {
    const bench = new Bench();
    let stalledMs = 0;
    for (; bench.nowMs < 20_000; bench.nowMs += 5) stalledMs += bench.read(40, diskMs) * diskMs;
    expect(stalledMs / bench.nowMs).toBeLessThan(0.1);
  });
});
