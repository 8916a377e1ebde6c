import type { Spread } from "../report/report.js";
import { percentile, spreadOf } from "../report/spread.js";
import type { Result, Speed } from "./measure-series.js";

export function speedOf(results: readonly Result[], name: string, target: number): Speed | undefined {
  return results.find((result) => result.name === name)?.speeds.find((speed) => speed.target === target);
}

/** Of the named series that reach the target, by the median pass. */
export function fastestOf(results: readonly Result[], names: readonly string[], target: number): Speed | undefined {
  const speeds = names.flatMap((name) => speedOf(results, name, target) ?? []);
  return speeds.sort((a, b) => percentile(b.qpsByPass, 0.5) - percentile(a.qpsByPass, 0.5))[0];
}

/** Taken within each pass. */
export function ratioOf(own: Speed | undefined, other: Speed | undefined): Spread | undefined {
  return own && other && spreadOf(own.qpsByPass.map((qps, pass) => qps / other.qpsByPass[pass]!));
}
