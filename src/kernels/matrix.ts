import type { Arena } from "./arena.js";
import type { Address } from "./exports.js";

/** Consecutive float32 vectors in an arena. */
export interface Matrix {
  readonly arena: Arena;
  readonly address: Address;
  readonly rowCount: number;
  readonly dimension: number;
}

export function rowAddress(matrix: Matrix, row: number): Address {
  return matrix.address + row * matrix.dimension * 4;
}

export function rowOf(matrix: Matrix, row: number): Float32Array {
  return matrix.arena.floats(rowAddress(matrix, row), matrix.dimension);
}

/** Reorders in place: the new row `i` is the old row `order[i]`. */
export function permuteRows(matrix: Matrix, order: Uint32Array): void {
  const placed = new Uint8Array(order.length);
  const held = new Float32Array(matrix.dimension);
  for (let start = 0; start < order.length; start++) {
    if (placed[start]) continue;
    held.set(rowOf(matrix, start));
    let at = start;
    for (; order[at] !== start; at = order[at]!) {
      rowOf(matrix, at).set(rowOf(matrix, order[at]!));
      placed[at] = 1;
    }
    rowOf(matrix, at).set(held);
    placed[at] = 1;
  }
}
