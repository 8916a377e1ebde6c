import { join } from "node:path";
import { readAll } from "../../dist/bench/data/vector-file.js";
import type { Section } from "../../dist/bench/report/report.js";
import { DEFAULT_MODEL, Models } from "../../dist/models/models.js";
import { fashionDataset } from "../datasets/catalog.js";
import { readFashionLabels } from "../datasets/fashion-mnist.js";
import type { LabelledDataset } from "../datasets/labelled.js";
import { loadStormEvents, stormVectors } from "../datasets/storm-events.js";
import { openNode } from "../node.js";
import { CACHE_FOLDER } from "../paths.js";
import type { SuiteContext } from "../suite.js";
import { buildIndex } from "./build-index.js";
import { toSection } from "./filters-report.js";
import { measureCells } from "./measure-cells.js";
import { measureFirstUses } from "./first-use.js";
import { Workload } from "./workload.js";

const QUERIES = 200;

/** Recall and speed under `where`, on pictures and on texts. */
export async function filtersSuite(context: SuiteContext): Promise<Section[]> {
  const { data = ["fashion", "text"] } = context;
  const datasets: LabelledDataset[] = [];
  for (const name of data) datasets.push(await (name === "fashion" ? loadPictures : loadTexts)(context));
  const sections: Section[] = [];
  for (const dataset of datasets) sections.push(await measure(dataset, context));
  return sections;
}

async function loadPictures(context: SuiteContext): Promise<LabelledDataset> {
  const { name, metric, rows, queries } = await fashionDataset(context, context.rows);
  return { name, metric, rows: readAll(rows), queries: readAll(queries), labels: readFashionLabels(context.datasets) };
}

async function loadTexts({ datasets, onProgress }: SuiteContext): Promise<LabelledDataset> {
  const events = loadStormEvents(datasets);
  onProgress("Embedding the storm events; the first time, it takes minutes");
  const models = new Models({ cacheFolder: join(CACHE_FOLDER, "models") });
  return stormVectors(events, models.embedder(DEFAULT_MODEL)).finally(() => models.close());
}

async function measure(whole: LabelledDataset, context: SuiteContext): Promise<Section> {
  const { name, metric } = whole;
  const rows = whole.rows.slice(0, context.rows);
  const queries = whole.queries.slice(0, context.queries ?? QUERIES);
  const folder = join(context.scratch, name);
  context.onProgress(`Indexing ${name}, and finding the true neighbours`);
  const workload = new Workload({ ...whole, rows, queries });
  await buildIndex(folder, { ...whole, rows }, workload);

  const engine = await openNode(folder);
  const cells = await measureCells(engine, workload, context).finally(() => engine.close());
  const firstUses = await measureFirstUses(folder, workload, context.passes);
  const dataset = { name, rows: rows.length, dimension: rows[0]!.length, metric, queries: queries.length };
  return toSection({ dataset, passes: context.passes, cells, firstUses });
}
