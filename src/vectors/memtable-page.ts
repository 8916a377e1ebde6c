import { MIB } from "../base/bytes.js";
import type { MaybePromise } from "../base/maybe-promise.js";
import type { Pacer } from "../base/pacer.js";
import type { ArenaPool } from "../kernels/arena-pool.js";
import type { Block } from "../kernels/arena.js";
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
  /** It moves as the page grows, so do not hold it while waiting. */
  vectors: Block;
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
    this.vectors = this.allocate(expectedRows);
  }

  get isFull(): boolean {
    return this.rows.length === PAGE_ROWS || this.bytes >= PAGE_BYTES;
  }

  append(put: Put, slot: number): MemtableRow {
    const row = new MemtableRow(put, slot, this);
    const start = row.position * this.dimension * 4;
    if (start + put.vector.byteLength > this.vectors.size) {
      const old = this.vectors;
      this.vectors = this.allocate(2 * row.position);
      this.vectors.arena.u8.set(old.arena.bytes(old.address, start), this.vectors.address);
      this.arenas.free(old);
    }
    this.vectors.arena.f32.set(put.vector, (this.vectors.address + start) / 4);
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

  /** A view, as short-lived as `vectors`. */
  vectorOf({ position }: MemtableRow): Float32Array {
    const { vectors, dimension } = this;
    return vectors.arena.floats(vectors.address + position * dimension * 4, dimension);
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
    this.arenas.free(this.vectors);
  }

  private allocate(rowCount: number): Block {
    const rowBytes = this.dimension * 4;
    return this.arenas.allocate(Math.min(rowCount, PAGE_ROWS, Math.ceil(PAGE_BYTES / rowBytes)) * rowBytes);
  }
}
