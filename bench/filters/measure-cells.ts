import { mean } from "../../dist/bench/report/spread.js";
import { sampleBelow, seededRandom } from "../../dist/base/random.js";
import type { Engine } from "../../dist/engine/engine.js";
import type { PlanKind } from "../../dist/query/planner.js";
import { spaced } from "../datasets/collection.js";
import { NAME } from "../node.js";
import type { SuiteContext } from "../suite.js";
import { type Blend, blendAtRecall, BlendedTrial, type Quality, RECALL, type Timing, Trial } from "./trial.js";
import { type Cell, FORMS, type Question, RARITIES, RELATIONS, type Workload } from "./workload.js";

/** A forced plan is left out if, at the least effort and on a few queries, it takes this many times the default's time. */
const HOPELESS = 4;
const SCREEN_QUERIES = 5;
const SCREEN_PASSES = 3;
const DEFAULT: Blend = [{ setting: { effort: 1 }, weight: 1 }];

export const CELLS: readonly Cell[] = RELATIONS.flatMap((relation) =>
  RARITIES.flatMap((rarity) => FORMS.map((form) => ({ relation, rarity, form }))),
);

type Series = "unfiltered" | "planned" | "unfilteredByDefault" | "byDefault" | PlanKind;

/** The quality is that of the default effort. */
export interface CellResult extends Cell, Quality {
  /** At the target recall, but for the two at the default effort. One that misses it, or is hopeless, is absent. */
  readonly timings: Partial<Record<Series, Timing>>;
}

export async function measureCells(
  engine: Engine,
  workload: Workload,
  { passes, onProgress }: Pick<SuiteContext, "passes" | "onProgress">,
  cells = CELLS,
): Promise<CellResult[]> {
  const unfiltered = workload.unfiltered();
  const baseline = await blendAtRecall(engine, unfiltered);
  if (!baseline) throw new Error(`unfiltered queries do not reach a recall of ${RECALL}`);
  // Without a graph, a scan would run under its name.
  const hasGraph = (await engine.status(NAME)).segments.every((segment) => segment.hasGraph);
  const plans: PlanKind[] = hasGraph ? ["exact", "scan", "graph"] : ["exact", "scan"];

  onProgress("Finding the recall of each filter");
  const prepared = [];
  for (const cell of cells) {
    const questions = workload.filtered(cell);
    const quality = await new Trial(engine, questions, { effort: 1 }).judge();
    // The baseline is timed anew beside each cell, so that a slow spell of the machine falls on both sides of a ratio.
    const trials = new Map<Series, BlendedTrial>([
      ["unfilteredByDefault", new BlendedTrial(engine, unfiltered, DEFAULT)],
      ["byDefault", new BlendedTrial(engine, questions, DEFAULT)],
      ["unfiltered", new BlendedTrial(engine, unfiltered, baseline)],
    ]);
    for (const plan of [undefined, ...plans]) {
      if (plan && (await isHopeless(engine, questions, plan))) continue;
      const blend = await blendAtRecall(engine, questions, plan);
      if (blend) trials.set(plan ?? "planned", new BlendedTrial(engine, questions, blend));
    }
    prepared.push({ cell, quality, trials });
  }

  const random = seededRandom(1);
  for (let pass = 1; pass <= passes; pass++) {
    onProgress(`Timing pass ${pass} of ${passes}`);
    for (const { trials } of prepared) {
      // In a fixed order, one series would always leave its vectors in the CPU's cache for the next.
      const all = [...trials.values()];
      for (const at of sampleBelow(random, all.length, all.length)) await all[at]!.timePass();
    }
  }
  return prepared.map(({ cell, quality, trials }) => ({
    ...cell,
    ...quality,
    timings: Object.fromEntries(Array.from(trials, ([series, trial]) => [series, trial.timing()])),
  }));
}

async function isHopeless(engine: Engine, questions: readonly Question[], plan: PlanKind): Promise<boolean> {
  const few = spaced(questions, SCREEN_QUERIES);
  const [forced, planned] = [new Trial(engine, few, { effort: 0.1, plan }), new Trial(engine, few, { effort: 1 })];
  for (let pass = 0; pass < SCREEN_PASSES; pass++) for (const trial of [forced, planned]) await trial.timePass();
  return mean(forced.latenciesMs()) > HOPELESS * mean(planned.latenciesMs());
}
