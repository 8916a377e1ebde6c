import { mean } from "../bench/report/spread.js";

/** A mean over some questions, as a stand-in for the mean over all that might be asked. */
export interface Estimate {
  readonly mean: number;
  /** Half the width of its 95% confidence interval. One question gives none. */
  readonly margin?: number;
}

export function estimateOf(values: readonly number[]): Estimate {
  const centre = mean(values);
  const freedom = values.length - 1;
  if (freedom < 1) return { mean: centre };
  const standardError = Math.sqrt(mean(values.map((value) => (value - centre) ** 2)) / freedom);
  return { mean: centre, margin: studentT(freedom) * standardError };
}

const T_FOR_FEW = [12.706, 4.303, 3.182, 2.776, 2.571];

/** The 97.5th percentile of Student's t. Past the table, a series in 1 / freedom is within 0.002 of it. */
function studentT(freedom: number): number {
  return T_FOR_FEW[freedom - 1] ?? 1.96 + 2.372 / freedom + 2.823 / freedom ** 2 + 2.556 / freedom ** 3;
}
