import fc from "fast-check";
import { expect, it } from "vitest";
import {
  chooseFullMerges,
  chooseMerge,
  chooseSettling,
  WHILE_LOADING,
} from "../../src/vectors/maintenance/merge-policy.js";
import { deletedRows, type SegmentRef } from "../../src/vectors/root.js";
import { DEFAULT_SETTINGS } from "../../src/vectors/settings.js";

const CAPS = { maxSegmentRows: 1_000_000, maxSegmentBytes: 1_000_000_000, buildMemoryBytes: 2 ** 32, dimension: 4096 };

function segmentOf(rowCount: number, deleted = 0, rowBytes = 100): SegmentRef {
  const file = { key: "", size: 0, checksum: 0, rowCount };
  const files = [{ ...file, deletes: { ...file, rowCount: deleted } }];
  return { id: "", key: "", size: 0, residentBytes: 0, codesOffset: 0, rowCount, rawBytes: rowCount * rowBytes, files };
}
const liveRows = (group: readonly SegmentRef[]) =>
  group.reduce((sum, each) => sum + each.rowCount - deletedRows(each), 0);
const liveBytes = (group: readonly SegmentRef[]) =>
  group.reduce((sum, each) => sum + (liveRows([each]) * each.rawBytes) / each.rowCount, 0);

function merged(segments: readonly SegmentRef[], group: readonly SegmentRef[]) {
  const rows = liveRows(group);
  expect(rows <= CAPS.maxSegmentRows && liveBytes(group) <= CAPS.maxSegmentBytes + 1).toBe(true);
  const rest = segments.filter((segment) => !group.includes(segment));
  return rows === 0 ? rest : [...rest, segmentOf(rows, 0, liveBytes(group) / rows)];
}

const anySegments = fc.array(
  fc
    .tuple(
      fc.integer({ min: 1, max: 1000 }),
      fc.constantFrom(1, 30, 1000),
      fc.constantFrom(0, 0, 0.01, 0.6, 1),
      fc.constantFrom(20, 1000),
    )
    .map(([size, unit, share, bytes]) =>
      segmentOf(size * unit, Math.floor(size * unit * share), bytes * (unit < 1000 ? 16 : 1)),
    ),
  { maxLength: 40, size: "max" },
);

it("leaves alone no segments, a few of very different sizes, full ones, and one with a few deletes", () => {
  const sizes = [[], [100, 10_000, 400_000], new Array(20).fill(900_000)];
  for (const each of sizes)
    expect(
      chooseMerge(
        each.map((rows) => segmentOf(rows)),
        CAPS,
      ),
    ).toBeUndefined();
  expect(chooseMerge([segmentOf(100_000, 100)], CAPS)).toBeUndefined();
  expect(chooseFullMerges([segmentOf(100_000, 100)], CAPS)).toEqual([]);
});

it("merges small segments without rewriting a large one", () => {
  const small = Array.from({ length: 16 }, () => segmentOf(100));
  expect(chooseMerge([segmentOf(200_000), ...small], CAPS)).toEqual(small);
});

it.each([500, 1000])("rewrites a segment of which %i rows in 1,000 are deleted", (deleted) => {
  const worn = segmentOf(1_000_000, deleted * 1000);
  expect(chooseMerge([segmentOf(100), worn], CAPS)).toEqual([worn]);
  expect(chooseFullMerges([worn], CAPS)).toEqual([[worn]]);
});

it("comes to rest from any state, and makes no segment above the caps", () => {
  fc.assert(
    fc.property(anySegments, (start) => {
      let segments = start;
      for (let group, merges = 0; (group = chooseMerge(segments, CAPS)); merges++) {
        expect(merges).toBeLessThan(2 * start.length);
        segments = merged(segments, group);
      }
      expect(liveRows(segments)).toBe(liveRows(start));
    }),
    { seed: 1, numRuns: 200 },
  );
});

it("settles from any state, and only what is large enough to matter", () => {
  const [large, small] = [segmentOf(100_000), [segmentOf(1000), segmentOf(3000)]];
  expect(chooseSettling([large, ...small], CAPS)).toEqual(small);
  expect(chooseSettling([large, ...small, segmentOf(9000)], CAPS)).toHaveLength(4);
  expect(chooseSettling([segmentOf(100_000, 12_000)], CAPS)).toHaveLength(1);
  expect(chooseSettling([large, segmentOf(300), segmentOf(300)], CAPS)).toBeUndefined();
  fc.assert(
    fc.property(anySegments, (start) => {
      let segments = start;
      for (let group, merges = 0; (group = chooseSettling(segments, CAPS)); merges++) {
        expect(merges).toBeLessThan(2 * start.length);
        segments = merged(segments, group);
      }
    }),
    { seed: 3, numRuns: 200 },
  );
});

it("lets a load leave many segments, but not without end", () => {
  const flushed = (count: number) => Array.from({ length: count }, () => segmentOf(5000));
  expect(chooseMerge(flushed(63), CAPS, WHILE_LOADING)).toBeUndefined();
  expect(chooseMerge(flushed(64), CAPS, WHILE_LOADING)).toHaveLength(64);
});

it("makes segments no larger than the build memory holds of their keys, metadata and codes", () => {
  const flushed = Array.from({ length: 50 }, () => ({ ...segmentOf(20_000, 0, 3080), residentBytes: 20_000 * 150 }));
  const groupsWith = (buildMemoryBytes: number) =>
    chooseFullMerges(flushed, { ...DEFAULT_SETTINGS, buildMemoryBytes, dimension: 768 }).length;
  expect([groupsWith(2 ** 30), groupsWith(2 ** 28)]).toEqual([1, 3]);
});

it("plans full merges that share no segment, and leave at most one segment under half full", () => {
  fc.assert(
    fc.property(anySegments, (start) => {
      const groups = chooseFullMerges(start, CAPS);
      expect(new Set(groups.flat()).size).toBe(groups.flat().length);
      const isSmall = (each: SegmentRef) =>
        each.rowCount / CAPS.maxSegmentRows + each.rawBytes / CAPS.maxSegmentBytes < 1 / 2;
      expect(groups.reduce(merged, start).filter(isSmall).length).toBeLessThanOrEqual(1);
    }),
    { seed: 2, numRuns: 200 },
  );
});

it("keeps both the segments and the rewrites of a long load logarithmic", () => {
  let segments: SegmentRef[] = [];
  let [rewritten, most] = [0, 0];
  for (let flush = 0; flush < 2000; flush++) {
    segments.push(segmentOf(500));
    for (let group; (group = chooseMerge(segments, CAPS)); segments = merged(segments, group))
      rewritten += liveRows(group);
    most = Math.max(most, segments.length);
  }
  expect(rewritten / liveRows(segments)).toBeLessThan(Math.log2(2000));
  expect(most).toBeLessThan(3 * Math.log2(2000));
});
