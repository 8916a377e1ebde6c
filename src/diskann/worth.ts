import type { CodeShape } from "../pq/codes.js";
import type { ScanTuning } from "../pq/tuning.js";

/** A walk takes about as long as a scan of this many rows. */
const ROWS_PER_WALK = 120_000;

/** Whether a walk may beat a segment's typical scan. */
export function isGraphWorthBuilding(shape: CodeShape, tuning: ScanTuning): boolean {
  return Math.min(shape.rowCount, tuning.typicalRows) >= ROWS_PER_WALK;
}
