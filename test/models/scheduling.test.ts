import fc from "fast-check";
import { describe, expect, it } from "vitest";
import { batchesByLength } from "../../src/models/batches.js";
import type { Purpose } from "../../src/models/embedder.js";
import { Turns } from "../../src/models/turns.js";

describe("batches", () => {
  it("hold every text once, shortest first, within the budget once padded", () => {
    fc.assert(
      fc.property(fc.array(fc.integer({ min: 2, max: 256 }), { size: "medium" }), (lengths) => {
        const batches = batchesByLength(lengths, 512);
        expect(batches.flat().sort((a, b) => a - b)).toEqual(lengths.map((_, i) => i));
        expect(batches.flat().map((i) => lengths[i])).toEqual(lengths.toSorted((a, b) => a - b));
        for (const batch of batches) expect(batch.length * lengths[batch.at(-1)!]!).toBeLessThanOrEqual(512);
      }),
    );
  });

  it("join texts of like length, and never pad a short text to a long one", () => {
    expect(batchesByLength([100, 10, 11, 110, 12, 900], 512)).toEqual([[1, 2, 4], [0, 3], [5]]);
  });
});

describe("turns", () => {
  it("go to all waiting queries, then to one passage", async () => {
    const turns = new Turns();
    const order: string[] = [];
    const take = (purpose: Purpose, name: string): Promise<number> => turns.take(purpose, async () => order.push(name));
    await Promise.all([
      take("passage", "p1"),
      take("passage", "p2"),
      take("passage", "p3"),
      take("query", "q1").then(() => take("query", "q3")),
      take("query", "q2"),
    ]);
    expect(order).toEqual(["p1", "q1", "q2", "p2", "q3", "p3"]);
  });

  it("go on after a task fails", async () => {
    const turns = new Turns();
    const failing = turns.take("query", () => Promise.reject(new Error("broken")));
    const next = turns.take("query", async () => "done");
    await expect(failing).rejects.toThrow("broken");
    expect(await next).toBe("done");
  });
});
