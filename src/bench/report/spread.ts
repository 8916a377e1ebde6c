import type { Spread, Verdict } from "./report.js";

/** `share` is from 0 to 1. Linear between the two nearest ranks. */
export function percentile(values: ArrayLike<number>, share: number): number {
  const sorted = Float64Array.from(values).sort();
  const rank = share * (sorted.length - 1);
  const [below = NaN, above = NaN] = [sorted[Math.floor(rank)], sorted[Math.ceil(rank)]];
  return below === above ? below : below + (above - below) * (rank % 1);
}

export function spreadOf(values: ArrayLike<number>): Spread {
  return { median: percentile(values, 0.5), low: percentile(values, 0), high: percentile(values, 1) };
}

export function mean(values: readonly number[]): number {
  return values.reduce((sum, value) => sum + value, 0) / values.length;
}

/** What is not a finite number counts as not measured, and so as not met. */
export function verdict(target: string, measured: number | undefined, isMet: (measured: number) => boolean): Verdict {
  if (measured === undefined || !Number.isFinite(measured)) return { target, met: false };
  return { target, measured, met: isMet(measured) };
}
