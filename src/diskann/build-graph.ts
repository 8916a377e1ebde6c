import { asBuffer, roundUp } from "../base/bytes.js";
import { type Random, sampleBelow } from "../base/random.js";
import type { Address } from "../kernels/exports.js";
import { type Matrix, rowAddress } from "../kernels/matrix.js";
import { type Scratch, withScratch } from "../kernels/scratch.js";
import { type Codes, projectRow } from "../pq/codes.js";
import { MAX_DEGREE, NO_NODE, NODE_BYTES, sealNode } from "./graph-format.js";

const BUILD_LIST_SIZE = 64;
const ALPHA = 1.2;
/**
 * This share of the rows goes in first, in random order, and gives the graph its long edges. The rest follow cluster
 * by cluster, so that each insertion finds the last one's rows in the processor's cache.
 */
const SKELETON_SHARE = 0.15;
/** What a build holds for each row beside its bytes and its node: assembly/vamana.ts's lists, and the search for copies. */
const WORKING_BYTES_PER_ROW = 420;

/** The memory that building a graph takes, without the codes. */
export function graphBuildBytes(rowCount: number, dimension: number): number {
  return rowCount * (roundUp(dimension, 16) + NODE_BYTES + WORKING_BYTES_PER_ROW);
}

/** Builds the graph of the rows that `roundRows` wrote, in the stored format, and returns its address in `home`. */
export function buildGraph(codes: Codes, rows: Address, random: Random, home: Scratch): Address {
  const { arena, rowCount, width } = codes;
  const nodes = home.take(rowCount * NODE_BYTES);
  withScratch(arena, (scratch) => {
    const { originals, nextCopy } = findCopies(codes, rows);

    const graph = scratch.take(arena.kernels.graphBytes(rowCount, BUILD_LIST_SIZE));
    const order = sampleBelow(random, originals.length, originals.length).map((i) => originals[i]!);
    order.subarray(Math.ceil(order.length * SKELETON_SHARE)).sort();
    arena.kernels.beginGraph(graph, rows, rowCount, width, BUILD_LIST_SIZE, ALPHA);
    arena.kernels.insertNodes(graph, scratch.copyOf(order) + 4, order.length - 1, order[0]!);

    for (const original of originals) {
      // Pruning would keep one of a vector's copies and strand the others. So they stay out of the build, and then
      // form a ring in which each has the original's neighbours.
      let row = original;
      do {
        const node = nodes + row * NODE_BYTES;
        const degree = arena.kernels.finishNode(graph, original, node);
        if (nextCopy[row] !== row) arena.u32[node / 4 + Math.min(degree, MAX_DEGREE - 1)] = nextCopy[row]!;
        row = nextCopy[row]!;
      } while (row !== original);
    }
  });
  adoptOrphans(arena.words(nodes, (rowCount * NODE_BYTES) / 4), rowCount);
  for (let row = 0; row < rowCount; row++) sealNode(arena, nodes + row * NODE_BYTES, row);
  return nodes;
}

/** The factor for `roundRows` by which all but the wildest few of some rows fit. */
export function byteScaleOf(codes: Codes, sample: Matrix): number {
  const { arena, width } = codes;
  const peaks = withScratch(arena, (scratch) => {
    const projected = scratch.take(width * 4);
    return Float64Array.from({ length: sample.rowCount }, (_, row) => {
      projectRow(codes, rowAddress(sample, row), projected);
      return arena.floats(projected, width).reduce((peak, value) => Math.max(peak, Math.abs(value)), 1e-20);
    });
  });
  return 127 / peaks.sort()[Math.floor(peaks.length * 0.99)]!;
}

/** Writes some vectors, projected and as bytes, to their `rows` of `out`, which has `width` bytes for each row. */
export function roundRows(codes: Codes, vectors: Matrix, rows: Uint32Array, scale: number, out: Address): void {
  const { arena, width } = codes;
  withScratch(arena, (scratch) => {
    const projected = scratch.take(width * 4);
    rows.forEach((row, i) => {
      projectRow(codes, rowAddress(vectors, i), projected);
      arena.kernels.roundToBytes(projected, width, scale, out + row * width);
    });
  });
}

/** `nextCopy` links equal rows in a ring; `originals` holds one row of each ring. */
function findCopies({ arena, rowCount, width }: Codes, rows: Address): { originals: number[]; nextCopy: Uint32Array } {
  const bytesOf = (row: number): Uint8Array => arena.bytes(rows + row * width, width);
  const firstByHash = new Map<number, number>();
  const originals: number[] = [];
  const nextCopy = Uint32Array.from({ length: rowCount }, (_, row) => row);
  for (let row = 0; row < rowCount; row++) {
    const hash = arena.kernels.hashWords(rows + row * width, width / 4, 0);
    const first = firstByHash.get(hash);
    if (first !== undefined && asBuffer(bytesOf(first)).equals(bytesOf(row))) {
      nextCopy[row] = nextCopy[first]!;
      nextCopy[first] = row;
    } else {
      firstByHash.set(hash, row);
      originals.push(row);
    }
  }
  return { originals, nextCopy };
}

/** Gives each row that no edge leads to an edge from its nearest neighbour that has room for one. */
function adoptOrphans(nodes: Uint32Array, rowCount: number): void {
  const neighboursOf = (row: number): Uint32Array =>
    nodes.subarray((row * NODE_BYTES) / 4, (row * NODE_BYTES) / 4 + MAX_DEGREE);
  const inDegrees = new Uint32Array(rowCount);
  for (let row = 0; row < rowCount; row++) {
    for (const neighbour of neighboursOf(row)) if (neighbour !== NO_NODE) inDegrees[neighbour]!++;
  }
  for (let orphan = 0; orphan < rowCount; orphan++) {
    if (inDegrees[orphan]! > 0) continue;
    for (const host of neighboursOf(orphan)) {
      if (host === NO_NODE) break;
      const edges = neighboursOf(host);
      const free = edges.indexOf(NO_NODE);
      // The last place may hold a ring's link.
      const slot = free >= 0 ? free : edges.subarray(0, -1).findLastIndex((row) => inDegrees[row]! > 2);
      if (slot < 0) continue;
      if (free < 0) inDegrees[edges[slot]!]!--;
      edges[slot] = orphan;
      break;
    }
  }
}
