import { createHistogram, type RecordableHistogram } from "node:perf_hooks";
import type { Outcome } from "./wire.js";

/** What became of some requests. */
export class Tally {
  offered = 0;
  unanswered = 0;
  /** Any other status than a success, or than 429 or 503 with Retry-After. */
  failed = 0;
  readonly answers = createHistogram();
  readonly refusals = createHistogram();

  add({ status, hasRetryAfter }: Outcome, ms: number): void {
    const microseconds = Math.max(1, Math.round(ms * 1000));
    if (status === 0) this.unanswered++;
    else if (status < 300) this.answers.record(microseconds);
    else if ((status === 429 || status === 503) && hasRetryAfter) this.refusals.record(microseconds);
    else this.failed++;
  }

  static readonly COLUMNS = [
    "Offered",
    "Answered",
    "Refused",
    "Failed",
    "Unanswered",
    "Answer ms, p50 / p99 / max",
    "Refusal ms",
  ];

  cells(): (string | number)[] {
    const { offered, answers, refusals, failed, unanswered } = this;
    return [offered, answers.count, refusals.count, failed, unanswered, latencyOf(answers), latencyOf(refusals)];
  }
}

function latencyOf(histogram: RecordableHistogram): string {
  if (histogram.count === 0) return "";
  return [histogram.percentile(50), histogram.percentile(99), histogram.max]
    .map((each) => (each / 1000).toFixed(0))
    .join(" / ");
}

/** By least squares, for each step. */
export function slopeOf(values: readonly number[]): number {
  const middle = (values.length - 1) / 2;
  const spread = values.reduce((sum, _, at) => sum + (at - middle) ** 2, 0);
  return values.reduce((sum, value, at) => sum + (at - middle) * value, 0) / spread;
}
