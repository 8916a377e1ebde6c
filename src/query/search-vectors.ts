import { allEnded } from "../base/all-ended.js";
import type { Deadline } from "../base/deadline.js";
import { after, type MaybePromise } from "../base/maybe-promise.js";
import type { EstimateLimit } from "../pq/code-search.js";
import { MemtableRow } from "../vectors/memtable-page.js";
import type { Location } from "../vectors/read-rows.js";
import type { Segment } from "../vectors/segment/segment.js";
import type { IndexHandle } from "../vectors/vector-index.js";
import type { Candidate } from "./candidate.js";
import type { PlanRequest } from "./planner.js";
import { rerank, scoreAll, type Shortlist } from "./rerank.js";
import { Scorer } from "./scorer.js";
import { scoreMemtableRow, searchMemtable } from "./search-memtable.js";
import { type SegmentReport, SegmentSearch } from "./search-segment.js";
import type { Selection } from "./selection.js";

/** One query vector's searches of one view, and the count of their work. */
export class VectorSearch {
  readonly reports: SegmentReport[] = [];
  vectorsRead = 0;
  private readonly index: IndexHandle;
  private readonly query: Float32Array;
  private readonly request: Omit<PlanRequest, "topK">;
  private readonly deadline: Deadline | undefined;

  constructor(index: IndexHandle, query: Float32Array, request: Omit<PlanRequest, "topK">, deadline?: Deadline) {
    this.deadline = deadline;
    this.index = index;
    this.query = query;
    this.request = request;
  }

  /** Nearest first; equal distances in the order of their keys. */
  nearest({ view, segments, recent }: Selection, topK: number, maxDistance = Infinity): MaybePromise<Candidate[]> {
    const { index } = this;
    const request = { topK, effort: this.request.effort, plan: this.request.plan };
    return this.withScorer(topK, (scorer) => {
      scorer.bound = maxDistance;
      const searches: SegmentSearch[] = [];
      for (const { segment, rows } of segments)
        if (rows.count > 0) searches.push(new SegmentSearch(segment, rows, request, scorer));
      return after(runAll(searches, scorer), () => {
        // Last, when the bound spares most of its rows.
        searchMemtable(recent, this.query.length, scorer);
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
      await allEnded(Array.from(rowsBySegment, async ([segment, rows]) => scoreAll(segment, rows, scorer)));
      for (const scored of scorer.best) lacking.get(Scorer.keyOf(scored))!.distance = scored.distance;
    });
  }

  private withScorer<T>(topK: number, work: (scorer: Scorer) => MaybePromise<T>): MaybePromise<T> {
    const scorer = new Scorer(this.query, this.index.root.definition.metric, topK, this.deadline);
    const release = (): void => {
      this.vectorsRead += scorer.vectorsRead;
      scorer.release();
    };
    let result: MaybePromise<T> | undefined;
    try {
      result = work(scorer);
      return result instanceof Promise ? result.finally(release) : result;
    } finally {
      if (!(result instanceof Promise)) release();
    }
  }
}

function runAll(searches: readonly SegmentSearch[], scorer: Scorer): MaybePromise<void> {
  const exact: Promise<void>[] = [];
  const walks: Promise<void>[] = [];
  // The largest goes first, since it is likely to set the tightest limit for the others.
  const ordered =
    searches.length > 1 ? searches.toSorted((a, b) => b.report.passingRows - a.report.passingRows) : searches;
  const rerankAll = (): MaybePromise<void> => {
    const lists: Shortlist[] = [];
    for (const { shortlist } of searches) if (shortlist) lists.push(shortlist);
    return rerank(lists, scorer);
  };
  let reranked: MaybePromise<void>;
  try {
    let limit: EstimateLimit | undefined;
    for (const each of ordered) {
      const pending = each.run(limit);
      if (pending) (each.report.plan === "exact" ? exact : walks).push(pending);
      if (each.limit && each.limit.distance < (limit?.distance ?? Infinity)) limit = each.limit;
    }
    // Exact reads overlap the rerank's, so that a cold query pays one round trip for both.
    reranked = walks.length === 0 ? rerankAll() : allEnded(walks).then(rerankAll);
  } catch (error) {
    // Reads that are under way use the scorer's memory, which the caller frees.
    return Promise.allSettled([...exact, ...walks]).then(() => Promise.reject(error));
  }
  return exact.length === 0 ? reranked : allEnded([reranked, ...exact]).then(() => undefined);
}
