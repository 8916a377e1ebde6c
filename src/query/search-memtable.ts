import { withScratch } from "../kernels/scratch.js";
import type { RowChoice } from "../vectors/read-rows.js";
import type { Scorer } from "./scorer.js";

/** Scores every one of some rows of the memtable. */
export function searchMemtable(recent: RowChoice["recent"], dimension: number, scorer: Scorer): void {
  for (const { entry, rows } of recent) {
    const { arena, address } = entry.vectors;
    const { query } = scorer.workspaceIn(arena);
    // One call for the whole entry is cheaper for each row than a call of its own.
    if (rows.length * 2 <= entry.rows.length) {
      for (const row of rows) {
        const vector = address + row.position * dimension * 4;
        scorer.offer(arena.kernels.distance(scorer.metricCode, query, vector, dimension), row, 0);
      }
      continue;
    }
    withScratch(arena, (scratch) => {
      const out = scratch.take(entry.rows.length * 8);
      arena.kernels.distances(scorer.metricCode, query, address, entry.rows.length, dimension, out);
      for (const row of rows) scorer.offer(arena.f64[out / 8 + row.position]!, row, 0);
    });
  }
}
