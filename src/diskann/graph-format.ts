// A graph is one node a row, in row order, so that the 32 nodes of a 4 KiB page mostly belong to one cluster.
//
//     node    31 x u32   neighbours, nearest first, then NO_NODE
//             u32        hashWords of the neighbours, seeded with the row, XOR the CRC-32 of the graph's key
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

/** Ties sealed nodes to the object that will hold them. */
export function saltNodes(arena: Arena, nodes: Address, rowCount: number, salt: number): void {
  for (let row = 0; row < rowCount; row++) arena.i32[(nodes + row * NODE_BYTES) / 4 + MAX_DEGREE]! ^= salt;
}

export function isSoundNode(arena: Arena, node: Address, row: number, salt = 0): boolean {
  return (arena.i32[node / 4 + MAX_DEGREE]! ^ salt) === arena.kernels.hashWords(node, MAX_DEGREE, row);
}
