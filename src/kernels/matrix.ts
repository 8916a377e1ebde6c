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
