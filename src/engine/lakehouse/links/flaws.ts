import type { Flaw, FlawedRow } from "./operations.js";

export interface FlawTally {
  readonly counts: Partial<Record<Flaw["reason"], number>>;
  /** A few for each reason. */
  readonly samples: readonly FlawedRow[];
}

const SAMPLES_PER_REASON = 3;

export function tallyOf(row: FlawedRow): FlawTally {
  return { counts: { [row.reason]: 1 }, samples: [row] };
}

export function sumTallies(tallies: readonly FlawTally[]): FlawTally {
  const counts: FlawTally["counts"] = {};
  const samples: FlawedRow[] = [];
  for (const tally of tallies) {
    // The keys of `counts` are reasons.
    for (const reason of Object.keys(tally.counts) as Flaw["reason"][]) {
      const before = counts[reason] ?? 0;
      counts[reason] = before + tally.counts[reason]!;
      if (before >= SAMPLES_PER_REASON) continue;
      samples.push(...tally.samples.filter((each) => each.reason === reason).slice(0, SAMPLES_PER_REASON - before));
    }
  }
  return { counts, samples };
}
