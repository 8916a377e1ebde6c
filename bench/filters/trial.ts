import { mean, percentile } from "../../dist/bench/report/spread.js";
import type { Engine } from "../../dist/engine/engine.js";
import type { PlanKind } from "../../dist/query/planner.js";
import { NAME } from "../node.js";
import { TOP_K } from "../suite.js";
import type { Question } from "./workload.js";

export const RECALL = 0.95;
const EFFORTS = [0.1, 0.15, 0.2, 0.3, 0.4, 0.5, 0.7, 1, 1.4, 2, 3, 4, 8];

export interface Setting {
  readonly effort: number;
  readonly plan?: PlanKind;
}

export interface Quality {
  readonly recall: number;
  /** The answers that had other than min(k, matches) distinct rows, or a row that fails the filter. */
  readonly faults: number;
  /** The plans that gave the answers. */
  readonly plans: readonly string[];
}

/** Some questions at one setting, asked any number of times. */
export class Trial {
  /** For each question, its time in each pass. */
  private readonly timesMs: number[][];

  constructor(
    private readonly engine: Engine,
    private readonly questions: readonly Question[],
    readonly setting: Setting,
  ) {
    this.timesMs = questions.map(() => []);
  }

  /** Not timed. It also warms the compiler and the caches. */
  async judge(): Promise<Quality> {
    let [right, expected, faults] = [0, 0, 0];
    const plans = new Set<string>();
    for (const question of this.questions) {
      const { hits, segments } = await this.ask(question);
      const passing = [...new Set(hits.map(({ key }) => Number(key)))].filter(question.passes);
      if (hits.length !== question.expectedHits || passing.length !== hits.length) faults++;
      right += passing.filter(question.isNear).length;
      expected += question.expectedHits;
      for (const { plan } of segments) plans.add(plan);
    }
    return { recall: expected > 0 ? right / expected : 1, faults, plans: [...plans].sort() };
  }

  async timePass(): Promise<void> {
    for (const [i, question] of this.questions.entries()) {
      const startMs = performance.now();
      await this.ask(question);
      this.timesMs[i]!.push(performance.now() - startMs);
    }
  }

  /** Each question's median pass, which leaves out the moments when the machine was busy with something else. */
  latenciesMs(): number[] {
    return this.timesMs.map((times) => percentile(times, 0.5));
  }

  private ask({ vector, where, params }: Question): ReturnType<Engine["search"]> {
    const { effort, plan } = this.setting;
    return this.engine.search(NAME, { vector, topK: TOP_K, where, params, effort, plan });
  }
}

/** Settings, each with the share of the queries that it must take for their recall to be the target. */
export type Blend = readonly { readonly setting: Setting; readonly weight: number }[];

/**
 * The efforts on either side of the target recall. If the least effort is above it, that one alone: nothing is
 * extrapolated. Undefined if no effort reaches it.
 */
export async function blendAtRecall(
  engine: Engine,
  questions: readonly Question[],
  plan?: PlanKind,
): Promise<Blend | undefined> {
  let below: { setting: Setting; recall: number } | undefined;
  for (const effort of EFFORTS) {
    const setting = { effort, plan };
    const { recall } = await new Trial(engine, questions, setting).judge();
    if (recall < RECALL) {
      below = { setting, recall };
      continue;
    }
    if (!below) return [{ setting, weight: 1 }];
    const weight = (RECALL - below.recall) / (recall - below.recall);
    return [
      { setting: below.setting, weight: 1 - weight },
      { setting, weight },
    ];
  }
  return undefined;
}

/** The trials of a blend, timed as one. */
export class BlendedTrial {
  private readonly parts: readonly { trial: Trial; weight: number }[];

  constructor(engine: Engine, questions: readonly Question[], blend: Blend) {
    this.parts = blend.map(({ setting, weight }) => ({ trial: new Trial(engine, questions, setting), weight }));
  }

  async timePass(): Promise<void> {
    for (const { trial } of this.parts) await trial.timePass();
  }

  timing(): Timing {
    const blended = (of: (latenciesMs: number[]) => number): number =>
      this.parts.reduce((sum, { trial, weight }) => sum + weight * of(trial.latenciesMs()), 0);
    return { meanMs: blended(mean), p99Ms: blended((latenciesMs) => percentile(latenciesMs, 0.99)) };
  }
}

export interface Timing {
  readonly meanMs: number;
  readonly p99Ms: number;
}
