import type { Arena } from "../kernels/arena.js";
import { SketchSearch } from "../kernels/sketches.js";
import { listRows } from "../vectors/bitmap.js";
import { type MemtableRow, PAGE_ROWS, type PageRows } from "../vectors/memtable-page.js";
import type { Scorer } from "./scorer.js";

/** So few rows are scored in the time that it takes to sketch the query. */
const MAX_UNSKETCHED_ROWS = 16;

/** Finds the nearest of some rows of the memtable, exactly: only those that their sketches rule out are not scored. */
export function searchMemtable(recent: readonly PageRows[], dimension: number, scorer: Scorer): void {
  let prepared: { arena: Arena; search: SketchSearch } | undefined;
  for (const { page, rows } of recent) {
    let positions: Iterable<number>;
    if (rows.count <= MAX_UNSKETCHED_ROWS) {
      positions = listRows(rows.bitmap);
    } else {
      const { arena } = page.block;
      const { scratch, query } = scorer.workspaceIn(arena);
      if (prepared?.arena !== arena)
        prepared = { arena, search: new SketchSearch(scratch, scorer.metricCode, query, dimension, PAGE_ROWS) };
      const passing = rows.count === page.rows.length ? 0 : scratch.copyOf(rows.bitmap);
      positions = prepared.search.pick(page.sketches(), page.rows.length, passing, scorer.topK, scorer.bound);
    }
    for (const position of positions) scoreMemtableRow(page.rows[position]!, scorer);
  }
}

export function scoreMemtableRow(row: MemtableRow, scorer: Scorer): void {
  const { page, position } = row;
  const { arena } = page.block;
  const { query } = scorer.workspaceIn(arena);
  scorer.offer(arena.kernels.distance(scorer.metricCode, query, page.addressOf(position), page.dimension), row, 0);
}
