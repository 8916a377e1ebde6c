import type { Spread } from "../../dist/bench/report/report.js";
import { spreadOf } from "../../dist/bench/report/spread.js";
import { openNode } from "../node.js";
import { Trial } from "./trial.js";
import { FORMS, type Workload } from "./workload.js";

export interface FirstUse {
  readonly form: string;
  readonly ms: Spread;
}

/** The first query to name a field reads its column and sorts it. The node has answered an unfiltered query before. */
export async function measureFirstUses(folder: string, workload: Workload, passes: number): Promise<FirstUse[]> {
  const firstUses: FirstUse[] = [];
  const unfiltered = workload.unfiltered().slice(0, 1);
  for (const form of FORMS) {
    const first = workload.filtered({ relation: "random", rarity: 100, form }).slice(0, 1);
    const timesMs: number[] = [];
    for (let pass = 0; pass < passes; pass++) {
      const engine = await openNode(folder);
      try {
        await new Trial(engine, unfiltered, { effort: 1 }).judge();
        const trial = new Trial(engine, first, { effort: 1 });
        await trial.timePass();
        timesMs.push(...trial.latenciesMs());
      } finally {
        await engine.close();
      }
    }
    firstUses.push({ form, ms: spreadOf(timesMs) });
  }
  return firstUses;
}
