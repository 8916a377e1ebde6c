import { join } from "node:path";
import type { Dataset } from "../../dist/bench/data/dataset.js";
import { type GroundTruth, groundTruth, recallOf } from "../../dist/bench/data/ground-truth.js";
import { firstRows, readAll, readBatches } from "../../dist/bench/data/vector-file.js";
import type { Profile, Section } from "../../dist/bench/report/report.js";
import { Service } from "../../dist/engine/service.js";
import { TEXT_ROWS, textDataset } from "../datasets/catalog.js";
import { NAME, openNode } from "../node.js";
import { serveNode } from "../objects/served-node.js";
import { TRUTH_FOLDER } from "../paths.js";
import { type SuiteContext, TOP_K } from "../suite.js";
import { httpSection, MIN_RECALL } from "./http-section.js";
import { measureDisturbed, measureRates, type Plan } from "./measure-http.js";
import { QUERY_VECTORS, v1Query } from "./protocols.js";
import { References } from "./references.js";

const SIZES: Readonly<Record<Profile, Omit<Plan, "passes"> & { rows: number }>> = {
  quick: { rows: 25_000, passMs: 500, rounds: 1, phaseMs: 2000 },
  full: { rows: TEXT_ROWS, passMs: 1000, rounds: 3, phaseMs: 4000 },
};
const ROWS_PER_LOAD = 5000;
/** Other queries must reach the recall too. */
const RECALL_SLACK = 0.01;

export async function httpSuite(context: SuiteContext): Promise<Section[]> {
  const { scratch, onProgress } = context;
  const { rows: rowLimit, ...size } = SIZES[context.profile];
  const plan = { ...size, passes: context.passes };
  const dataset = await textDataset(context, context.rows ?? rowLimit);
  const { rows, metric } = dataset;
  const queries = firstRows(dataset.queries, context.queries);
  const truth = await groundTruth({ rows, queries, metric, topK: TOP_K, cacheFolder: TRUTH_FOLDER });
  const store = join(scratch, "store");
  onProgress(`Indexing ${rows.count} rows`);
  await buildIndex(scratch, store, dataset);
  const tuning = await groundTruth({
    rows,
    queries: dataset.tuningQueries,
    metric,
    topK: TOP_K,
    cacheFolder: TRUTH_FOLDER,
  });
  const protocols = [QUERY_VECTORS, v1Query(), v1Query(await leastEffort(scratch, store, tuning))];

  const server = await serveNode(store);
  const references = new References({ folder: scratch, store, queries });
  try {
    onProgress("Measuring the server, the bare route and the engine");
    const passes = await measureRates({ server, bare: await references.started(), references }, protocols, truth, plan);
    references.stop();
    onProgress("Measuring latency during ingest and compaction");
    return [httpSection({ rows: rows.count, plan, passes, rounds: await measureDisturbed(server, truth, plan) })];
  } finally {
    references.stop();
    await server.stop();
  }
}

async function buildIndex(folder: string, store: string, { rows, metric }: Dataset): Promise<void> {
  const engine = await openNode(folder, { store, background: false });
  try {
    await new Service(engine).createIndex({ ...NAME, dimension: rows.dimension, metric });
    let row = 0;
    for (const batch of readBatches(rows, ROWS_PER_LOAD)) {
      const puts = batch.map((vector) => ({ key: String(row++), vector }));
      await engine.put(NAME, puts);
    }
    await engine.optimize(NAME);
  } finally {
    await engine.close();
  }
}

async function leastEffort(folder: string, store: string, truth: GroundTruth): Promise<number> {
  const engine = await openNode(folder, { store, background: false });
  const queries = readAll(truth.queries);
  try {
    for (let percent = 30; ; percent += 5) {
      const effort = percent / 100;
      const answers: number[][] = [];
      for (const vector of queries) {
        const { hits } = await engine.search(NAME, { vector, topK: TOP_K, effort });
        answers.push(hits.map(({ key }) => Number(key)));
      }
      if (effort >= 1 || recallOf(truth, answers) >= MIN_RECALL + RECALL_SLACK) return effort;
    }
  } finally {
    await engine.close();
  }
}
