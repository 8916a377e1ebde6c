import { ROWS_PER_HOP, scanNs, walkNs } from "../diskann/worth.js";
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
/** Reading a full vector is a call to the system, and then a copy, a checksum and a distance. */
const NS_PER_VECTOR_READ = 1000;
const NS_PER_DIMENSION = 0.7;
/** Before its first row, a scan multiplies the query by every centroid, and by the codewords, which cost as 150 do. */
const NS_PER_SETUP = 3000;
const NS_PER_PRODUCT_TERM = 0.02;
const CODEBOOK_AS_CENTROIDS = 150;
/** Among a few dozen rows, hardly more than the hits are reranked. */
const RERANKS_PER_HIT = 1.15;
/** Exact scoring can miss nothing, so it may cost this many times what a scan would. */
const EXACT_PREMIUM = 1.5;

export interface PlanChoice {
  readonly plan: PlanKind;
  /** The graph would be cheaper, were it on this machine. */
  readonly wantsGraph: boolean;
  /** How many rows the plan is expected to score. */
  readonly estimatedRows: number;
}

export function choosePlan(segment: Segment, passingRows: number, { topK, effort, plan }: PlanRequest): PlanChoice {
  const exact: PlanChoice = { plan: "exact", wantsGraph: false, estimatedRows: passingRows };
  if (plan ? plan === "exact" : passingRows <= mostExactRows(segment, topK)) return exact;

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
  const { recordBytes } = segment.codes;
  if (scanNs(scanRows, recordBytes) <= walkNs(hops, recordBytes)) return scan;
  // Over the store each hop is a round trip.
  return graph.reader.isLocal(0, graph.size) ? walk : { ...scan, wantsGraph: true };
}

/** How many vectors can be read in the time that it takes to prepare a scan and to rerank its best. */
function mostExactRows({ codes: { width, clusterCount } }: Segment, topK: number): number {
  const setupNs = NS_PER_SETUP + (clusterCount + CODEBOOK_AS_CENTROIDS) * width * NS_PER_PRODUCT_TERM;
  return EXACT_PREMIUM * (setupNs / (NS_PER_VECTOR_READ + width * NS_PER_DIMENSION) + topK * RERANKS_PER_HIT);
}

/** A walk passes through the rows that fail the filter, so it is longer by the inverse of the share that pass. */
export function expectedHops(segment: Segment, passingRows: number, topK: number, effort: number): number {
  const { poolSize, typicalHops } = segment.graph!.tuning;
  return ((typicalHops * poolSizeFor(poolSize, topK, effort)) / poolSize) * (segment.rowCount / passingRows);
}
