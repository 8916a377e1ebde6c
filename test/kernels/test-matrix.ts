import { Arena } from "../../src/kernels/arena.js";
import type { KernelSet } from "../../src/kernels/kernel-set.js";
import { type Matrix, rowOf } from "../../src/kernels/matrix.js";
import { Scratch } from "../../src/kernels/scratch.js";

/** Scratch space in an arena that has been used before, so that nothing can count on finding zeros. */
export function dirtyScratch(set?: KernelSet) {
  const scratch = new Scratch(new Arena(set));
  const bytes = 8 << 20;
  const address = scratch.take(bytes);
  scratch.arena.bytes(address, bytes).fill(0xff);
  scratch.release();
  return scratch;
}

export function matrixOf(scratch: Scratch, rows: readonly Float32Array[]): Matrix {
  const dimension = rows[0].length;
  const address = scratch.take(rows.length * dimension * 4);
  const matrix = { arena: scratch.arena, address, rowCount: rows.length, dimension };
  rows.forEach((row, i) => rowOf(matrix, i).set(row));
  return matrix;
}

export const rowsOf = (matrix: Matrix) => Array.from({ length: matrix.rowCount }, (_, i) => rowOf(matrix, i).slice());
