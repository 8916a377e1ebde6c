import type { PlanKind } from "../../dist/query/planner.js";
import { readBatches } from "../datasets/vector-file.js";
import { NAME, openNode, ROWS_PER_PUT } from "../node.js";
import type { Contender } from "./contender.js";
import { SERAC_SERIES } from "./names.js";

const EFFORTS = [0.1, 0.25, 0.5, 1, 2, 4, 8];

/** The whole engine with its default settings, on a folder. */
export const contender: Contender = {
  async build(folder, rows, timed) {
    const engine = await openNode(folder);
    await engine.buckets.create(NAME.bucket);
    await engine.indexes.create(NAME, { dimension: rows.dimension, metric: "euclidean", nonFilterableFields: [] });
    await timed(async () => {
      let next = 0;
      for (const vectors of readBatches(rows, ROWS_PER_PUT)) {
        const batch = vectors.map((vector) => ({ key: String(next++), vector }));
        await engine.put(NAME, batch);
      }
      await engine.optimize(NAME);
    });
    await engine.close();
  },

  async open(folder, queries, topK) {
    const engine = await openNode(folder);
    const plans = new Map<string, PlanKind | undefined>([[SERAC_SERIES.planned, undefined]]);
    // A small segment has no graph, and would be scanned under the graph's name.
    if ((await engine.status(NAME)).segments.every(({ hasGraph }) => hasGraph)) plans.set(SERAC_SERIES.graph, "graph");
    plans.set(SERAC_SERIES.scan, "scan");
    return {
      series: Array.from(plans.keys(), (name) => ({ name, knob: "effort", values: EFFORTS, step: 0.01 })),
      tune(series, effort) {
        const plan = plans.get(series);
        return async (query) => {
          const { hits, segments } = await engine.search(NAME, { vector: queries[query]!, topK, effort, plan });
          return { rows: hits.map(({ key }) => Number(key)), plan: segments.map((each) => each.plan).join("+") };
        };
      },
      ramTierBytes: async () => (await engine.status(NAME)).memoryBytes,
      close: () => engine.close(),
    };
  },
};
