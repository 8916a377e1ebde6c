import { Pacer } from "../base/pacer.js";
import { compareUtf8 } from "../base/utf8-order.js";
import { scoreText, type TextMatch, type TextScores, type TextSource } from "../text/bm25.js";
import { type Bitmap, emptyBitmap } from "../vectors/bitmap.js";
import type { IndexView } from "../vectors/index-view.js";
import { type MemtablePage, MemtableRow, PAGE_ROWS } from "../vectors/memtable-page.js";
import type { Location } from "../vectors/read-rows.js";
import type { TextField } from "../vectors/root.js";
import { Segment } from "../vectors/segment/segment.js";
import { byScore, type Candidate } from "./candidate.js";
import type { Selection } from "./selection.js";

export interface KeywordQuery extends TextField {
  readonly text: string;
}

type Source = Segment | MemtablePage;

/** One text's scores, and where the rows of each of their sources are. A page may be several sources. */
interface Scored {
  readonly scores: TextScores;
  readonly sources: readonly Source[];
}

/** The BM25 scores of every row of a view, for some texts. A row's score is their sum. */
export class KeywordSearch {
  /** A text was over a limit, and its end was left out. */
  readonly isCut: boolean;
  private readonly texts: readonly Scored[];

  /** All segments take part, pruned or not, so that a row's score does not depend on the predicate. */
  static async run(view: IndexView, queries: readonly KeywordQuery[]): Promise<KeywordSearch> {
    const segments = await view.openAll();
    const texts = queries.map(async (query): Promise<Scored> => {
      const sources: Source[] = segments.map(({ segment }) => segment);
      const postings: TextSource[] = await Promise.all(
        segments.map(async ({ segment, live }) => ({
          index: await segment.textIndex(query),
          live: live.count < segment.rowCount ? live.bitmap : undefined,
        })),
      );
      // One at a time, so that a large memtable is analysed over many turns of the event loop.
      for (const { page, rows } of view.memtable.live) {
        for (const index of await page.textIndexes(query)) {
          sources.push(page);
          postings.push({ index, live: rows.bitmap });
        }
      }
      return { scores: await scoreText(query.text, query.language, postings, new Pacer(view.deadline)), sources };
    });
    return new KeywordSearch(await Promise.all(texts));
  }

  private constructor(texts: readonly Scored[]) {
    this.texts = texts;
    this.isCut = texts.some(({ scores }) => scores.isCut);
  }

  /** The selected rows that match any text, best first; equal scores in the order of their keys. */
  best({ segments, recent }: Selection, topK: number): Candidate[] {
    const selected = new Map<Source, Bitmap>([
      ...segments.map(({ segment, rows }) => [segment, rows.bitmap] as const),
      ...recent.map(({ page, rows }) => [page, rows.bitmap] as const),
    ]);

    // Fagin's threshold: a row that is in none of the lists scores at most the sum of their last scores.
    for (let depth = topK; ; depth *= 4) {
      const lists = this.texts.map((text) => topOf(text, selected, depth));
      const locations = new Map(lists.flat().map(({ location }) => [location.key, location]));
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
      location instanceof MemtableRow ? [location.page, location.position] : [location.segment, location.row];
    return this.texts.map(({ scores, sources }) => {
      let score = 0;
      for (let at = sources.indexOf(source); sources[at] === source; at++) score ||= scores.scoreOf(at, row);
      return score;
    });
  }
}

function topOf({ scores, sources }: Scored, selected: ReadonlyMap<Source, Bitmap>, count: number): Candidate[] {
  const locate = ({ source: number, row }: TextMatch): Location => {
    const source = sources[number]!;
    return source instanceof Segment ? { key: source.keys.keyOf(row), segment: source, row } : source.rows[row]!;
  };
  const breakTie = (a: TextMatch, b: TextMatch): number => {
    const source = sources[a.source];
    return a.source === b.source && source instanceof Segment
      ? source.keys.compareRows(a.row, b.row)
      : compareUtf8(locate(a).key, locate(b).key);
  };
  const passing = sources.map(
    (source) => selected.get(source) ?? emptyBitmap(source instanceof Segment ? source.rowCount : PAGE_ROWS),
  );
  return scores.top(count, passing, breakTie).map((match) => ({ location: locate(match), score: match.score }));
}
