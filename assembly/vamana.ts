// Builds a Vamana graph (Subramanya et al., "DiskANN", 2019) on 8-bit copies of the rows.
// An edge is a u64: the squared distance in the high half, a flag in bit 31, and the row.
import { push, sortHeap } from "./heap";
import { MAX_DEGREE, NO_NODE } from "./walk";

// A list may outgrow the degree by this much, so that it is pruned once in several insertions.
const LIST_CAPACITY = MAX_DEGREE + 9;
const MAX_CANDIDATES = 512;
const EXPANDED: u64 = 1 << 31;
// Edges that survived one pruning together cannot occlude each other, and need no second comparison.
const SURVIVOR: u64 = 1 << 31;
const ROW_MASK: u64 = (1 << 31) - 1;

@unmanaged
class Graph {
  rows: usize;
  width: usize;
  alpha: f32;
  listSize: i32;
  norms: usize;
  degrees: usize;
  /** For each row, one more than the last row whose search saw it. */
  stamps: usize;
  edges: usize;
  beam: usize;
  candidates: usize;
}

const HEADER_BYTES: usize = 64;

export function graphBytes(rowCount: i32, listSize: i32): usize {
  return HEADER_BYTES + (<usize>listSize + 1 + MAX_CANDIDATES) * 8 + <usize>rowCount * (LIST_CAPACITY * 8 + 12);
}

function dotBytes(a: usize, b: usize, width: usize): i32 {
  let low = i32x4.splat(0);
  let high = low;
  for (let at: usize = 0; at < width; at += 16) {
    low = i32x4.add(low, i32x4.dot_i16x8_s(v128.load8x8_s(a + at), v128.load8x8_s(b + at)));
    high = i32x4.add(high, i32x4.dot_i16x8_s(v128.load8x8_s(a + at, 8), v128.load8x8_s(b + at, 8)));
  }
  low = i32x4.add(low, high);
  low = i32x4.add(low, v128.shuffle<i32>(low, low, 2, 3, 0, 1));
  return i32x4.extract_lane(low, 0) + i32x4.extract_lane(low, 1);
}

function between(graph: Graph, a: usize, b: usize): u32 {
  const product = dotBytes(graph.rows + a * graph.width, graph.rows + b * graph.width, graph.width);
  return load<i32>(graph.norms + a * 4) + load<i32>(graph.norms + b * 4) - 2 * product;
}

function rowOf(edge: u64): usize {
  return <usize>(edge & ROW_MASK);
}

function edgesOf(graph: Graph, row: usize): usize {
  return graph.edges + row * LIST_CAPACITY * 8;
}

/** `alpha` applies to squared distances. */
export function beginGraph(graph: Graph, rows: usize, rowCount: i32, width: i32, listSize: i32, alpha: f32): void {
  const count = <usize>rowCount;
  graph.rows = rows;
  graph.width = width;
  graph.alpha = alpha;
  graph.listSize = listSize;
  graph.beam = changetype<usize>(graph) + HEADER_BYTES;
  graph.candidates = graph.beam + (<usize>listSize + 1) * 8;
  graph.edges = graph.candidates + MAX_CANDIDATES * 8;
  graph.norms = graph.edges + count * LIST_CAPACITY * 8;
  graph.degrees = graph.norms + count * 4;
  graph.stamps = graph.degrees + count * 4;
  memory.fill(graph.degrees, 0, count * 8);
  for (let row: usize = 0; row < count; row++) {
    store<i32>(graph.norms + row * 4, dotBytes(rows + row * width, rows + row * width, width));
  }
}

