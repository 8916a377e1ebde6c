import { withScratch } from "../kernels/scratch.js";
import type { Memtable } from "../vectors/memtable.js";
import { matchesRow } from "./match-row.js";
import type { Predicate } from "./predicate.js";
import type { Scorer } from "./scorer.js";

/** Scores every live row of the memtable that passes. */
export function searchMemtable(
  memtable: Memtable,
  dimension: number,
  predicate: Predicate | undefined,
  scorer: Scorer,
): void {
  for (const { rows, vectors } of memtable.entries) {
    const { arena, address } = vectors;
    const { query } = scorer.workspaceIn(arena);
    if (predicate) {
      for (const row of rows) {
        if (!row.live || !matchesRow(predicate, row.metadata)) continue;
        scorer.offer(
          arena.kernels.distance(scorer.metricCode, query, address + row.position * dimension * 4, dimension),
          row,
          0,
        );
      }
      continue;
    }
    withScratch(arena, (scratch) => {
      const out = scratch.take(rows.length * 8);
      arena.kernels.distances(scorer.metricCode, query, address, rows.length, dimension, out);
      for (const row of rows) if (row.live) scorer.offer(arena.f64[out / 8 + row.position]!, row, 0);
    });
  }
}
