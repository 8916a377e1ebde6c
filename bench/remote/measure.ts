// The suite's three experiments, on indexes that are prepared.
import { join } from "node:path";
import { allEnded } from "../../dist/base/all-ended.js";
import { firstRows, readAll } from "../../dist/bench/data/vector-file.js";
import type { Section } from "../../dist/bench/report/report.js";
import type { Engine } from "../../dist/engine/engine.js";
import { NAME, openNode } from "../node.js";
import { filesIn, storeAt } from "./bucket.js";
import { coldSection, runColdPass } from "./cold.js";
import { compileBareDisk, diskSection, measureFromDisk } from "./from-disk.js";
import { folderOf, type IndexState, LIVED_IN, PLAIN, type Prepared } from "./prepare.js";
import { rowAt, seracSearch } from "./serac-index.js";
import type { Run } from "./sizes.js";
import { type SlowProxy, startSlowProxy } from "./slow-proxy.js";
import { CROWD, type Load, runLoad, STALENESS_MS, warmSection } from "./warm.js";

const STEADY_PAUSE_MS = 100;
/** Log entries are in RAM by then, and evicting them all before each query would only be slow. */
const isReadByQueries = (path: string): boolean => !path.endsWith(".log") && !path.includes("/.@serac/");

export async function measureCold(run: Run, { cases }: Prepared): Promise<Section> {
  const { sizes, scratch, dataset } = run;
  const proxy = await startSlowProxy(run.endpoint);
  try {
    for (let pass = 0; pass < sizes.coldPasses; pass++) {
      run.onProgress(`Cold queries, pass ${pass + 1} of ${sizes.coldPasses}`);
      const queryNumbers = Array.from({ length: 1 + sizes.coldQueries }, (_, i) => pass * (1 + sizes.coldQueries) + i);
      for (const { question, serac, server, peers } of cases) {
        const job = { question, scratch, queries: dataset.queries, queryNumbers };
        for (const entrant of [serac, ...peers]) await runColdPass(entrant, proxy, job);
        await runColdPass(server, proxy, { ...job, queryNumbers: queryNumbers.slice(0, 1) });
      }
    }
  } finally {
    await proxy.close();
  }
  return coldSection(cases, run.size);
}

/** Fills a disk cache with all of an index's segments and data files, straight from MinIO or through a proxy. */
async function openWarm(run: Run, name: string, state: IndexState, endpoint: string): Promise<Engine> {
  const engine = await openNode(join(run.scratch, name), { store: storeAt(endpoint, state), background: false });
  const { root } = await engine.indexes.open(NAME);
  for (const { key, size } of root.segments.flatMap((segment) => [segment, ...segment.files]))
    await engine.parts.vectors.segments.objects.warm(key, size);
  return engine;
}

export async function measureWarm(run: Run, { tuned }: Prepared): Promise<Section> {
  run.onProgress("Warm reads and writes");
  const queries = readAll(run.dataset.queries);
  const vectorAt = (number: number): Float32Array => queries[number % queries.length]!;
  const nodes: { engine: Engine; proxy: SlowProxy }[] = [];
  async function start(open: (endpoint: string) => Promise<Engine>): Promise<(typeof nodes)[number]> {
    const proxy = await startSlowProxy(run.endpoint);
    const engine = await open(proxy.endpoint).catch((error: unknown) =>
      proxy.close().then(() => Promise.reject(error)),
    );
    return nodes[nodes.push({ engine, proxy }) - 1]!;
  }
  async function reader(name: string, stalenessMs: number): Promise<Pick<Load, "proxy" | "call">> {
    const { engine, proxy } = await start((endpoint) => openWarm(run, name, "lived-in", endpoint));
    const search = seracSearch(engine, LIVED_IN.question, tuned.get(LIVED_IN)!.setting, stalenessMs);
    // Loads the segments.
    await search(vectorAt(0));
    return { proxy, call: (number) => search(vectorAt(number)) };
  }
  async function writer(): Promise<Pick<Load, "proxy" | "call">> {
    const { engine, proxy } = await start((endpoint) =>
      openNode(join(run.scratch, "writer"), { store: storeAt(endpoint, "written"), background: false }),
    );
    const { rows, metric } = run.dataset;
    await engine.buckets.create(NAME.bucket);
    await engine.indexes.create(NAME, { dimension: rows.dimension, metric, nonFilterableFields: [] });
    return { proxy, call: (number) => engine.put(NAME, [rowAt(number, vectorAt(number))]) };
  }

  try {
    const [consistent, stale, writing] = await allEnded([
      reader("consistent", 0),
      reader("stale", STALENESS_MS),
      writer(),
    ]);
    const { steadyMs, crowdMs } = run.sizes;
    const [steady, crowd] = [
      { clients: 1, pauseMs: STEADY_PAUSE_MS },
      { clients: CROWD, pauseMs: 0 },
    ];
    const figures = await allEnded([
      runLoad({ ...consistent, ...steady, title: "Consistent reads", allowedTrips: 1 }, steadyMs),
      runLoad({ ...stale, ...steady, title: `Reads that may be ${STALENESS_MS} ms stale`, allowedTrips: 0 }, steadyMs),
      runLoad({ ...writing, ...steady, title: "Writes of one row", allowedTrips: 2 }, steadyMs),
    ]);
    const readers = await runLoad({ ...consistent, ...crowd, title: `${CROWD} consistent readers` }, crowdMs);
    const writers = await runLoad({ ...writing, ...crowd, title: `${CROWD} writers`, allowedTrips: 2 }, crowdMs);
    return warmSection([...figures, readers, writers], run.size, steadyMs);
  } finally {
    for (const { engine, proxy } of nodes) await engine.close().finally(() => proxy.close());
  }
}

export async function measureDisk(run: Run, { tuned }: Prepared): Promise<Section> {
  run.onProgress("Queries from disk");
  const program = compileBareDisk(run.scratch);
  const { diskQueries } = run.sizes;
  const queries = readAll(firstRows(run.dataset.queries, diskQueries));
  const passes = Array.from({ length: run.passes }, () => queries);
  const inFolder = (state: IndexState): Promise<Engine> => openNode(folderOf(run, state), { background: false });
  const subjects = [
    { scenario: PLAIN, place: "A local store", folder: folderOf(run, "optimized"), open: () => inFolder("optimized") },
    { scenario: LIVED_IN, place: "A local store", folder: folderOf(run, "lived-in"), open: () => inFolder("lived-in") },
    {
      scenario: PLAIN,
      place: "The block cache of S3",
      folder: join(run.scratch, "cached"),
      open: () => openWarm(run, "cached", "optimized", run.endpoint),
      // So that the time is the disk's, and not MinIO's.
      stalenessMs: Infinity,
    },
  ];
  const figures = [];
  for (const { scenario, place, folder, open, stalenessMs } of subjects) {
    const engine = await open();
    try {
      const { setting, recall } = tuned.get(scenario)!;
      const search = seracSearch(engine, scenario.question, setting, stalenessMs);
      const title = `${place}: ${scenario.title.toLowerCase()}`;
      const files = filesIn(folder).filter(isReadByQueries);
      figures.push(await measureFromDisk(program, { title, recall, search, files }, passes));
    } finally {
      await engine.close();
    }
  }
  return diskSection(figures, run.size);
}