/** Greedy search for `target`. Leaves the nodes that it expanded in the heap of candidates, and returns their number. */
function searchFor(graph: Graph, target: usize, start: usize): i32 {
  const beam = graph.beam;
  const limit = <usize>graph.listSize;
  const stamp = <u32>target + 1;
  let size: usize = 1;
  let found = 0;
  store<u64>(beam, ((<u64>between(graph, target, start)) << 32) | start);
  store<u32>(graph.stamps + start * 4, stamp);
  for (let cursor: usize = 0; cursor < size && found < MAX_CANDIDATES;) {
    const current = load<u64>(beam + cursor * 8);
    store<u64>(beam + cursor++ * 8, current | EXPANDED);
    if (current & EXPANDED) continue;
    push(graph.candidates, found++, current);
    const edges = edgesOf(graph, rowOf(current));
    const degree = <usize>load<u32>(graph.degrees + rowOf(current) * 4);
    for (let i: usize = 0; i < degree; i++) {
      const row = rowOf(load<u64>(edges + i * 8));
      if (load<u32>(graph.stamps + row * 4) == stamp) continue;
      store<u32>(graph.stamps + row * 4, stamp);
      const edge = ((<u64>between(graph, target, row)) << 32) | row;
      let at = size;
      for (; at > 0 && load<u64>(beam + at * 8 - 8) > edge; at--)
        store<u64>(beam + at * 8, load<u64>(beam + at * 8 - 8));
      store<u64>(beam + at * 8, edge);
      size = min(size + 1, limit);
      cursor = min(cursor, at);
    }
  }
  return found;
}

/** Keeps a candidate unless a kept neighbour is nearer to it, by the factor alpha, than `row` is. */
function prune(graph: Graph, row: usize, candidateCount: i32): void {
  sortHeap(graph.candidates, candidateCount);
  const edges = edgesOf(graph, row);
  let kept: usize = 0;
  for (let i: usize = 0; i < <usize>candidateCount && kept < <usize>MAX_DEGREE; i++) {
    const candidate = load<u64>(graph.candidates + i * 8);
    const limit = <f32>(<u32>(candidate >> 32)) / graph.alpha;
    let at: usize = 0;
    for (; at < kept; at++) {
      const neighbour = load<u64>(edges + at * 8);
      if (neighbour & candidate & SURVIVOR) continue;
      if (<f32>between(graph, rowOf(neighbour), rowOf(candidate)) <= limit) break;
    }
    if (at == kept) store<u64>(edges + kept++ * 8, candidate);
  }
  for (let at: usize = 0; at < kept; at++) store<u64>(edges + at * 8, load<u64>(edges + at * 8) | SURVIVOR);
  store<u32>(graph.degrees + row * 4, <u32>kept);
}

function pruneList(graph: Graph, row: usize): void {
  const degree = load<i32>(graph.degrees + row * 4);
  for (let i = 0; i < degree; i++) push(graph.candidates, i, load<u64>(edgesOf(graph, row) + <usize>i * 8));
  prune(graph, row, degree);
}

/** Inserts the rows listed at `order` (u32), searching from `start`, which is in the graph without being inserted. */
export function insertNodes(graph: Graph, order: usize, count: i32, start: u32): void {
  for (let i: usize = 0; i < <usize>count; i++) {
    const row = <usize>load<u32>(order + i * 4);
    prune(graph, row, searchFor(graph, row, start));
    const degree = <usize>load<u32>(graph.degrees + row * 4);
    for (let at: usize = 0; at < degree; at++) {
      const edge = load<u64>(edgesOf(graph, row) + at * 8);
      const neighbour = rowOf(edge);
      const size = load<u32>(graph.degrees + neighbour * 4);
      store<u64>(edgesOf(graph, neighbour) + <usize>size * 8, ((edge >> 32) << 32) | row);
      store<u32>(graph.degrees + neighbour * 4, size + 1);
      if (size + 1 == LIST_CAPACITY) pruneList(graph, neighbour);
    }
  }
}

/** Writes a row's final neighbours to `out`, padded with NO_NODE to the degree. Returns their number. */
export function finishNode(graph: Graph, row: u32, out: usize): i32 {
  if (load<i32>(graph.degrees + <usize>row * 4) > MAX_DEGREE) pruneList(graph, row);
  const degree = load<i32>(graph.degrees + <usize>row * 4);
  for (let i = 0; i < MAX_DEGREE; i++) {
    store<u32>(out + <usize>i * 4, i < degree ? <u32>rowOf(load<u64>(edgesOf(graph, row) + <usize>i * 8)) : NO_NODE);
  }
  return degree;
}
