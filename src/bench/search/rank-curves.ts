import type { Curve } from "./series.js";
import { interpolate, type Probe, type Questions, Sweep } from "./sweep.js";

const PILOT_QUERIES = 10;
/** A curve is left when its first few queries cost so many times the best so far. */
const HOPELESS = 5;
/** It is left for one target when it costs so many times the best, and is still below it. Else it is timed again. */
const BEHIND = 1.3;
const TIMINGS = 3;

/** For each target, the curves that were seen to reach it, the fastest first, with their knobs set to start there. */
export async function rankCurves(
  curves: readonly Curve[],
  targets: readonly number[],
  questions: Questions,
): Promise<Curve[][]> {
  if (curves.length === 1) return targets.map(() => [...curves]);
  const rankings = targets.map((): { costMs: number; curve: Curve }[] => []);
  const bestMs = (i: number): number => rankings[i]![0]?.costMs ?? Infinity;
  for (const [at, curve] of curves.entries()) {
    const sweep = new Sweep(curve, questions);
    if (!(await isHopeless(sweep, Math.max(...targets.map((_, i) => bestMs(i)))))) {
      for (const [i, target] of targets.entries()) {
        const limitMs = BEHIND * bestMs(i);
        const bracket = await sweep.bracket(target, limitMs);
        if (bracket.length === 0) continue;
        const costMs = await costAt(sweep, bracket, target, limitMs);
        const knob = curve.knob && { ...curve.knob, start: bracket.at(-1)!.value };
        rankings[i]!.push({ costMs, curve: { ...curve, knob } });
        rankings[i]!.sort((a, b) => a.costMs - b.costMs);
      }
    }
    // Otherwise all of a contender's indexes would be in memory at once.
    if (curves[at + 1]?.subject !== curve.subject) await curve.subject.release?.();
  }
  return rankings.map((ranking) => ranking.map(({ curve }) => curve));
}

async function isHopeless(sweep: Sweep, bestMs: number): Promise<boolean> {
  // The first try may be loading the index.
  for (let attempt = 0; attempt < 2; attempt++) {
    const { cpuMs, answers } = await sweep.run(sweep.settingsAt(sweep.curve.knob?.least), PILOT_QUERIES);
    if (cpuMs / answers.length <= HOPELESS * bestMs) return false;
  }
  return true;
}

/** By the least of several timings, since noise only adds. */
async function costAt(sweep: Sweep, bracket: readonly Probe[], target: number, limitMs: number): Promise<number> {
  const sides = bracket.map(({ settings, recall, costMs }) => ({ settings, recall, ms: costMs }));
  for (let timing = 1; timing < TIMINGS && interpolate(sides, target) < limitMs; timing++) {
    for (const side of sides) {
      const { cpuMs, answers } = await sweep.run(side.settings);
      side.ms = Math.min(side.ms, cpuMs / answers.length);
    }
  }
  return interpolate(sides, target);
}
