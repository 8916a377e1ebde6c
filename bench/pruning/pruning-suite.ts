import { MIB } from "../../dist/base/bytes.js";
import { formatNumber } from "../../dist/bench/report/format.js";
import type { Section, Table, Verdict } from "../../dist/bench/report/report.js";
import { mean, verdict } from "../../dist/bench/report/spread.js";
import type { Engine } from "../../dist/engine/engine.js";
import { MemoryStore } from "../../dist/storage/memory-store.js";
import type { Store } from "../../dist/storage/store.js";
import { NAME, openNode } from "../node.js";
import { type SuiteContext, TOP_K } from "../suite.js";
import { DELETES, DIMENSION, ROWS, UPSERTS, writeHistory } from "./history.js";
import { type ListedFile, listFiles, monthOf } from "./listed-files.js";
import { WatchedStore } from "./watched-store.js";

const WINDOW_MS = 90 * 24 * 3600 * 1000;
/** One that ends exactly with a month, one that spans a new year, and the last 90 days. */
const WINDOW_ENDS_MS = [Date.UTC(2021, 3), Date.UTC(2023, 1, 14, 9), Date.UTC(2026, 0)];
const KINDS = ["vector", "hybrid", "count"] as const;
const VECTOR = Float32Array.from({ length: DIMENSION }, (_, d) => Math.sin(d));

interface Probe {
  readonly kind: (typeof KINDS)[number];
  readonly endMs: number;
  readonly pruning: boolean;
  readonly hasCache: boolean;
}

interface Reading extends Probe {
  readonly layout: string;
  /** The keys of the hits, or the count. */
  readonly answer: string[] | number;
  readonly isRight: boolean;
  readonly requests: number;
  readonly bytes: number;
  readonly filesOpened: number;
  readonly filesOutside: number;
}

interface Loaded {
  readonly layout: string;
  readonly store: Store;
  readonly files: readonly ListedFile[];
  readonly times: ReadonlyMap<string, number>;
}

/** What a fresh node reads from the store to answer one query on a window of time. */
export async function pruningSuite({ scratch, onProgress }: SuiteContext): Promise<Section[]> {
  const readings: Reading[] = [];
  const tables: string[] = [];
  for (const isMerged of [false, true]) {
    onProgress(`Loading five years${isMerged ? ", and merging them" : ""}`);
    const loaded = await load(scratch, isMerged);
    const deletes = loaded.files.filter(({ isDeletes }) => isDeletes).length;
    tables.push(`${loaded.layout}: ${loaded.files.length - deletes} data files and ${deletes} delete files.`);
    for (const kind of KINDS) {
      for (const endMs of WINDOW_ENDS_MS) {
        readings.push(await read(scratch, loaded, { kind, endMs, pruning: true, hasCache: false }));
        readings.push(await read(scratch, loaded, { kind, endMs, pruning: false, hasCache: false }));
        readings.push(await read(scratch, loaded, { kind, endMs, pruning: true, hasCache: true }));
      }
    }
  }
  const method = [
    `${formatNumber(ROWS)} rows of ${DIMENSION} dimensions; then ${formatNumber(UPSERTS)} upserts and ${formatNumber(DELETES)} deletes. ` +
      tables.join(" "),
    `Each query is the first of a fresh node. Figures are means of ${WINDOW_ENDS_MS.length} windows, with no disk ` +
      "cache. The targets also cover nodes with a cache, and what they read to warm it.",
  ];
  return [
    {
      id: "pruning",
      title: "Pruning: a 90-day window on five years, partitioned by month",
      method,
      charts: [],
      tables: [toTable(readings)],
      verdicts: judge(readings),
      data: { readings },
    },
  ];
}

async function load(scratch: string, isMerged: boolean): Promise<Loaded> {
  const store = new MemoryStore();
  const engine = await openNode(scratch, { store, background: false, diskCacheBytes: 0 });
  try {
    const times = await writeHistory(engine, isMerged);
    const { segments, table } = await engine.status(NAME);
    const layout = `${isMerged ? "Merged" : "Unmerged"}, ${segments.length} segments`;
    return { layout, store, times, files: await listFiles(store, table.metadataLocation) };
  } finally {
    await engine.close();
  }
}

