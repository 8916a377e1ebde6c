/** One bit a row, the first row in the lowest bit. Bits past the last row are 0. */
export type Bitmap = Uint32Array;

export function emptyBitmap(rowCount: number): Bitmap {
  return new Uint32Array(Math.ceil(rowCount / 32));
}

export function fullBitmap(rowCount: number): Bitmap {
  const bitmap = emptyBitmap(rowCount).fill(0xffffffff);
  if (rowCount % 32 !== 0) bitmap[bitmap.length - 1] = 2 ** (rowCount % 32) - 1;
  return bitmap;
}

export function hasRow(bitmap: Bitmap, row: number): boolean {
  return ((bitmap[row >>> 5]! >>> row) & 1) === 1;
}

export function addRow(bitmap: Bitmap, row: number): void {
  bitmap[row >>> 5]! |= 1 << row;
}

export function removeRow(bitmap: Bitmap, row: number): void {
  bitmap[row >>> 5]! &= ~(1 << row);
}

export function intersect(target: Bitmap, other: Bitmap): Bitmap {
  for (let i = 0; i < target.length; i++) target[i]! &= other[i]!;
  return target;
}

export function unite(target: Bitmap, other: Bitmap): Bitmap {
  for (let i = 0; i < target.length; i++) target[i]! |= other[i]!;
  return target;
}

export function subtract(target: Bitmap, other: Bitmap): Bitmap {
  for (let i = 0; i < target.length; i++) target[i]! &= ~other[i]!;
  return target;
}

export function countRows(bitmap: Bitmap): number {
  let count = 0;
  for (let i = 0; i < bitmap.length; i++) {
    let bits = bitmap[i]! | 0;
    bits = (bits - ((bits >>> 1) & 0x55555555)) | 0;
    bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
    count += Math.imul((bits + (bits >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
  }
  return count;
}

export function listRows(bitmap: Bitmap): number[] {
  const rows: number[] = [];
  for (let i = 0; i < bitmap.length; i++) {
    for (let bits = bitmap[i]! | 0; bits !== 0; bits &= bits - 1) rows.push(i * 32 + 31 - Math.clz32(bits & -bits));
  }
  return rows;
}
