import type { Settings } from "../contenders/contender.js";
import { type GroundTruth, recallOf } from "../data/ground-truth.js";
import { firstRows } from "../data/vector-file.js";
import type { Run } from "../processes/timing.js";
import type { Curve, Knob } from "./series.js";

/** How often the gap between the values on either side of a target is halved. */
const REFINEMENTS = 3;

export interface Questions {
  readonly truth: GroundTruth;
  readonly oneIn?: number;
  /** How many of the truth's queries are asked. */
  readonly count: number;
}

/** One value of a curve's knob. */
export interface Probe {
  readonly value: number;
  readonly settings: Settings;
  readonly recall: number;
  /** CPU time for a query, which other programs disturb less than wall time. */
  readonly costMs: number;
}

/** Finds where a curve crosses a recall. It remembers the values that it has tried. */
export class Sweep {
  private readonly probes: Probe[] = [];

  constructor(
    readonly curve: Curve,
    private readonly questions: Questions,
  ) {}

  run(settings: Settings, count = this.questions.count): Promise<Run> {
    const { truth, oneIn } = this.questions;
    return this.curve.subject.run({ queries: firstRows(truth.queries, count), settings, oneIn });
  }

  settingsAt(wanted = this.curve.knob?.start ?? 0): Settings {
    const { settings, knob } = this.curve;
    return knob ? { ...settings, [knob.name]: allowed(knob, wanted) } : settings;
  }

  /** At the allowed value nearest to `wanted`. */
  async probe(wanted = this.curve.knob?.start ?? 0): Promise<Probe> {
    const value = this.curve.knob ? allowed(this.curve.knob, wanted) : 0;
    const known = this.probes.find((probe) => probe.value === value);
    if (known) return known;
    const settings = this.settingsAt(value);
    const { answers, cpuMs } = await this.run(settings);
    const probe = { value, settings, recall: recallOf(this.questions.truth, answers), costMs: cpuMs / answers.length };
    this.probes.push(probe);
    this.probes.sort((a, b) => a.value - b.value);
    return probe;
  }

  /**
   * The probes on either side of the target, or only one if the least value reaches it. None if the curve does not
   * reach it, or costs more than `maxCostMs` before it does.
   */
  async bracket(target: number, maxCostMs = Infinity): Promise<Probe[]> {
    if (this.probes.length === 0) await this.probe();
    for (let refinements = 0; ;) {
      const at = this.probes.findIndex(({ recall }) => recall >= target);
      const [below, above] = at < 0 ? [this.probes.at(-1)] : [this.probes[at - 1], this.probes[at]];
      const found = above ? [below, above].filter((probe) => probe !== undefined) : [];
      if (below && below.costMs > maxCostMs) return [];
      if (below && above && refinements++ === REFINEMENTS) return found;
      const tried = this.probes.length;
      await this.probe(below && above ? (below.value + above.value) / 2 : below ? 2 * below.value : above!.value / 2);
      if (this.probes.length === tried) return found;
    }
  }
}

function allowed({ least, most, step }: Knob, value: number): number {
  return Math.min(most, Math.max(least, Number((Math.round(value / step) * step).toPrecision(10))));
}

/** The time of a query at the target: what sharing the queries between the two sides of a bracket would give. */
export function interpolate(bracket: readonly { recall: number; ms: number }[], target: number): number {
  const [below, above = below] = bracket;
  if (!below || !above) return Infinity;
  if (below === above) return above.ms;
  return below.ms + ((above.ms - below.ms) * (target - below.recall)) / (above.recall - below.recall);
}