async function read(scratch: string, { layout, store, files, times }: Loaded, probe: Probe): Promise<Reading> {
  const watched = new WatchedStore(store);
  const diskCacheBytes = probe.hasCache ? undefined : 0;
  const engine = await openNode(scratch, { store: watched, background: false, diskCacheBytes });
  try {
    // Opening a node tests the store, which is no part of a query.
    const [requestsBefore, bytesBefore] = [watched.requestCount, watched.counters.bytesRead];
    const answer = await ask(engine, probe);
    if (probe.hasCache) await watched.quiet();

    const [startMs, endMs] = [probe.endMs - WINDOW_MS, probe.endMs];
    const isInside = (timeMs = NaN): boolean => timeMs >= startMs && timeMs < endMs;
    const allowed = files.filter(({ month }) => month >= monthOf(startMs) && month <= monthOf(endMs - 1));
    const opened = [...watched.keysRead].filter((key) => key.endsWith(".parquet"));
    return {
      layout,
      ...probe,
      answer,
      isRight:
        typeof answer === "number"
          ? answer === [...times.values()].filter(isInside).length
          : new Set(answer.filter((key) => isInside(times.get(key)))).size === TOP_K,
      requests: watched.requestCount - requestsBefore,
      bytes: watched.counters.bytesRead - bytesBefore,
      filesOpened: opened.length,
      filesOutside: opened.filter((key) => !allowed.some((file) => file.key === key)).length,
    };
  } finally {
    await engine.close();
  }
}

async function ask(engine: Engine, { kind, endMs, pruning }: Probe): Promise<string[] | number> {
  const where = `opened >= timestamp '${new Date(endMs).toISOString()}' - interval '90 days' AND opened < :end`;
  const selector = { where, params: { end: new Date(endMs).toISOString() }, pruning };
  if (kind === "count") return (await engine.count({ ...NAME, ...selector })).count;
  const keywords = kind === "hybrid" ? [{ field: "text", text: "w3 w70 w900" }] : undefined;
  const request = { ...selector, vector: VECTOR, keywords, topK: TOP_K, returnMetadata: true };
  return (await engine.search(NAME, request)).hits.map(({ key }) => key);
}

function judge(readings: readonly Reading[]): Verdict[] {
  const isZero = (count: number): boolean => count === 0;
  const [pruned, unpruned] = [readings.filter((each) => each.pruning), readings.filter((each) => !each.pruning)];
  const differs = (one: Reading): boolean =>
    unpruned.some(
      ({ layout, kind, endMs, answer }) =>
        layout === one.layout && kind === one.kind && endMs === one.endMs && String(answer) !== String(one.answer),
    );
  return [
    verdict(
      "The data and delete files opened outside the window, by all queries together, are 0",
      pruned.reduce((sum, each) => sum + each.filesOutside, 0),
      isZero,
    ),
    verdict(
      "Answers with a wrong count, too few hits, or a row that is deleted or outside the window are 0",
      readings.filter((each) => !each.isRight).length,
      isZero,
    ),
    verdict("Answers that differ from those with pruning off are 0", pruned.filter(differs).length, isZero),
  ];
}

function toTable(readings: readonly Reading[]): Table {
  const groups = new Map<string, Reading[]>();
  for (const reading of readings.filter(({ hasCache }) => !hasCache)) {
    const id = [reading.layout, reading.kind, reading.pruning ? "on" : "off"].join("\t");
    groups.set(id, [...(groups.get(id) ?? []), reading]);
  }
  const rows = Array.from(groups, ([id, group]) => [
    ...id.split("\t"),
    ...(["filesOpened", "filesOutside", "requests"] as const).map((of) => mean(group.map((each) => each[of]))),
    mean(group.map(({ bytes }) => bytes)) / MIB,
  ]);
  const columns = ["Table", "Query", "Pruning", "Files opened", "Outside the window", "Requests", "MiB"];
  return { title: "What one query reads", columns, rows };
}
