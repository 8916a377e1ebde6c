import { asBuffer } from "../base/bytes.js";
import type { Address } from "../kernels/exports.js";
import { withScratch } from "../kernels/scratch.js";
import { CodeSearch } from "../pq/code-search.js";
import type { Codes } from "../pq/codes.js";
import type { SampleQuery } from "../pq/sample-queries.js";
import { BeamSearch } from "./beam-search.js";
import { NO_NODE, NODE_BYTES } from "./graph-format.js";

/** How hard a walk must work on one segment's graph. Measured when the graph is built. */
export interface WalkTuning {
  readonly poolSize: number;
  /** The nodes that a typical walk reads, for the planner. */
  readonly typicalHops: number;
  /** False if even the largest pool tried missed the default recall. */
  readonly reachesRecall: boolean;
}

const KEPT_BY_WALK = 0.988;
const MIN_POOL_SIZE = 40;
const MAX_POOL_SIZE = 1500;
const POOL_GROWTH = 1.2;

export function tuneWalk(codes: Codes, nodes: Address, queries: readonly SampleQuery[]): WalkTuning {
  const wanted = queries.reduce((sum, query) => sum + query.neighbours.length, 0);
  for (let poolSize = MIN_POOL_SIZE; ; poolSize = Math.ceil(poolSize * POOL_GROWTH)) {
    const walks = queries.map((query) => runWalk(codes, nodes, query, poolSize));
    const reachesRecall = walks.reduce((sum, walk) => sum + walk.found, 0) >= wanted * KEPT_BY_WALK;
    if (!reachesRecall && poolSize < MAX_POOL_SIZE) continue;
    const typicalHops = Math.ceil(walks.reduce((sum, walk) => sum + walk.hops, 0) / walks.length);
    return { poolSize, typicalHops, reachesRecall };
  }
}

function runWalk(codes: Codes, nodes: Address, query: SampleQuery, poolSize: number): { found: number; hops: number } {
  const { arena } = codes;
  return withScratch(arena, (scratch) => {
    const vector = scratch.copyOf(query.vector);
    const search = new CodeSearch(scratch, codes, vector, 0, poolSize);
    const walk = new BeamSearch(scratch, search, codes.rowCount);
    for (; walk.wanted > 0; walk.step()) {
      for (let slot = 0; slot < walk.wanted; slot++) {
        const node = nodes + walk.wantedRow(slot) * NODE_BYTES;
        arena.u8.copyWithin(walk.buffer(slot), node, node + NODE_BYTES);
        // A real query has no node of its own that points straight at its neighbours.
        if (walk.wantedRow(slot) === query.row) arena.u32[walk.buffer(slot) / 4] = NO_NODE;
      }
    }
    search.finish(0, 0);
    // Copies of a vector share a record, and any of them will do.
    const recordOf = (row: number): string =>
      asBuffer(arena.bytes(codes.records + row * codes.recordBytes, codes.recordBytes)).toString("latin1");
    const rows = Array.from({ length: search.candidateCount }, (_, i) => search.row(i));
    const records = new Set(rows.filter((row) => row !== query.row).map(recordOf));
    const found = query.neighbours.filter(({ row }) => records.has(recordOf(row))).length;
    return { found, hops: walk.hops };
  });
}
