import { expect } from "vitest";

const LEAST_SEEDS = 4;
const MOST_SEEDS = 20;

/** Any change to a node's requests reshuffles what a seed does, so this goes on until the rare cases have come up. */
export async function runUntilSeen<Run extends { counts: object }>(
  cases: readonly string[],
  simulate: (seed: number) => Promise<Run>,
) {
  const runs: Run[] = [];
  const unseen = () => cases.filter((what) => !runs.some(({ counts }) => what in counts));
  while (runs.length < LEAST_SEEDS || (runs.length < MOST_SEEDS && unseen().length > 0))
    runs.push(await simulate(runs.length + 1));
  expect(unseen()).toEqual([]);
  return runs;
}
