import pLimit from "p-limit";
import { allEnded } from "../../base/all-ended.js";
import { BATCH_BYTES } from "./job.js";
import { sliceOf, type SpilledMatrix } from "./spill.js";
import type { StepKind, StepParams, StepResult } from "./steps.js";

/** The threads that run one job's steps, over one spill. */
export interface Team {
  readonly size: number;
  /** As the spill's own. */
  reserve(length: number): number;
  run<K extends StepKind>(kind: K, params: StepParams<K>): Promise<StepResult<K>>;
}

/**
 * Works on as many items at once as the team has threads, and begins no more once one has failed. It fails only
 * when all have ended, so that nothing is written after a failed job has been cleared away.
 */
export function spread<Item, Result>(
  team: Team,
  items: readonly Item[],
  work: (item: Item) => Promise<Result>,
): Promise<Result[]> {
  const limit = pLimit(team.size);
  let failed: Promise<Result> | undefined;
  const attempt = (item: Item): Promise<Result> => {
    const result = failed ?? work(item);
    return result.catch(() => (failed ??= result));
  };
  return allEnded(items.map((item) => limit(attempt, item)));
}

/** Cuts a matrix into slices of even size that each fit one step, and keep all threads busy. */
export function slicesFor(
  team: Team,
  matrix: SpilledMatrix,
  maxBytes: number,
): { firstRow: number; slice: SpilledMatrix }[] {
  const { rowCount, dimension } = matrix;
  const rows = Math.ceil(
    rowCount / (team.size * Math.ceil((rowCount * dimension * 4) / Math.min(BATCH_BYTES, maxBytes) / team.size)),
  );
  return Array.from({ length: Math.ceil(rowCount / rows) }, (_, i) => ({
    firstRow: i * rows,
    slice: sliceOf(matrix, i * rows, Math.min(rows, rowCount - i * rows)),
  }));
}
