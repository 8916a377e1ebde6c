import { expect, it } from "vitest";
import type { Candidate } from "../../src/query/candidate.js";
import { markOf } from "../../src/query/cursor.js";

it("marks keys that differ little with different hashes, whose halves collide no more than chance has it", () => {
  const keys = Array.from({ length: 30_000 }, (_, n) => [`${n}`, `docs/${n >> 5}.pdf#${n & 31}`]).flat();
  const marks = keys.map((key) => markOf({ location: { key } } as Candidate));
  expect(marks.filter((mark) => !/^[\w-]{8}$/.test(mark))).toEqual([]);
  expect(new Set(marks).size).toBe(keys.length);
  // 60,000 values of 24 bits have about 107 collisions.
  for (const from of [0, 4])
    expect(keys.length - new Set(marks.map((mark) => mark.slice(from, from + 4))).size).toBeLessThan(160);
});
