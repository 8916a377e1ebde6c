import { existsSync, readFileSync } from "node:fs";
import type { Answer, Contender, Searcher, Series } from "../contenders/contender.js";
import { type ContenderName, PEER, SERAC } from "../contenders/names.js";
import { readBatches, type VectorFile } from "../datasets/vector-file.js";

/** Loaded on demand, so that a process holds no library but its own. */
const CONTENDERS: Record<ContenderName, () => Promise<{ contender: Contender }>> = {
  [SERAC]: () => import("../contenders/serac.js"),
  [PEER]: () => import("../contenders/hnswlib.js"),
};
/** The last of the queries are run once before each timed run, since another process has just had the CPU's caches. */
const WARM_UP_SHARE = 0.1;

export interface Times {
  readonly wallMs: number;
  /** Of all threads. */
  readonly cpuMs: number;
}

export interface BuildResult extends Times {
  readonly peakBytes: number;
}

export interface Run extends Times {
  readonly latenciesMs: number[];
  readonly answers: Answer[];
}

export interface ServingMemory {
  /** Node and the benchmark's own code, before the contender is loaded. */
  readonly emptyBytes: number;
  readonly residentBytes: number;
  readonly ramTierBytes?: number;
}

/** Measures one contender from inside its process. */
export class Host {
  private serving: { searcher: Searcher; queryCount: number; emptyBytes: number } | undefined;

  async build(name: ContenderName, folder: string, rows: VectorFile): Promise<BuildResult> {
    const { contender } = await CONTENDERS[name]();
    let [wallMs, cpuMs] = [0, 0];
    await contender.build(folder, rows, async (work) => {
      const times = await time(work);
      wallMs += times.wallMs;
      cpuMs += times.cpuMs;
    });
    return { wallMs, cpuMs, peakBytes: peakBytes() };
  }

  async open(name: ContenderName, folder: string, queries: VectorFile, topK: number): Promise<readonly Series[]> {
    const emptyBytes = process.memoryUsage.rss();
    const { contender } = await CONTENDERS[name]();
    const searcher = await contender.open(folder, [...readBatches(queries, queries.count)].flat(), topK);
    this.serving = { searcher, queryCount: queries.count, emptyBytes };
    return searcher.series;
  }

  /** Every query once, one at a time. */
  async run(series: string, value: number): Promise<Run> {
    const { searcher, queryCount } = this.serving!;
    const search = searcher.tune(series, value);
    for (let query = Math.floor(queryCount * (1 - WARM_UP_SHARE)); query < queryCount; query++) await search(query);

    const latenciesMs: number[] = [];
    const answers: Answer[] = [];
    const times = await time(async () => {
      for (let query = 0; query < queryCount; query++) {
        const startMs = performance.now();
        const answer = search(query);
        // A synchronous library pays for no promise.
        answers.push(answer instanceof Promise ? await answer : answer);
        latenciesMs.push(performance.now() - startMs);
      }
    });
    return { ...times, latenciesMs, answers };
  }

  async memory(): Promise<ServingMemory> {
    const { searcher, emptyBytes } = this.serving!;
    return { emptyBytes, residentBytes: process.memoryUsage.rss(), ramTierBytes: await searcher.ramTierBytes?.() };
  }

  async close(): Promise<void> {
    await this.serving?.searcher.close?.();
  }
}

async function time(work: () => void | Promise<void>): Promise<Times> {
  const [cpuBefore, startMs] = [process.cpuUsage(), performance.now()];
  await work();
  const wallMs = performance.now() - startMs;
  const { user, system } = process.cpuUsage(cpuBefore);
  return { wallMs, cpuMs: (user + system) / 1000 };
}

/** On Linux, maxRSS starts at the size of the parent process, which holds the data set. */
function peakBytes(): number {
  const status = existsSync("/proc/self/status") ? readFileSync("/proc/self/status", "utf8") : "";
  return 1024 * Number(/^VmHWM:\s*(\d+)/m.exec(status)?.[1] ?? process.resourceUsage().maxRSS);
}
