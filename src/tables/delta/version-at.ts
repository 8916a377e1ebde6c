import { SeracError } from "../../base/errors.js";
import { commitTimeOf } from "./actions.js";
import { listLog } from "./log-listing.js";
import { readCommit } from "./log-replay.js";
import type { DeltaFolder } from "./paths.js";

/** The version that was the newest at a time. It reads the logarithm of the log's length in commits. */
export async function versionAt(table: DeltaFolder, timeMs: number): Promise<number> {
  const commits = [...(await listLog(table, 0)).commits];
  let low = 0;
  for (let high = commits.length; low < high;) {
    const middle = (low + high) >>> 1;
    const [, file] = commits[middle]!;
    const committedAtMs = commitTimeOf(await readCommit(table, file)) ?? file.modifiedAtMs ?? 0;
    if (committedAtMs <= timeMs) low = middle + 1;
    else high = middle;
  }
  const found = commits[low - 1];
  if (found) return found[0];
  throw new SeracError(
    "not_found",
    `the log of the Delta table at "${table.folder}" has no version as old as ${new Date(timeMs).toISOString()}`,
  );
}
