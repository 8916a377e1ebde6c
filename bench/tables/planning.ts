import { join } from "node:path";
import { parseTableName } from "../../dist/tables/catalog/names.js";
import { currentManifests } from "../../dist/tables/maintenance/inventory.js";
import { isLive } from "../../dist/tables/manifest.js";
import { entriesOf, type OpenTable } from "../../dist/tables/open-table.js";
import { pinIceberg } from "../../dist/tables/scan/pin-iceberg.js";
import type { SuiteContext } from "../suite.js";
import { flushLedgers, maintain, type WatchedNode, withNode } from "./watched-node.js";

const NAME = { bucket: "bench", table: "shop.visits" };
const COMMITS = 20;
const DAY_FIELD_ID = 2;

interface Plan {
  readonly stage: string;
  readonly manifests: number;
  readonly manifestsRead: number;
  /** Read, although all their files are of earlier days, or all of later ones. */
  readonly needlessManifests: number;
  readonly filesPlanned: number;
  readonly wrongFiles: number;
  readonly requests: number;
  readonly lists: number;
  readonly ms: number;
}

export interface Planning {
  readonly files: number;
  readonly days: number;
  readonly plans: readonly Plan[];
}

/** Each commit adds a file to every partition, which is the worst case for its manifest. Compaction is left out. */
export async function measurePlanning({ scratch, onProgress }: SuiteContext, files: number): Promise<Planning> {
  const folder = join(scratch, "planning");
  const days = Math.ceil(files / COMMITS);
  onProgress(`Writing ${days * COMMITS} files`);
  const id = await withNode(folder, async ({ lakehouse: { tables, catalog } }) => {
    await tables.create({ ...NAME, columns: ["id long, day int"], partitionBy: ["day"] });
    for (let commit = 0; commit < COMMITS; commit++) {
      await tables.append({
        ...NAME,
        rows: Array.from({ length: days }, (_, day) => ({ id: commit * days + day, day })),
      });
    }
    return (await catalog.getTable(parseTableName(NAME.bucket, NAME.table))).id;
  });
  onProgress("Planning");
  const planAs = async (stage: string): Promise<Plan> => {
    await flushLedgers(folder);
    return withNode(folder, (node) => plan(node, id, stage, Math.floor(days * 0.61)));
  };
  const before = await planAs("As committed");
  await withNode(folder, ({ lakehouse }) => maintain(lakehouse, id, { jobs: ["manifestRewrite"] }));
  return { files: days * COMMITS, days, plans: [before, await planAs("Manifests rewritten")] };
}

async function plan({ lakehouse, store }: WatchedNode, id: string, stage: string, day: number): Promise<Plan> {
  const [startMs, requestsBefore, listsBefore] = [performance.now(), store.requestCount, store.counters.requests.list];
  const table = await lakehouse.catalog.loadTable({ id });
  // The reads are noted here, and not taken from the plan's own count.
  const read = new Set<string>();
  const files: OpenTable["files"] = {
    ...table.files,
    read: (path, range) => (read.add(path), table.files.read(path, range)),
  };
  const { tasks } = await pinIceberg({ ...table, files }).plan({ kind: "in", fieldId: DAY_FIELD_ID, values: [day] });
  const cost = {
    ms: performance.now() - startMs,
    requests: store.requestCount - requestsBefore,
    lists: store.counters.requests.list - listsBefore,
  };

  const counts = { manifests: 0, manifestsRead: 0, needlessManifests: 0, wrongFiles: 0 };
  const planned = new Set(tasks.map(({ path }) => path));
  for (const manifest of await currentManifests(table)) {
    const listed = (await entriesOf(table.files, manifest)).filter(isLive).map(({ data_file: file }) => ({
      day: Number(Object.values(file.partition)[0]),
      isPlanned: planned.has(file.file_path),
    }));
    counts.manifests++;
    counts.wrongFiles += listed.filter((file) => file.isPlanned !== (file.day === day)).length;
    if (!read.has(manifest.manifest_path)) continue;
    counts.manifestsRead++;
    if (listed.every((file) => file.day < day) || listed.every((file) => file.day > day)) counts.needlessManifests++;
  }
  return { stage, ...counts, filesPlanned: tasks.length, ...cost };
}
