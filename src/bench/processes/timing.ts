import type { Searcher, Settings, StoreRequests } from "../contenders/contender.js";
import type { VectorFile } from "../data/dataset.js";
import { readAll } from "../data/vector-file.js";

/** The last of the queries are run once beforehand, since another process has just had the CPU's caches. */
const WARM_UP_SHARE = 0.1;

export interface Times {
  readonly wallMs: number;
  /** Of all threads. */
  readonly cpuMs: number;
}

export interface RunRequest {
  readonly queries: VectorFile;
  readonly settings: Settings;
  readonly oneIn?: number;
}

export interface Run extends Times {
  readonly latenciesMs: number[];
  readonly answers: number[][];
  readonly requests?: StoreRequests;
}

export async function time(work: () => unknown): Promise<Times> {
  const [cpuBefore, startMs] = [process.cpuUsage(), performance.now()];
  await work();
  const wallMs = performance.now() - startMs;
  const { user, system } = process.cpuUsage(cpuBefore);
  return { wallMs, cpuMs: (user + system) / 1000 };
}

/** Every query once, one at a time. */
export async function runQueries(searcher: Searcher, { queries, settings, oneIn }: RunRequest): Promise<Run> {
  const { count } = queries;
  const search = searcher.prepare(readAll(queries), settings, oneIn);
  for (let query = Math.floor(count * (1 - WARM_UP_SHARE)); query < count; query++) await search(query);

  const latenciesMs: number[] = [];
  const answers: number[][] = [];
  const before = searcher.requests?.();
  const times = await time(async () => {
    let startMs = performance.now();
    for (let query = 0; query < count; query++) {
      const answer = search(query);
      // A synchronous library pays for no promise.
      answers.push(answer instanceof Promise ? await answer : answer);
      const endMs = performance.now();
      latenciesMs.push(endMs - startMs);
      startMs = endMs;
    }
  });
  const after = searcher.requests?.();
  if (!before || !after) return { ...times, latenciesMs, answers };
  const requests = { gets: after.gets - before.gets, putsAndLists: after.putsAndLists - before.putsAndLists };
  return { ...times, latenciesMs, answers, requests };
}
