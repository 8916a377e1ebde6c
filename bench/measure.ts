import { mkdir } from "node:fs/promises";
import { join } from "node:path";
import { type ContenderName, PEER, SERAC } from "./contenders/names.js";
import type { GroundTruth } from "./datasets/ground-truth.js";
import { type VectorFile, writeVectorFile } from "./datasets/vector-file.js";
import { ContenderProcess } from "./processes/contender-process.js";
import type { BuildResult, ServingMemory } from "./processes/host.js";
import type { SuiteContext } from "./suite.js";
import { type Entry, type Point, sweep } from "./sweep.js";

const NAMES: readonly ContenderName[] = [SERAC, PEER];

export interface Measurements {
  readonly contenders: readonly { name: ContenderName; build: BuildResult; memory: ServingMemory }[];
  readonly points: readonly Point[];
}

/** Builds and searches with every contender. Only one process works at a time. */
export async function measure(
  truth: GroundTruth,
  { passes, scratch, onProgress }: SuiteContext,
): Promise<Measurements> {
  const servers: ContenderProcess[] = [];
  try {
    const rows = writeVectorFile(join(scratch, "rows.f32"), truth.dataset.rows);
    const queries = writeVectorFile(join(scratch, "queries.f32"), truth.dataset.queries);
    const builds: BuildResult[] = [];
    for (const name of NAMES) {
      onProgress(`Building with ${name}`);
      builds.push(await build(name, join(scratch, name), rows));
    }

    const entries: Entry[] = [];
    for (const name of NAMES) {
      const server = await ContenderProcess.start();
      servers.push(server);
      for (const series of await server.call("open", name, join(scratch, name), queries, truth.topK))
        entries.push({ series, run: (value) => server.call("run", series.name, value) });
    }
    const points = await sweep(entries, truth, passes, onProgress);

    const memories = await Promise.all(servers.map((server) => server.call("memory")));
    await Promise.all(servers.map((server) => server.call("close")));
    return { contenders: NAMES.map((name, i) => ({ name, build: builds[i]!, memory: memories[i]! })), points };
  } finally {
    await Promise.all(servers.map((server) => server.end()));
  }
}

async function build(name: ContenderName, folder: string, rows: VectorFile): Promise<BuildResult> {
  await mkdir(folder);
  const builder = await ContenderProcess.start();
  try {
    return await builder.call("build", name, folder, rows);
  } finally {
    await builder.end();
  }
}
