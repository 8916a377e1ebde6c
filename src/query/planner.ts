import { poolSizeFor } from "../pq/tuning.js";
import type { Segment } from "../vectors/segment/segment.js";

/** How one segment is searched: every passing row in full, the codes of the nearest clusters, or the graph. */
export type PlanKind = "exact" | "scan" | "graph";

export interface PlanRequest {
  readonly topK: number;
  /** Scales the work that each segment found it needs. 1 aims at a recall of about 0.98. */
  readonly effort: number;
  /** Overrides the choice. A segment with no graph, or one that missed the default recall, is scanned instead. */
  readonly plan?: PlanKind;
}

// Costs in nanoseconds, from the benchmark's machine. Only their ratios matter.
const NS_PER_CODE_BYTE = 0.18;
const NS_PER_ROW = 3;
const NS_PER_NODE_READ = 2000;
/** The new neighbours of a typical node. Their codes are scattered, so each costs half as much again as a scanned one. */
const ROWS_PER_HOP = 12;
const SCATTER_COST = 1.5;
/** Up to this many rows past topK, reading all their vectors costs no more than preparing a scan and reranking. */
const EXACT_SPARE_ROWS = 32;

export interface PlanChoice {
  readonly plan: PlanKind;
  /** The graph would be cheaper, were it on this machine. */
  readonly wantsGraph: boolean;
  /** How many rows the plan is expected to score. */
  readonly estimatedRows: number;
}

export function choosePlan(segment: Segment, passingRows: number, { topK, effort, plan }: PlanRequest): PlanChoice {
  const exact: PlanChoice = { plan: "exact", wantsGraph: false, estimatedRows: passingRows };
  if (plan ? plan === "exact" : passingRows <= topK + EXACT_SPARE_ROWS) return exact;

  const { graph, tuning } = segment;
  const share = passingRows / segment.rowCount;
  // The rows within reach of the pool grow with about the square root of its size, or of the filter's strictness.
  const growth = poolSizeFor(tuning.poolSize, topK, effort) / tuning.poolSize;
  const scanRows = Math.min(passingRows, tuning.typicalRows * Math.sqrt(growth * share * effort));
  const scan: PlanChoice = { plan: "scan", wantsGraph: false, estimatedRows: scanRows };
  if (plan === "scan" || !graph?.tuning.reachesRecall) return scan;

  const hops = expectedHops(segment, passingRows, topK, effort);
  const walk: PlanChoice = {
    plan: "graph",
    wantsGraph: false,
    estimatedRows: Math.min(segment.rowCount, hops * ROWS_PER_HOP),
  };
  if (plan) return walk;
  const rowNs = NS_PER_ROW + segment.codes.recordBytes * NS_PER_CODE_BYTE;
  if (scanRows * rowNs <= hops * (NS_PER_NODE_READ + ROWS_PER_HOP * SCATTER_COST * rowNs)) return scan;
  // Over the store each hop is a round trip.
  return graph.reader.isLocal(0, graph.size) ? walk : { ...scan, wantsGraph: true };
}

/** A walk passes through the rows that fail the filter, so it is longer by the inverse of the share that pass. */
export function expectedHops(segment: Segment, passingRows: number, topK: number, effort: number): number {
  const { poolSize, typicalHops } = segment.graph!.tuning;
  return ((typicalHops * poolSizeFor(poolSize, topK, effort)) / poolSize) * (segment.rowCount / passingRows);
}
