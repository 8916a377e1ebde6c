// A graph is one node a row, in row order, so that the 32 nodes of a 4 KiB page mostly belong to one cluster.
//
//     node    31 x u32   neighbours, nearest first, then NO_NODE
//             u32        hashWords of the neighbours, seeded with the row
//
// The same numbers stand in assembly/walk.ts.
import type { Arena } from "../kernels/arena.js";
import type { Address } from "../kernels/exports.js";

export const GRAPH_FORMAT_VERSION = 1;
export const NODE_BYTES = 128;
export const MAX_DEGREE = 31;
export const NO_NODE = 0xffffffff;

export function sealNode(arena: Arena, node: Address, row: number): void {
  arena.i32[node / 4 + MAX_DEGREE] = arena.kernels.hashWords(node, MAX_DEGREE, row);
}

export function isSoundNode(arena: Arena, node: Address, row: number): boolean {
  return arena.i32[node / 4 + MAX_DEGREE] === arena.kernels.hashWords(node, MAX_DEGREE, row);
}
