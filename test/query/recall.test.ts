import { describe, expect, it } from "vitest";
import { AMPLE_DISK_CACHE, DOCS, nodeWithIndex } from "../engine/test-node.js";
import { SHAPES } from "./datasets.js";
import { judge, METRICS } from "./judge.js";

const QUERIES = 30;

async function expectRecall(metric: (typeof METRICS)[number], vectors: Float32Array[]) {
  const rows = vectors.slice(0, -QUERIES).map((vector, i) => ({ key: `k${i}`, vector }));
  const engine = await nodeWithIndex(
    { metric, dimension: vectors[0].length },
    { settings: { graphMinRows: 100 }, diskCacheBytes: AMPLE_DISK_CACHE },
  );
  await engine.put(DOCS, rows);
  await engine.optimize(DOCS);
  expect((await engine.status(DOCS)).segments).toMatchObject([{ hasGraph: true }]);
  const recallOf = judge(metric, rows, vectors.slice(-QUERIES));
  for (const plan of [undefined, "scan", "graph"] as const) {
    expect.soft(await recallOf(engine, { plan }), `plan ${plan ?? "of the planner"}`).toBeGreaterThanOrEqual(0.95);
  }
}

describe.each(METRICS)("a search by %s distance finds 95 in 100 of the true neighbours", (metric) => {
  it.each(Object.entries(SHAPES))("in data that is %s", (_, make) => expectRecall(metric, make(2100, 40)));

  it.each([1, 3, 33, 300])("in %i dimensions", (dimension) => expectRecall(metric, SHAPES.clustered(800, dimension)));
});

it("finds the true neighbours at the largest dimension", () => expectRecall("cosine", SHAPES.clustered(200, 4096)));
