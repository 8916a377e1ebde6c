import type { LabelledDataset } from "../datasets/labelled.js";
import { inBatches, NAME, openNode } from "../node.js";
import type { Workload } from "./workload.js";

export async function buildIndex(folder: string, { rows, metric }: LabelledDataset, workload: Workload): Promise<void> {
  const engine = await openNode(folder);
  try {
    await engine.buckets.create(NAME.bucket);
    await engine.indexes.create(NAME, { dimension: rows[0]!.length, metric, nonFilterableFields: [] });
    for (const batch of inBatches([...rows.keys()])) {
      const puts = batch.map((row) => ({
        key: String(row),
        vector: rows[row]!,
        metadata: workload.metadataOf(row),
      }));
      await engine.put(NAME, puts);
    }
    await engine.optimize(NAME);
  } finally {
    await engine.close();
  }
}
