import { join } from "node:path";
import type { Metric } from "../../dist/kernels/metric.js";
import { DEFAULT_MODEL, Models } from "../../dist/models/models.js";
import { firstVectors, type LabelledDataset } from "../datasets/dataset.js";
import { loadFashionMnist } from "../datasets/fashion-mnist.js";
import { loadStormEvents, stormVectors } from "../datasets/storm-events.js";
import { openNode } from "../node.js";
import { CACHE_FOLDER } from "../paths.js";
import type { Outcome, SuiteContext } from "../suite.js";
import { buildIndex } from "./build-index.js";
import { type FiltersReport, judge, toMarkdown } from "./filters-report.js";
import { measureCells } from "./measure-cells.js";
import { measureFirstUses } from "./first-use.js";
import { Workload } from "./workload.js";

const QUERIES = 200;

/** Recall and speed under `where`, on pictures and on texts. */
export async function filtersSuite(context: SuiteContext): Promise<Outcome> {
  const pictures = loadFashionMnist(context.datasets);
  const texts = await loadTexts(context);
  // The embeddings have length 1, so the cosine orders them as the brute force's Euclidean distance does.
  const results = [await measure(pictures, "euclidean", context), await measure(texts, "cosine", context)];
  return { report: { results }, markdown: results.map(toMarkdown).join("\n\n") };
}

async function loadTexts({ datasets, onProgress }: SuiteContext): Promise<LabelledDataset> {
  const events = loadStormEvents(datasets);
  onProgress("Embedding the storm events; the first time, it takes minutes");
  const models = new Models({ cacheFolder: join(CACHE_FOLDER, "models") });
  return stormVectors(events, models.embedder(DEFAULT_MODEL)).finally(() => models.close());
}

async function measure(whole: LabelledDataset, metric: Metric, context: SuiteContext): Promise<FiltersReport> {
  const { name } = whole;
  const rows = firstVectors(whole.rows, context.rows ?? Infinity);
  const queries = firstVectors(whole.queries, context.queries ?? QUERIES);
  const folder = join(context.scratch, name);
  context.onProgress(`Indexing ${name}, and finding the true neighbours`);
  const workload = new Workload({ ...whole, rows, queries });
  await buildIndex(folder, rows, metric, workload);

  const engine = await openNode(folder);
  const cells = await measureCells(engine, workload, context).finally(() => engine.close());
  const firstUses = await measureFirstUses(folder, workload, context.passes);
  const dataset = { name, rows: rows.count, dimension: rows.dimension, metric, queries: queries.count };
  return { dataset, passes: context.passes, cells, firstUses, verdicts: judge(cells) };
}
