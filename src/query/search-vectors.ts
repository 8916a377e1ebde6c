import { MemtableRow } from "../vectors/memtable.js";
import type { Location } from "../vectors/read-rows.js";
import type { Segment } from "../vectors/segment/segment.js";
import type { VectorIndex } from "../vectors/vector-index.js";
import type { Candidate } from "./candidate.js";
import type { PlanRequest } from "./planner.js";
import { rerank, scoreAll, settleAll } from "./rerank.js";
import { Scorer } from "./scorer.js";
import { scoreMemtableRow, searchMemtable } from "./search-memtable.js";
import { type SegmentReport, SegmentSearch } from "./search-segment.js";
import type { Selection } from "./selection.js";

/** One query vector's searches of one view, and the count of their work. */
export class VectorSearch {
  readonly reports: SegmentReport[] = [];
  vectorsRead = 0;
  private readonly index: VectorIndex;
  private readonly query: Float32Array;
  private readonly request: Omit<PlanRequest, "topK">;

  constructor(index: VectorIndex, query: Float32Array, request: Omit<PlanRequest, "topK">) {
    this.index = index;
    this.query = query;
    this.request = request;
  }

  /** Nearest first; equal distances in the order of their keys. */
  nearest({ view, segments, recent }: Selection, topK: number, maxDistance = Infinity): Promise<Candidate[]> {
    const { index } = this;
    const request = { topK, ...this.request };
    return this.withScorer(topK, async (scorer) => {
      scorer.bound = maxDistance;
      searchMemtable(recent, this.query.length, scorer);
      const searches: SegmentSearch[] = [];
      for (const { segment, rows } of segments)
        if (rows.count > 0) searches.push(new SegmentSearch(segment, rows, request, scorer));
      await runAll(searches, scorer);

      const wantedGraphs: string[] = [];
      for (const { damage, report } of searches) {
        if (damage) index.noteDamage(damage);
        if (report.wantsGraph) wantedGraphs.push(report.segment);
        this.reports.push(report);
      }
      index.warmer.afterQuery(view.root, segments, wantedGraphs);
      return scorer.best.map(({ source, row, distance }) => ({
        location: source instanceof MemtableRow ? source : { key: source.keys.keyOf(row), segment: source, row },
        distance,
      }));
    });
  }

  /** Gives a distance to each candidate that lacks one. */
  async measure(candidates: readonly Candidate[]): Promise<void> {
    const lacking = new Map<string, Candidate>();
    const rowsBySegment = new Map<Segment, number[]>();
    for (const candidate of candidates)
      if (candidate.distance === undefined) lacking.set(candidate.location.key, candidate);
    await this.withScorer(lacking.size, async (scorer) => {
      const visit = (location: Location): void => {
        if (location instanceof MemtableRow) return scoreMemtableRow(location, scorer);
        if (!rowsBySegment.has(location.segment)) rowsBySegment.set(location.segment, []);
        rowsBySegment.get(location.segment)!.push(location.row);
      };
      for (const { location } of lacking.values()) visit(location);
      await settleAll(Array.from(rowsBySegment, ([segment, rows]) => scoreAll(segment, rows, scorer)));
      for (const scored of scorer.best) lacking.get(Scorer.keyOf(scored))!.distance = scored.distance;
    });
  }

  private async withScorer<T>(topK: number, work: (scorer: Scorer) => Promise<T>): Promise<T> {
    const scorer = new Scorer(this.query, this.index.root.definition.metric, topK);
    try {
      return await work(scorer);
    } finally {
      this.vectorsRead += scorer.vectorsRead;
      scorer.release();
    }
  }
}

function runAll(searches: readonly SegmentSearch[], scorer: Scorer): Promise<void> {
  const exact: Promise<void>[] = [];
  const walks: Promise<void>[] = [];
  for (const each of searches) {
    const pending = each.run();
    if (pending) (each.report.plan === "exact" ? exact : walks).push(pending);
  }
  const rerankAll = (): Promise<void> =>
    rerank(
      searches.flatMap((each) => each.shortlist ?? []),
      scorer,
    );
  // Exact reads overlap the rerank's, so that a cold query pays one round trip for both.
  const reranked = walks.length === 0 ? rerankAll() : settleAll(walks).then(rerankAll);
  return exact.length === 0 ? reranked : settleAll([reranked, ...exact]);
}
