import { MIB, roundUp } from "../base/bytes.js";
import type { MaybePromise } from "../base/maybe-promise.js";
import type { Pacer } from "../base/pacer.js";
import type { ArenaPool } from "../kernels/arena-pool.js";
import type { Block } from "../kernels/arena.js";
import type { Address } from "../kernels/exports.js";
import { sketchBytesOf } from "../kernels/sketches.js";
import type { TextIndex } from "../text/text-index.js";
import { addRow, emptyBitmap, listRows, removeRow, SpareBitmaps } from "./bitmap.js";
import { parseMetadata, valueOf } from "./columns.js";
import type { Reading } from "./fields/readings.js";
import type { TextField } from "./root.js";
import { type Metadata, type Put, weightOf } from "./row.js";
import { type FieldPart, FieldPartBuilder, readingIdOf } from "./segment/field-part.js";
import type { RowSet } from "./segment/live-rows.js";
import { Stretches } from "./stretches.js";
import { analyseRows } from "./text-postings.js";

/** Every bitmap of a page has room for this many rows. */
export const PAGE_ROWS = 4096;
/** A page takes no further row once it weighs this much, so that copying it does not hold up the event loop. */
const PAGE_BYTES = 8 * MIB;
const SKETCH_ALIGNMENT = 64;

export class MemtableRow {
  readonly key: string;
  readonly metadataJson: string;
  readonly slot: number;
  readonly page: MemtablePage;
  /** Its place among the page's rows and vectors. */
  readonly position: number;
  /** The slot of the change that replaced or deleted it. */
  replacedAt = Infinity;
  private parsed: Metadata | undefined;

  constructor({ key, metadataJson }: Put, slot: number, page: MemtablePage) {
    this.key = key;
    this.metadataJson = metadataJson;
    this.slot = slot;
    this.page = page;
    this.position = page.rows.length;
  }

  /** Shared by all readers, so never handed to a caller. */
  get metadata(): Metadata | undefined {
    return (this.parsed ??= parseMetadata(this.metadataJson));
  }
}

/** Some of a page's rows. */
export interface PageRows {
  readonly page: MemtablePage;
  readonly rows: RowSet;
}

export function rowsOf({ page, rows }: PageRows): MemtableRow[] {
  return listRows(rows.bitmap).map((position) => page.rows[position]!);
}

/**
 * Consecutive rows of a memtable, however many writes brought them. Rows are only added. As in a segment, a reader
 * chooses among them by a bitmap, so what is derived from them may cover rows that it does not see.
 */
export class MemtablePage {
  readonly rows: MemtableRow[] = [];
  readonly dimension: number;
  readonly spares = new SpareBitmaps(PAGE_ROWS);
  /** The vectors, and then their sketches. It moves as the page grows, so do not hold it while waiting. */
  block: Block;
  private capacity = 0;
  private sketchedRows = 0;
  private readonly arenas: ArenaPool;
  private bytes = 0;
  private readonly live = emptyBitmap(PAGE_ROWS);
  private liveCount = 0;
  private present: PageRows | undefined;
  private readonly fields = new Stretches<FieldPart>();
  private readonly texts = new Stretches<TextIndex>();

  constructor(arenas: ArenaPool, dimension: number, expectedRows: number) {
    this.arenas = arenas;
    this.dimension = dimension;
    this.block = this.allocate(expectedRows);
  }

  get isFull(): boolean {
    return this.rows.length === PAGE_ROWS || this.bytes >= PAGE_BYTES;
  }

  append(put: Put, slot: number): MemtableRow {
    const row = new MemtableRow(put, slot, this);
    if (row.position === this.capacity) {
      const old = this.block;
      this.block = this.allocate(2 * this.capacity);
      this.block.arena.u8.set(old.arena.bytes(old.address, row.position * this.dimension * 4), this.block.address);
      this.arenas.free(old);
    }
    this.block.arena.f32.set(put.vector, this.addressOf(row.position) / 4);
    this.rows.push(row);
    this.bytes += weightOf(put);
    addRow(this.live, row.position);
    this.liveCount++;
    this.present = undefined;
    return row;
  }

  replace(row: MemtableRow, slot: number): void {
    row.replacedAt = slot;
    removeRow(this.live, row.position);
    this.liveCount--;
    this.present = undefined;
  }

  /** After the last change. */
  liveRows(): PageRows {
    return (this.present ??= { page: this, rows: { bitmap: this.live.slice(), count: this.liveCount } });
  }

  liveRowsAt(slot: number): PageRows {
    const bitmap = emptyBitmap(PAGE_ROWS);
    const live = this.rows.filter((row) => row.slot <= slot && row.replacedAt > slot);
    for (const { position } of live) addRow(bitmap, position);
    return { page: this, rows: { bitmap, count: live.length } };
  }

  addressOf(position: number): Address {
    return this.block.address + position * this.dimension * 4;
  }

  /** A view, as short-lived as `block`. */
  vectorOf({ position }: MemtableRow): Float32Array {
    return this.block.arena.floats(this.addressOf(position), this.dimension);
  }

  /** Those of all rows. They are made when a search first needs them, so that a bulk load pays nothing. */
  sketches(): Address {
    const { dimension, sketchedRows: from, rows } = this;
    const start = roundUp(this.addressOf(this.capacity), SKETCH_ALIGNMENT);
    const out = start + from * sketchBytesOf(dimension);
    if (from < rows.length)
      this.block.arena.kernels.sketchRows(this.addressOf(from), rows.length - from, dimension, out);
    this.sketchedRows = rows.length;
    return start;
  }

  /** The postings of a field, or with null those of the keys. */
  postingsOf(field: string | null, reading: Reading, pacer: Pacer): MaybePromise<readonly FieldPart[]> {
    const id = field === null ? "key" : readingIdOf({ field, reading });
    return this.fields.cover(id, this.rows.length, async (from, to) => {
      const builder = new FieldPartBuilder(reading);
      for (const row of this.rows.slice(from, to)) {
        const value = field === null ? row.key : valueOf(row.metadata, field);
        const work = value === undefined ? 1 / 16 : builder.add(row.position, value);
        if (pacer.spend(work + row.metadataJson.length / 256)) await pacer.rest();
      }
      return builder.build(pacer, PAGE_ROWS);
    });
  }

  /** Each numbers the rows as the page does, and has the text of some of them. */
  textIndexes(textField: TextField): MaybePromise<readonly TextIndex[]> {
    return this.texts.cover(`${textField.language} ${textField.field}`, this.rows.length, (from, to) => {
      const metadata = this.rows.slice(from, to).map((row) => row.metadata);
      return analyseRows(to, [metadata], textField, from);
    });
  }

  dispose(): void {
    this.arenas.free(this.block);
  }

  private allocate(rowCount: number): Block {
    const rowBytes = this.dimension * 4;
    const capacity = Math.min(rowCount, PAGE_ROWS, Math.ceil(PAGE_BYTES / rowBytes));
    const block = this.arenas.allocate(capacity * (rowBytes + sketchBytesOf(this.dimension)) + SKETCH_ALIGNMENT);
    this.capacity = capacity;
    this.sketchedRows = 0;
    return block;
  }
}
