import { join } from "node:path";
import type { Spread } from "../../dist/bench/report/report.js";
import { mean, percentile, spreadOf } from "../../dist/bench/report/spread.js";
import type { JsonObject } from "../../dist/base/json.js";
import { parseTableName } from "../../dist/tables/catalog/names.js";
import type { SuiteContext } from "../suite.js";
import { flushLedgers, maintain, type WatchedNode, withNode } from "./watched-node.js";

export const ROWS_PER_COMMIT = 100;
const NAME = { bucket: "bench", table: "shop.events" };
const COLUMNS = ["id long not null, region string, customer int, amount double, note string"];
const REGIONS = ["north", "south", "east", "west"];
const CUSTOMERS = 500;
const SCANS_PER_PASS = 3;

interface Cost {
  readonly ms: number;
  readonly requests: number;
}

export interface Comparison {
  readonly stage: "Unmaintained" | "Maintained" | "History expired";
  readonly cache: "warm" | "cold";
  readonly files: number;
  readonly snapshots: number;
  readonly stream: Cost;
  readonly bulk: Cost;
  readonly timeRatio: Spread;
  readonly wrongAnswers: number;
}

export interface TinyCommits {
  readonly commitsPerSecond: number;
  readonly maintenanceSeconds: number;
  readonly comparisons: readonly Comparison[];
}

/** Each commit holds all regions and a fifth of the customers from all over their range, so bounds spare no file. */
function rowOf(id: number): JsonObject {
  const customer = (id * 7919) % CUSTOMERS;
  const note = `order ${id} of customer ${customer}, ${(Math.imul(id, 2654435761) >>> 0).toString(36)}`;
  return { id, region: REGIONS[(id >> 2) % REGIONS.length]!, customer, amount: ((id * 31) % 10_000) / 100, note };
}

export async function measureTinyCommits(
  { scratch, passes, onProgress }: SuiteContext,
  commits: number,
): Promise<TinyCommits> {
  const folders = { stream: join(scratch, "stream"), bulk: join(scratch, "bulk") };
  const rows = Array.from({ length: commits * ROWS_PER_COMMIT }, (_, id) => rowOf(id));
  const load = (folder: string, rowsPerCommit: number): Promise<number> =>
    withNode(folder, async ({ lakehouse: { tables } }) => {
      await tables.create({ ...NAME, columns: COLUMNS });
      const startMs = performance.now();
      for (let from = 0; from < rows.length; from += rowsPerCommit) {
        await tables.append({ ...NAME, rows: rows.slice(from, from + rowsPerCommit) });
      }
      return (performance.now() - startMs) / 1000;
    });
  onProgress(`Committing ${commits} times`);
  await load(folders.bulk, rows.length);
  const commitsPerSecond = commits / (await load(folders.stream, ROWS_PER_COMMIT));

  const comparisons: Comparison[] = [];
  const compareAs = async (stage: Comparison["stage"]): Promise<void> => {
    onProgress(`Scanning: ${stage.toLowerCase()}`);
    for (const folder of Object.values(folders)) await flushLedgers(folder);
    for (const cache of ["warm", "cold"] as const)
      comparisons.push({ stage, ...(await compare(folders, cache, rows, passes)) });
  };
  const maintainStream = (maxSnapshotAgeHours?: number): Promise<number> =>
    withNode(folders.stream, async (node) => {
      const id = await idOf(node);
      await node.lakehouse.maintenance.configureTable(id, { snapshotExpiry: { maxSnapshotAgeHours } });
      const startMs = performance.now();
      await maintain(node.lakehouse, id);
      return (performance.now() - startMs) / 1000;
    });
  await compareAs("Unmaintained");
  const maintenanceSeconds = await maintainStream();
  await compareAs("Maintained");
  await maintainStream(0);
  await compareAs("History expired");
  return { commitsPerSecond, maintenanceSeconds, comparisons };
}

async function idOf({ lakehouse }: WatchedNode): Promise<string> {
  return (await lakehouse.catalog.getTable(parseTableName(NAME.bucket, NAME.table))).id;
}

type Side = "stream" | "bulk";

function compare(
  folders: Record<Side, string>,
  cache: Comparison["cache"],
  rows: readonly JsonObject[],
  passes: number,
): Promise<Omit<Comparison, "stage">> {
  const measure = async (warm: Record<Side, WatchedNode>): Promise<Omit<Comparison, "stage">> => {
    const costs: Record<Side, Cost[]> = { stream: [], bulk: [] };
    let wrongAnswers = 0;
    // The first pair warms the nodes and the compiler, and is left out.
    for (let turn = 0; turn <= passes * SCANS_PER_PASS; turn++) {
      const customer = (turn * 37) % CUSTOMERS;
      const wanted = rows.filter((row) => row.customer === customer && Number(row.amount) >= 20).map(({ id }) => id);
      for (const side of turn % 2 === 0 ? (["stream", "bulk"] as const) : (["bulk", "stream"] as const)) {
        const { ids, ...cost } = await (cache === "warm"
          ? scan(warm[side], customer)
          : withNode(folders[side], (node) => scan(node, customer)));
        if (String(ids) !== String(wanted)) wrongAnswers++;
        if (turn > 0) costs[side].push(cost);
      }
    }
    const typical = (all: Cost[]): Cost => ({
      ms: percentile(
        all.map(({ ms }) => ms),
        0.5,
      ),
      requests: mean(all.map(({ requests }) => requests)),
    });
    const timeRatio = spreadOf(costs.stream.map(({ ms }, i) => ms / costs.bulk[i]!.ms));
    const { dataFiles: files, snapshots } = await warm.stream.lakehouse.maintenance.health(await idOf(warm.stream));
    return {
      cache,
      files,
      snapshots,
      stream: typical(costs.stream),
      bulk: typical(costs.bulk),
      timeRatio,
      wrongAnswers,
    };
  };
  return withNode(folders.stream, (stream) => withNode(folders.bulk, (bulk) => measure({ stream, bulk })));
}

async function scan({ lakehouse, store }: WatchedNode, customer: number): Promise<Cost & { ids: number[] }> {
  const [startMs, requestsBefore] = [performance.now(), store.requestCount];
  const { rows } = await lakehouse.tables.scan({
    ...NAME,
    where: `customer = ${customer} AND amount >= 20`,
    limit: 100_000,
  });
  const cost = { ms: performance.now() - startMs, requests: store.requestCount - requestsBefore };
  return { ...cost, ids: rows.map(({ id }) => Number(id)).sort((a, b) => a - b) };
}
