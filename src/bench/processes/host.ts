import type { BuildNotes, Contender, ContenderName, PlacedIndex, Searcher } from "../contenders/contender.js";
import { type Run, runQueries, type RunRequest, time, type Times } from "./timing.js";

/** Loaded on demand, so that a process holds no library but its own. faiss has a host in Python. */
const CONTENDERS: Partial<Record<ContenderName, () => Promise<{ contender: Contender }>>> = {
  serac: () => import("../contenders/serac.js"),
  hnswlib: () => import("../contenders/hnswlib.js"),
  lancedb: () => import("../contenders/lancedb.js"),
};

export type BuildResult = Times & BuildNotes;

/** Measures one index from inside its process. */
export class Host {
  private searcher: Searcher | undefined;

  async build(index: PlacedIndex): Promise<BuildResult> {
    const { contender } = await CONTENDERS[index.contender]!();
    let [wallMs, cpuMs] = [0, 0];
    const notes = await contender.build(index, async (work) => {
      const times = await time(work);
      wallMs += times.wallMs;
      cpuMs += times.cpuMs;
    });
    return { wallMs, cpuMs, ...notes };
  }

  async open(index: PlacedIndex): Promise<null> {
    const { contender } = await CONTENDERS[index.contender]!();
    this.searcher = await contender.open(index);
    return null;
  }

  run(request: RunRequest): Promise<Run> {
    return runQueries(this.searcher!, request);
  }
}
