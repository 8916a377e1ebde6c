import { join } from "node:path";
import { MIB } from "../../dist/base/bytes.js";
import { systemRuntime } from "../../dist/base/runtime.js";
import { rawBytes } from "../../dist/bench/data/vector-file.js";
import type { Section } from "../../dist/bench/report/report.js";
import { verdict } from "../../dist/bench/report/spread.js";
import { DEFAULT_SETTINGS } from "../../dist/vectors/settings.js";
import { syntheticDataset } from "../datasets/catalog.js";
import { NAME, openNode } from "../node.js";
import type { SuiteContext } from "../suite.js";
import { createIndex, putRows, storedBytes } from "./load.js";

const ROWS = { quick: 10_000, full: 100_000 };
const TARGET = 1.2;
const KINDS = {
  Everything: /./,
  "Data files": /\.parquet$/,
  Segments: /\.segment$/,
  Graphs: /\.graph$/,
  Log: /\.log$/,
};

export async function storedBytesSection(context: SuiteContext): Promise<Section> {
  const dataset = await syntheticDataset(context, context.rows ?? ROWS[context.profile]);
  const raw = rawBytes(dataset.rows);
  context.onProgress(`Storing ${dataset.rows.count} rows, and letting their history expire`);
  let skippedMs = 0;
  const { clock } = systemRuntime;
  const runtime = { ...systemRuntime, clock: { ...clock, now: () => clock.now() + skippedMs } };
  const engine = await openNode(join(context.scratch, "stored"), { runtime });
  const ratios = (): Promise<number[]> =>
    Promise.all(Object.values(KINDS).map(async (keys) => (await storedBytes(engine, keys)) / raw));
  try {
    await createIndex(engine, dataset);
    await putRows(engine, dataset.rows);
    await engine.optimize(NAME);
    const loaded = await ratios();
    skippedMs = DEFAULT_SETTINGS.retentionMs + 1;
    await engine.optimize(NAME);
    const expired = await ratios();
    return {
      id: "stored-bytes",
      title: "Stored bytes",
      method: [
        `${dataset.rows.count.toLocaleString("en")} synthetic rows of ${dataset.rows.dimension} dimensions (${Math.round(raw / MIB)} MiB), with short keys and no metadata, are put and optimized. The clock then skips the hour for which history is kept, and cleanup runs. Every object in the store is counted.`,
      ],
      charts: [],
      tables: [
        {
          title: "Over the raw vectors",
          columns: ["When", ...Object.keys(KINDS)],
          rows: [
            ["After the load", ...loaded],
            ["Once history has expired", ...expired],
          ],
        },
      ],
      verdicts: [
        verdict(
          `Stored bytes over the raw vectors, once history has expired, is ${TARGET} or less`,
          expired[0],
          (ratio) => ratio <= TARGET,
        ),
      ],
      data: { rawBytes: raw, kinds: Object.keys(KINDS), loaded, expired },
    };
  } finally {
    await engine.close();
  }
}
