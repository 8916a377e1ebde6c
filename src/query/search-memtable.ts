import { withScratch } from "../kernels/scratch.js";
import { hasRow, listRows } from "../vectors/bitmap.js";
import type { MemtableRow, PageRows } from "../vectors/memtable-page.js";
import type { Scorer } from "./scorer.js";

/** Scores every one of some rows of the memtable. */
export function searchMemtable(recent: readonly PageRows[], dimension: number, scorer: Scorer): void {
  for (const { page, rows } of recent) {
    const count = page.rows.length;
    // One call for the whole page is cheaper for each row than a call of its own.
    if (rows.count * 2 <= count) {
      for (const position of listRows(rows.bitmap)) scoreMemtableRow(page.rows[position]!, scorer);
      continue;
    }
    const { arena, address } = page.vectors;
    const { query } = scorer.workspaceIn(arena);
    withScratch(arena, (scratch) => {
      const out = scratch.take(count * 8);
      arena.kernels.distances(scorer.metricCode, query, address, count, dimension, out);
      for (let at = 0; at < count; at++) {
        const distance = arena.f64[out / 8 + at]!;
        if (distance <= scorer.bound && hasRow(rows.bitmap, at)) scorer.offer(distance, page.rows[at]!, 0);
      }
    });
  }
}

export function scoreMemtableRow(row: MemtableRow, scorer: Scorer): void {
  const { vectors, dimension } = row.page;
  const { arena, address } = vectors;
  const { query } = scorer.workspaceIn(arena);
  const vector = address + row.position * dimension * 4;
  scorer.offer(arena.kernels.distance(scorer.metricCode, query, vector, dimension), row, 0);
}
