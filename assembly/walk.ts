// Beam search over a graph that stays on disk. The walk names the nodes that it wants; the caller reads them into the
// walk's buffer, at once or after waiting, and calls `stepWalk` again. src/diskann/graph-format.ts draws a node.
import { estimateBatch } from "./estimate";
import { entryOf, pop, push, scoreOf } from "./heap";
import { admit, BATCH_ROWS, nextCluster, passes, Search } from "./search";

export const NODE_BYTES: usize = 128;
export const MAX_DEGREE = 31;
export const NO_NODE: u32 = 0xffffffff;

const BEAM_WIDTH = 4;
const ENTRY_CLUSTERS = 16;
const NODES_OFFSET: usize = 16;
const STATE_OFFSET: usize = NODES_OFFSET + <usize>BEAM_WIDTH * NODE_BYTES;
const ENTRIES_OFFSET = STATE_OFFSET + 32;
const HEADER_BYTES = ENTRIES_OFFSET + <usize>ENTRY_CLUSTERS * 8;
// A cluster is neglected if its term is within this share of the pool's worst estimate, and few of its rows were seen.
const NEGLECT_REACH: f32 = 0.3;
const NEGLECT_ROWS = 16;

// A walk's memory: the ids of the wanted nodes, the buffer for those nodes, this state, the entry clusters,
// visited bits, the frontier.
@unmanaged
class Walk {
  visited: usize;
  /** A heap of the rows still to expand, inverted so that the nearest is on top. */
  frontier: usize;
  frontierSize: i32;
  wanted: i32;
  clusterStarts: usize;
  entryCount: i32;
  entriesChecked: i32;
  estimated: i32;
}

function visitedBytes(rowCount: i32): usize {
  return ((<usize>rowCount + 63) >> 6) * 8;
}

/** The frontier has room for every row. Only the pages that it touches take memory. */
export function walkBytes(rowCount: i32): usize {
  return HEADER_BYTES + visitedBytes(rowCount) + <usize>rowCount * 8;
}

function drainBatch(search: Search, walk: Walk): void {
  estimateBatch(search);
  walk.estimated += search.batchSize;
  for (let i: usize = 0; i < <usize>search.batchSize; i++) {
    const estimate = load<f32>(search.estimates + i * 4);
    if (estimate >= search.threshold) continue;
    const row = load<u32>(search.batch + i * 4);
    // A row that fails the filter is no result, but the way to one may lead through it.
    push(walk.frontier, walk.frontierSize++, ~entryOf(estimate, row));
    if (passes(search, row)) admit(search, estimate, row);
  }
  search.batchSize = 0;
}

function visit(search: Search, walk: Walk, row: u32): void {
  const at = walk.visited + (row >> 3);
  const seen = <u32>load<u8>(at);
  store<u8>(at, seen | (1 << (row & 7)));
  // Written either way and kept only if new: a branch here would be mispredicted half the time.
  store<u32>(search.batch + <usize>search.batchSize * 4, row);
  search.batchSize += (~seen >> (row & 7)) & 1;
  if (search.batchSize == BATCH_ROWS) drainBatch(search, walk);
}

function hasPromisingRow(search: Search, walk: Walk): bool {
  return walk.frontierSize > 0 && scoreOf(~load<u64>(walk.frontier)) <= search.threshold;
}

function isNeglected(walk: Walk, start: u32, end: u32): bool {
  let seen = 0;
  for (let at = start >> 3; at < (end + 7) >> 3 && seen < NEGLECT_ROWS; at++)
    seen += popcnt<u32>(load<u8>(walk.visited + at));
  return seen < NEGLECT_ROWS;
}

/**
 * A query between groups of rows has neighbours in several, and a greedy walk settles in one. So before it ends, it
 * estimates the rows of each near cluster that it has hardly seen, which needs no read.
 */
function visitNeglected(search: Search, at: usize, walk: Walk): void {
  while (walk.entriesChecked < walk.entryCount && !hasPromisingRow(search, walk)) {
    const entry = load<u64>(at + ENTRIES_OFFSET + <usize>walk.entriesChecked * 8);
    walk.entriesChecked++;
    if (scoreOf(entry) > search.threshold + NEGLECT_REACH * abs(search.threshold)) return;
    const start = load<u32>(walk.clusterStarts + <usize>entry * 4);
    const end = load<u32>(walk.clusterStarts + <usize>entry * 4, 4);
    if (!isNeglected(walk, start, end)) continue;
    for (let row = start; row < end; row++) visit(search, walk, row);
    if (search.batchSize > 0) drainBatch(search, walk);
  }
}

function chooseNodes(search: Search, at: usize, walk: Walk): i32 {
  if (search.batchSize > 0) drainBatch(search, walk);
  visitNeglected(search, at, walk);
  for (walk.wanted = 0; walk.wanted < BEAM_WIDTH && hasPromisingRow(search, walk); walk.wanted++) {
    store<u32>(at + <usize>walk.wanted * 4, <u32>~pop(walk.frontier, walk.frontierSize--));
  }
  return walk.wanted;
}

/** Starts from the most central row of each of the nearest clusters. Returns how many nodes it wants. */
export function beginWalk(search: Search, at: usize, rowCount: i32, clusterStarts: usize): i32 {
  const walk = changetype<Walk>(at + STATE_OFFSET);
  walk.visited = at + HEADER_BYTES;
  walk.frontier = walk.visited + visitedBytes(rowCount);
  walk.frontierSize = walk.entryCount = walk.entriesChecked = walk.estimated = 0;
  walk.clusterStarts = clusterStarts;
  memory.fill(walk.visited, 0, visitedBytes(rowCount));
  while (walk.entryCount < ENTRY_CLUSTERS && search.clustersLeft > 0) {
    const entry = nextCluster(search);
    const start = clusterStarts + <usize>entry * 4;
    if (load<u32>(start) == load<u32>(start, 4)) continue;
    store<u64>(at + ENTRIES_OFFSET + <usize>walk.entryCount * 8, entry);
    walk.entryCount++;
    visit(search, walk, load<u32>(start));
  }
  return chooseNodes(search, at, walk);
}

export function rowsEstimatedBy(at: usize): i32 {
  return changetype<Walk>(at + STATE_OFFSET).estimated;
}

/** Expands the nodes in the buffer. Returns how many it wants next; 0 ends the walk. */
export function stepWalk(search: Search, at: usize): i32 {
  const walk = changetype<Walk>(at + STATE_OFFSET);
  for (let node: usize = 0; node < <usize>walk.wanted; node++) {
    const neighbours = at + NODES_OFFSET + node * NODE_BYTES;
    for (let i: usize = 0; i < <usize>MAX_DEGREE; i++) {
      const row = load<u32>(neighbours + i * 4);
      if (row == NO_NODE) break;
      inline.always(visit(search, walk, row));
    }
  }
  return chooseNodes(search, at, walk);
}
