import { expect, it } from "vitest";
import { isGraphWorthBuilding } from "../../src/diskann/worth.js";
import { choosePlan } from "../../src/query/planner.js";

const request = { topK: 10, effort: 1 };

/** The figures that the planner reads, for a segment whose scan estimates `typicalRows`. */
function segmentWith({ typicalRows = 40_000, cached = true, reachesRecall = true, clusterCount = 1000 } = {}) {
  return {
    rowCount: 1_000_000,
    codes: { recordBytes: 108, width: 768, clusterCount },
    tuning: { poolSize: 50, typicalRows },
    graph: { size: 1, tuning: { poolSize: 60, typicalHops: 65, reachesRecall }, reader: { isLocal: () => cached } },
  };
}

it("walks the graph where a scan would be long, and scans where it would be short", () => {
  expect(choosePlan(segmentWith(), 1_000_000, request).plan).toBe("graph");
  expect(choosePlan(segmentWith({ typicalRows: 2000 }), 1_000_000, request).plan).toBe("scan");
});

it("goes from the graph to a scan to exact scoring as fewer rows pass", () => {
  const plans = [900_000, 10_000, 30].map((passingRows) => choosePlan(segmentWith(), passingRows, request).plan);
  expect(plans).toEqual(["graph", "scan", "exact"]);
});

it("scores more rows exactly where a scan has more centroids to rank first", () => {
  expect(choosePlan(segmentWith({ clusterCount: 1000 }), 30, request).plan).toBe("exact");
  expect(choosePlan(segmentWith({ clusterCount: 100 }), 30, request).plan).toBe("scan");
});

it("builds a graph only for a segment whose scan is long", () => {
  const shape = { dimension: 768, subDimension: 4 };
  expect([5000, 200_000].map((typicalRows) => isGraphWorthBuilding(shape, { typicalRows }))).toEqual([false, true]);
});

it("scans while the graph is not cached, and asks for it", () => {
  expect(choosePlan(segmentWith({ cached: false }), 1_000_000, request)).toMatchObject({
    plan: "scan",
    wantsGraph: true,
  });
});

it("never walks a graph that missed the default recall", () => {
  const segment = segmentWith({ reachesRecall: false });
  expect(choosePlan(segment, 1_000_000, request).plan).toBe("scan");
  expect(choosePlan(segment, 1_000_000, { ...request, plan: "graph" }).plan).toBe("scan");
});
