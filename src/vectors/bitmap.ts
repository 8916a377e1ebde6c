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

/** Adds the row if `within` has it. Returns 1 if that changed the bitmap, or else 0. */
export function addRowWithin(bitmap: Bitmap, row: number, within: Bitmap): number {
  const word = row >>> 5;
  const bit = (1 << row) & within[word]! & ~bitmap[word]!;
  bitmap[word]! |= bit;
  return bit >>> row;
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

/** Leaves in `target` the rows of `within` that it lacked. */
export function complementWithin(target: Bitmap, within: Bitmap): Bitmap {
  for (let i = 0; i < target.length; i++) target[i] = within[i]! & ~target[i]!;
  return target;
}

export function countBits(word: number): number {
  let bits = (word - ((word >>> 1) & 0x55555555)) | 0;
  bits = (bits & 0x33333333) + ((bits >>> 2) & 0x33333333);
  return Math.imul((bits + (bits >>> 4)) & 0x0f0f0f0f, 0x01010101) >>> 24;
}

export function countRows(bitmap: Bitmap): number {
  let count = 0;
  for (let i = 0; i < bitmap.length; i++) count += countBits(bitmap[i]! | 0);
  return count;
}

export function listRows(bitmap: Bitmap): number[] {
  const rows: number[] = [];
  for (let i = 0; i < bitmap.length; i++) {
    for (let bits = bitmap[i]! | 0; bits !== 0; bits &= bits - 1) rows.push(i * 32 + 31 - Math.clz32(bits & -bits));
  }
  return rows;
}

const MAX_SPARES = 4;

/** Bitmaps of one size that queries pass on to each other, since clearing one costs far less than allocating it. */
export class SpareBitmaps {
  private readonly spares: Bitmap[] = [];
  private readonly rowCount: number;

  constructor(rowCount: number) {
    this.rowCount = rowCount;
  }

  /** An empty one. It need not be given back. */
  take(): Bitmap {
    return this.spares.pop()?.fill(0) ?? emptyBitmap(this.rowCount);
  }

  giveBack(bitmap: Bitmap): void {
    if (this.spares.length < MAX_SPARES) this.spares.push(bitmap);
  }
}
