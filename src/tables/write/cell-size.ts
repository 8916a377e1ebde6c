import type { Cell } from "../cell.js";

/** About what a value takes in memory, beside its text. */
export const CELL_BYTES = 16;

/** An estimate in bytes, to bound a buffer by. */
export function sizeOfCell(cell: Cell): number {
  if (typeof cell === "string") return CELL_BYTES + cell.length;
  if (typeof cell !== "object" || cell === null) return CELL_BYTES;
  let bytes = CELL_BYTES;
  for (const item of cell) bytes += sizeOfCell(item);
  return bytes;
}
