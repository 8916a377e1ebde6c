import { bisect } from "../base/bisect.js";
import { isSet } from "./postings.js";

export interface TextMatch {
  readonly source: number;
  readonly row: number;
  readonly score: number;
}

/** The live rows of one source that match, ascending, and their scores. Only the first `count` are in use. */
export interface ScoredRows {
  readonly rows: Uint32Array;
  readonly scores: Float64Array;
  count: number;
}

type Order = (a: TextMatch, b: TextMatch) => number;

/** The score of every live row that matches one query. */
export class TextScores {
  constructor(
    /** Distinct terms that were looked for: 0 if the query has nothing to search by. */
    readonly termCount: number,
    /** The query was over a limit, and its end was left out. */
    readonly isCut: boolean,
    private readonly bySource: readonly (ScoredRows | undefined)[],
  ) {}

  /** 0 for a row that does not match or is not live. */
  scoreOf(source: number, row: number): number {
    const scored = this.bySource[source];
    if (!scored) return 0;
    const at = bisect(scored.count, (position) => scored.rows[position]! < row);
    return at < scored.count && scored.rows[at] === row ? scored.scores[at]! : 0;
  }

  /**
   * The best `k` matches among the rows that pass, best first; a source without a bitmap passes whole. Of two with one
   * score, `a` comes first if `breakTie(a, b)` is negative. It must not keep its arguments.
   */
  top(k: number, passing: readonly (Uint32Array | undefined)[], breakTie: Order): TextMatch[] {
    if (k < 1) return [];
    const order: Order = (a, b) => b.score - a.score || breakTie(a, b);
    const candidate = { source: 0, row: 0, score: 0 };
    const kept: TextMatch[] = [];
    // The last of the best k when `kept` was last cut down: whatever comes after it is out.
    let bar: TextMatch | undefined;
    let barScore = 0;
    for (const [source, scored] of this.bySource.entries()) {
      if (!scored) continue;
      const { rows, scores, count } = scored;
      const bitmap = passing[source];
      for (let i = 0; i < count; i++) {
        const score = scores[i]!;
        if (score < barScore || (bitmap && !isSet(bitmap, rows[i]!))) continue;
        candidate.source = source;
        candidate.row = rows[i]!;
        candidate.score = score;
        if (bar && score === barScore && breakTie(candidate, bar) >= 0) continue;
        if (kept.push({ ...candidate }) < 2 * k) continue;
        kept.sort(order).length = k;
        bar = kept[k - 1]!;
        barScore = bar.score;
      }
    }
    return kept.sort(order).slice(0, k);
  }
}
