import { Pacer } from "../../base/pacer.js";
import { type Bitmap, fullBitmap, hasRow, removeRow } from "../bitmap.js";
import type { Memtable, MemtableEntry } from "../memtable.js";
import type { KeyTable } from "./key-table.js";

const FEW_KEYS = 2000;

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
  applyMemtable(memtable: Memtable, keys: KeyTable): void {
    for (let entry; (entry = memtable.entryAt(this.through + 1));) this.applyEntry(entry, keys);
  }

  /** The same in several turns of the event loop, up to the memtable's present end. It stops if a flush overtakes it. */
  async catchUp(memtable: Memtable, keys: KeyTable): Promise<void> {
    const pacer = new Pacer();
    const last = memtable.entries.at(-1)?.slot ?? 0;
    for (let entry; this.through < last && (entry = memtable.entryAt(this.through + 1));) {
      this.applyEntry(entry, keys);
      if (pacer.spend(entry.keys.length)) await pacer.rest();
    }
  }

  /** Whether `applyMemtable` would hold up the event loop. */
  isFarBehind(memtable: Memtable): boolean {
    let keys = 0;
    for (let slot = this.through + 1, entry; keys <= FEW_KEYS && (entry = memtable.entryAt(slot)); slot++)
      keys += entry.keys.length;
    return keys > FEW_KEYS;
  }

  private applyEntry(entry: MemtableEntry, keys: KeyTable): void {
    for (const key of entry.keys) this.hide(keys.find(key));
    this.through = entry.slot;
  }

  private hide(row: number): void {
    if (row < 0 || !hasRow(this.bitmap, row)) return;
    removeRow(this.bitmap, row);
    this.count--;
  }
}
