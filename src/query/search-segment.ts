import { hasCode } from "../base/errors.js";
import type { MaybePromise } from "../base/maybe-promise.js";
import { BeamSearch } from "../diskann/beam-search.js";
import type { Address } from "../kernels/exports.js";
import { CodeSearch, type EstimateLimit } from "../pq/code-search.js";
import { isRemote, poolSizeFor } from "../pq/tuning.js";
import { listRows } from "../vectors/bitmap.js";
import type { RowSet } from "../vectors/segment/live-rows.js";
import type { Segment } from "../vectors/segment/segment.js";
import { choosePlan, expectedHops, type PlanKind, type PlanRequest } from "./planner.js";
import { scoreAll, type Shortlist } from "./rerank.js";
import type { Scorer } from "./scorer.js";

/** What a query did in one segment. */
export interface SegmentReport {
  readonly segment: string;
  readonly passingRows: number;
  /** The plan that gave the result: a walk that fails gives way to a scan. */
  plan: PlanKind;
  readonly wantsGraph: boolean;
  readonly estimatedRows: number;
  /** The rows that were estimated from their codes, each of `recordBytes`. */
  scannedRows: number;
  readonly recordBytes: number;
  hops: number;
}

/** A walk is given up once it is this many times longer than expected, as when the filter points away from the query. */
const HOP_ALLOWANCE = 4;
/** A crowded pool is filled again, this many times larger, before any vector is read. */
const POOL_GROWTH = 4;
const MAX_ROUNDS = 3;
/** Margins are tuned on near neighbours, which stand apart. Among many that are almost equally far, they must be wider. */
const CAUTION = 1.7;
/** A scan that expects to meet this share of the passing rows takes them all, and spares itself the order of clusters. */
const SCAN_ALL_SHARE = 0.75;

/** One query's work on one segment. */
export class SegmentSearch {
  readonly report: SegmentReport;
  /** Set by the scan and the walk. The exact plan scores its rows directly. */
  shortlist: Shortlist | undefined;
  /** Why the graph could not be used, if it is damaged. */
  damage: unknown;
  /** Past it, no row of another segment would be among this one's candidates. */
  limit: EstimateLimit | undefined;
  readonly segment: Segment;
  private readonly request: PlanRequest;
  private readonly scorer: Scorer;
  private readonly exactRows: number[] = [];
  private readonly passing: Address = 0;

  /** `rows` are those that are live and pass; there is at least one. */
  constructor(segment: Segment, { bitmap, count: passingRows }: RowSet, request: PlanRequest, scorer: Scorer) {
    const { id, rowCount, codes } = segment;
    const { plan, wantsGraph, estimatedRows } = choosePlan(segment, passingRows, request);
    const { recordBytes } = codes;
    this.segment = segment;
    this.request = request;
    this.scorer = scorer;
    this.report = { segment: id, passingRows, plan, wantsGraph, estimatedRows, recordBytes, scannedRows: 0, hops: 0 };
    if (plan === "exact") this.exactRows = listRows(bitmap);
    else if (passingRows < rowCount) this.passing = scorer.workspaceIn(segment.codes.arena).scratch.copyOf(bitmap);
  }

  /** `limit` comes from the segments that were scanned before. */
  run(limit: EstimateLimit | undefined): MaybePromise<void> {
    if (this.report.plan === "exact") return scoreAll(this.segment, this.exactRows, this.scorer);
    return this.report.plan === "graph" ? this.walk() : this.scan(limit);
  }

  private scan(limit?: EstimateLimit): void {
    const { segment, report } = this;
    const { minRows, anchor, reach } = segment.tuning;
    const { effort } = this.request;
    const scansAll = report.plan === "scan" && report.estimatedRows >= report.passingRows * SCAN_ALL_SHARE;
    report.plan = "scan";
    for (let round = 0; ; round++) {
      const { search, poolSize } = this.begin(segment.tuning.poolSize, round, limit);
      report.scannedRows += scansAll
        ? search.scanAll()
        : search.scan(Math.min(minRows * effort, segment.rowCount), reach * Math.sqrt(effort), anchor);
      if (!this.finish(search, poolSize, round)) continue;
      // Far from a segment's rows, its estimates may be much too low.
      if (this.leftRowsOut(search, poolSize) && !isRemote(search, segment.tuning))
        this.limit = limitOf(search, this.request.topK);
      return;
    }
  }

  private async walk(): Promise<void> {
    const { segment, request, report } = this;
    const graph = segment.graph!;
    const allowance = HOP_ALLOWANCE * expectedHops(segment, report.passingRows, request.topK, request.effort);
    for (let round = 0; ; round++) {
      const { search, poolSize } = this.begin(graph.tuning.poolSize, round);
      const walk = new BeamSearch(
        this.scorer.workspaceIn(segment.codes.arena).scratch,
        search,
        allowance * POOL_GROWTH ** round,
      );
      try {
        await graph.drive(walk);
      } catch (error) {
        if (!hasCode(error, "corrupt")) throw error;
        this.damage = error;
      }
      report.hops += walk.hops;
      report.scannedRows += walk.estimatedRows;
      const isEnough = this.finish(search, poolSize, round);
      // A scan is sure to find every passing row if it must; a walk is not.
      if (this.damage || walk.exhausted || search.candidateCount < poolSize) return this.scan();
      // In a void between the rows, the neighbours lie in all directions, and a walk finds only those on one side.
      if (isRemote(search, segment.tuning)) return this.scan();
      if (isEnough) return;
    }
  }

  private begin(tunedPoolSize: number, round: number, limit?: EstimateLimit): { search: CodeSearch; poolSize: number } {
    const { codes, tuning, meanError } = this.segment;
    const { scratch, query } = this.scorer.workspaceIn(codes.arena);
    const wanted = poolSizeFor(tunedPoolSize, this.request.topK, this.request.effort * POOL_GROWTH ** round);
    const poolSize = Math.min(this.report.passingRows, wanted);
    const error = tuning.errorScale * Math.sqrt(this.request.effort) * meanError;
    return { search: new CodeSearch(scratch, codes, query, this.passing, poolSize, limit, error), poolSize };
  }

  /** False if the search should be made again with a larger pool. */
  private finish(search: CodeSearch, poolSize: number, round: number): boolean {
    const { effort, topK } = this.request;
    const widening = Math.sqrt(effort);
    search.finish(this.segment.tuning.errorScale * widening, widening);
    if (round > 0 || isRemote(search, this.segment.tuning)) search.caution = CAUTION;
    this.shortlist = { segment: this.segment, search, next: 0 };
    return round === MAX_ROUNDS - 1 || !this.leftRowsOut(search, poolSize) || !search.isCrowded(topK);
  }

  private leftRowsOut(search: CodeSearch, poolSize: number): boolean {
    return search.candidateCount === poolSize && poolSize < this.report.passingRows;
  }
}

/** The pool's end, or two margins past the k-th estimate: one for its own error, and one for that of another row. */
function limitOf(search: CodeSearch, topK: number): EstimateLimit {
  const margin = search.margin(topK - 1);
  const poolEnd = search.estimate(search.candidateCount - 1);
  return { distance: Math.max(poolEnd, search.estimate(topK - 1) + 2 * margin), margin };
}
