import type { Metric } from "../../dist/kernels/metric.js";
import { vectorAt, type Vectors } from "../datasets/dataset.js";
import { inBatches, NAME, openNode } from "../node.js";
import type { Workload } from "./workload.js";

export async function buildIndex(folder: string, rows: Vectors, metric: Metric, workload: Workload): Promise<void> {
  const engine = await openNode(folder);
  try {
    await engine.buckets.create(NAME.bucket);
    await engine.indexes.create(NAME, { dimension: rows.dimension, metric, nonFilterableFields: [] });
    for (const batch of inBatches(Array.from({ length: rows.count }, (_, row) => row))) {
      const puts = batch.map((row) => ({
        key: String(row),
        vector: Float32Array.from(vectorAt(rows, row)),
        metadata: workload.metadataOf(row),
      }));
      await engine.put(NAME, puts);
    }
    await engine.optimize(NAME);
  } finally {
    await engine.close();
  }
}
