import { compareUtf8 } from "../base/utf8-order.js";
import { scoreText, type TextMatch, type TextScores } from "../text/bm25.js";
import { addRow, type Bitmap, emptyBitmap } from "../vectors/bitmap.js";
import type { IndexView } from "../vectors/index-view.js";
import { type MemtableEntry, MemtableRow } from "../vectors/memtable.js";
import type { Location } from "../vectors/read-rows.js";
import type { TextField } from "../vectors/root.js";
import { Segment } from "../vectors/segment/segment.js";
import { analyseRows } from "../vectors/text-postings.js";
import { byScore, type Candidate } from "./candidate.js";
import type { Selection } from "./selection.js";

export interface KeywordQuery extends TextField {
  readonly text: string;
}

type Source = Segment | MemtableEntry;

/** The BM25 scores of every row of a view, for some texts. A row's score is their sum. */
export class KeywordSearch {
  /** One for each text. */
  readonly scores: readonly TextScores[];
  private readonly sources: readonly Source[];
  private readonly numberOf: ReadonlyMap<Source, number>;

  /** All segments take part, pruned or not, so that a row's score does not depend on the predicate. */
  static async run(view: IndexView, queries: readonly KeywordQuery[]): Promise<KeywordSearch> {
    const { memtable } = view;
    const segments = await view.openAll();
    const live = [
      ...segments.map(({ segment, live }) => (live.count < segment.rowCount ? live.bitmap : undefined)),
      ...memtable.entries.map((entry) => bitmapOf(entry, memtable.liveRowsOf(entry))),
    ];
    const scores = queries.map(async (query) => {
      const indexes = await Promise.all(segments.map(({ segment }) => segment.textIndex(query)));
      // One at a time, so that a large memtable is analysed over many turns of the event loop.
      for (const { texts, rows } of memtable.entries)
        indexes.push(await texts.get(query, () => analyseRows(rows.length, [rows.map((row) => row.metadata)], query)));
      const sources = indexes.map((index, i) => ({ index, live: live[i] }));
      return scoreText(query.text, query.language, sources);
    });
    return new KeywordSearch(
      [...segments.map(({ segment }) => segment), ...memtable.entries],
      await Promise.all(scores),
    );
  }

  private constructor(sources: readonly Source[], scores: readonly TextScores[]) {
    this.sources = sources;
    this.scores = scores;
    this.numberOf = new Map(sources.map((source, i) => [source, i]));
  }

  /** The selected rows that match any text, best first; equal scores in the order of their keys. */
  best({ segments, recent }: Selection, topK: number): Candidate[] {
    const selected = new Map<Source, Bitmap | undefined>([
      ...segments.map(({ segment, rows }) => [segment, rows.bitmap] as const),
      ...recent.map(({ entry, rows }) => [entry, bitmapOf(entry, rows)] as const),
    ]);
    const passing = this.sources.map((source) =>
      selected.has(source)
        ? selected.get(source)
        : emptyBitmap(source instanceof Segment ? source.rowCount : source.rows.length),
    );
    const breakTie = (a: TextMatch, b: TextMatch): number => {
      const source = this.sources[a.source];
      return a.source === b.source && source instanceof Segment
        ? source.keys.compareRows(a.row, b.row)
        : compareUtf8(this.locate(a).key, this.locate(b).key);
    };

    // Fagin's threshold: a row that is in none of the lists scores at most the sum of their last scores.
    for (let depth = topK; ; depth *= 4) {
      const lists = this.scores.map((scores) => scores.top(depth, passing, breakTie));
      const locations = new Map(
        lists
          .flat()
          .map((match) => this.locate(match))
          .map((each) => [each.key, each]),
      );
      const candidates = Array.from(locations.values(), (location): Candidate => {
        const keywordScores = this.scoresOf(location);
        return { location, keywordScores, score: keywordScores.reduce((a, b) => a + b) };
      }).sort(byScore);
      const threshold = lists.reduce((sum, list) => sum + (list[depth - 1]?.score ?? 0), 0);
      if (threshold <= (candidates[topK - 1]?.score ?? 0)) return candidates.slice(0, topK);
    }
  }

  scoresOf(location: Location): number[] {
    const [source, row] =
      location instanceof MemtableRow ? [location.entry, location.position] : [location.segment, location.row];
    return this.scores.map((scores) => scores.scoreOf(this.numberOf.get(source)!, row));
  }

  private locate({ source: number, row }: TextMatch): Location {
    const source = this.sources[number]!;
    return source instanceof Segment ? { key: source.keys.keyOf(row), segment: source, row } : source.rows[row]!;
  }
}

/** Undefined if the rows are all the entry's. */
function bitmapOf(entry: MemtableEntry, rows: readonly MemtableRow[]): Bitmap | undefined {
  if (rows.length === entry.rows.length) return undefined;
  const bitmap = emptyBitmap(entry.rows.length);
  for (const { position } of rows) addRow(bitmap, position);
  return bitmap;
}
