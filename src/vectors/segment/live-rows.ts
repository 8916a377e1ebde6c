import { Pacer } from "../../base/pacer.js";
import { addRow, type Bitmap, fullBitmap, hasRow, removeRow } from "../bitmap.js";
import type { MemtableView } from "../memtable.js";
import type { KeyTable } from "./key-table.js";

/** Some of a segment's rows. Nobody changes the bitmap. */
export interface RowSet {
  readonly bitmap: Bitmap;
  readonly count: number;
}

const MAX_JOURNAL_ROWS = 16_384;

/** Which rows of a segment no later write has replaced or deleted, at one slot of the log and at some before it. */
export class LiveRows {
  /** The log slot up to which the bitmap is exact. */
  through: number;
  private bitmap: Bitmap;
  private count: number;
  /** Set while readers may hold the bitmap, which must then be copied before it is changed. */
  private shared: RowSet | undefined;
  /** Every row hidden by a slot after `journalFrom`, oldest first. */
  private journal: { slot: number; row: number }[] = [];
  private journalFrom: number;

  /** `deleted` are the rows of the table's position deletes at the watermark `through`. */
  constructor(rowCount: number, deleted: Iterable<number>, through: number) {
    this.bitmap = fullBitmap(rowCount);
    this.count = rowCount;
    this.through = this.journalFrom = through;
    for (const row of deleted) this.hide(row);
  }

  /** Undefined if the slot is yet to be applied, or lies too far back. */
  at(slot: number): RowSet | undefined {
    if (slot > this.through || slot < this.journalFrom) return undefined;
    const { journal } = this;
    let kept = journal.length;
    while (kept > 0 && journal[kept - 1]!.slot > slot) kept--;
    if (kept === journal.length) return (this.shared ??= { bitmap: this.bitmap, count: this.count });
    const bitmap = this.bitmap.slice();
    for (const { row } of journal.slice(kept)) addRow(bitmap, row);
    return { bitmap, count: this.count + journal.length - kept };
  }

  /** Catches up with writes whose log entries have left the memtable. */
  applyDeletes(deleted: Iterable<number>, watermark: number): void {
    if (watermark <= this.through) return;
    for (const row of deleted) this.hide(row);
    this.through = this.journalFrom = watermark;
    this.journal = [];
  }

  /** Hides the rows whose keys the memtable changes. It must begin no later than just after `through`. */
  async applyMemtable(memtable: MemtableView, keys: KeyTable): Promise<void> {
    const pacer = new Pacer();
    for (let entry; (entry = memtable.entryAt(this.through + 1));) {
      const { slot } = entry;
      const rows: number[] = [];
      for (const key of entry.keys) {
        const row = keys.find(key);
        if (row >= 0) rows.push(row);
        if (pacer.spend()) await pacer.rest();
      }
      // Another reader may have been faster.
      if (this.through !== slot - 1) continue;
      for (const row of rows) if (this.hide(row)) this.journal.push({ slot, row });
      this.through = slot;
      if (this.journal.length > MAX_JOURNAL_ROWS) {
        this.journalFrom = this.journal.at(-MAX_JOURNAL_ROWS / 2)!.slot;
        this.journal = this.journal.filter((each) => each.slot > this.journalFrom);
      }
    }
  }

  private hide(row: number): boolean {
    if (!hasRow(this.bitmap, row)) return false;
    if (this.shared) this.bitmap = this.bitmap.slice();
    this.shared = undefined;
    removeRow(this.bitmap, row);
    this.count--;
    return true;
  }
}
