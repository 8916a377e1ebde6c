import { type Bitmap, fullBitmap, hasRow, removeRow } from "../bitmap.js";
import type { Memtable } from "../memtable.js";
import type { KeyTable } from "./key-table.js";

/** Which rows of a segment no later write has replaced or deleted. A row never comes back, so bits are only cleared. */
export class LiveRows {
  readonly bitmap: Bitmap;
  count: number;
  /** The log slot up to which the bitmap is exact. */
  through: number;

  /** `deleted` are the table's position deletes at the watermark `through`. */
  constructor(rowCount: number, deleted: Iterable<number>, through: number) {
    this.bitmap = fullBitmap(rowCount);
    this.count = rowCount;
    this.through = through;
    this.applyDeletes(deleted, through);
  }

  applyDeletes(deleted: Iterable<number>, watermark: number): void {
    for (const row of deleted) this.hide(row);
    this.through = Math.max(this.through, watermark);
  }

  /** Hides the rows whose keys the memtable changes. The memtable must begin no later than just after `through`. */
  applyMemtable({ entries }: Memtable, keys: KeyTable): void {
    const last = entries.at(-1);
    if (!last || last.slot <= this.through) return;
    for (const entry of entries.slice(this.through - last.slot)) {
      for (const key of entry.keys) this.hide(keys.find(key));
    }
    this.through = last.slot;
  }

  private hide(row: number): void {
    if (row < 0 || !hasRow(this.bitmap, row)) return;
    removeRow(this.bitmap, row);
    this.count--;
  }
}
