import type { MaybePromise } from "../base/maybe-promise.js";
import { Pacer } from "../base/pacer.js";
import { compareUtf8 } from "../base/utf8-order.js";
import type { ArenaPool } from "../kernels/arena-pool.js";
import { hasRow } from "./bitmap.js";
import { FieldTally } from "./fields/field-kinds.js";
import { MemtablePage, type MemtableRow, type PageRows, rowsOf } from "./memtable-page.js";
import { type Change, weightOf } from "./row.js";

export interface MemtableEntry {
  readonly slot: number;
  /** That of the log entry. A past state has none. */
  readonly id?: string;
  readonly appliedAtMs: number;
  readonly bytes: number;
  /** Every key that the entry puts or deletes, and so hides in the segments. */
  readonly keys: readonly string[];
  readonly rows: MemtableRow[];
  isTallied: boolean;
}

/** The views taken between two flushes, and the pages that the second flush dropped. */
interface Generation {
  views: number;
  dropped: readonly MemtablePage[];
}

function entryAt(entries: readonly MemtableEntry[], slot: number): MemtableEntry | undefined {
  const at = slot - (entries[0]?.slot ?? Infinity);
  return at >= 0 && at < entries.length ? entries[at] : undefined;
}

const hasRows = ({ rows }: PageRows): boolean => rows.count > 0;
const countOf = (pages: readonly PageRows[]): number => pages.reduce((sum, { rows }) => sum + rows.count, 0);

/** The log entries past the watermark, in RAM. */
export class Memtable {
  entries: readonly MemtableEntry[] = [];
  bytes = 0;
  /** How many rows searches have gone through, ever: the work that flushes would have spared them. */
  scoredRows = 0;
  private pages: MemtablePage[] = [];
  /** The live rows after the last change, once a view has needed them. */
  private present: readonly PageRows[] | undefined;
  private readonly byKey = new Map<string, MemtableRow>();
  private readonly tally = new FieldTally();
  /** The lists of entries that are in the tally whole. */
  private readonly tallied = new WeakSet<readonly MemtableEntry[]>();
  /** Oldest first. */
  private readonly generations: Generation[] = [{ views: 0, dropped: [] }];
  private readonly arenas: ArenaPool;
  private readonly dimension: number;

  constructor(arenas: ArenaPool, dimension: number) {
    this.arenas = arenas;
    this.dimension = dimension;
  }

  get rowCount(): number {
    return this.byKey.size;
  }

  find(key: string): MemtableRow | undefined {
    return this.byKey.get(key);
  }

  entryAt(slot: number): MemtableEntry | undefined {
    return entryAt(this.entries, slot);
  }

  /** The memtable as it was at a slot that is not below the watermark. Release the view when done. */
  viewAt(slot: number): MemtableView {
    const generation = this.generations.at(-1)!;
    generation.views++;
    const release = (): void => {
      generation.views--;
      this.freeDropped();
    };
    if ((this.entries.at(-1)?.slot ?? 0) <= slot) {
      this.present ??= this.pages.map((page) => page.liveRows()).filter(hasRows);
      return new MemtableView(this, this.entries, this.present, release);
    }
    const entries = this.entries.filter((entry) => entry.slot <= slot);
    return new MemtableView(this, entries, this.pages.map((page) => page.liveRowsAt(slot)).filter(hasRows), release);
  }

  apply(slot: number, changes: readonly Change[], nowMs: number, id?: string): void {
    const rows: MemtableRow[] = [];
    const putCount = changes.filter((change) => change.vector).length;
    for (const change of changes) {
      const replaced = this.byKey.get(change.key);
      replaced?.page.replace(replaced, slot);
      if (!change.vector) {
        this.byKey.delete(change.key);
        continue;
      }
      if (this.pages.at(-1)?.isFull ?? true)
        this.pages.push(new MemtablePage(this.arenas, this.dimension, putCount - rows.length));
      rows.push(this.pages.at(-1)!.append(change, slot));
      this.byKey.set(change.key, rows.at(-1)!);
    }
    const bytes = changes.reduce((sum, change) => sum + weightOf(change), 0);
    const keys = changes.map(({ key }) => key);
    this.entries = [...this.entries, { slot, id, appliedAtMs: nowMs, bytes, keys, rows, isTallied: false }];
    this.bytes += bytes;
    this.present = undefined;
  }

  /** Forgets the entries up to `slot`, which the table now holds. */
  dropThrough(slot: number): void {
    const dropped = this.entries.filter((entry) => entry.slot <= slot);
    if (dropped.length === 0) return;
    for (const entry of dropped) {
      for (const row of entry.rows) if (row.replacedAt === Infinity) this.byKey.delete(row.key);
      this.bytes -= entry.bytes;
    }
    this.entries = this.entries.slice(dropped.length);
    const pages = this.pages.filter(({ rows }) => rows[0]!.slot <= slot);
    const rest = pages.at(-1)?.rows.filter((row) => row.slot > slot) ?? [];
    this.pages = [...(rest.length > 0 ? [this.moveToNewPage(rest)] : []), ...this.pages.slice(pages.length)];
    this.present = undefined;
    this.generations.at(-1)!.dropped = pages;
    this.generations.push({ views: 0, dropped: [] });
    this.freeDropped();
  }

  /** The fields of these entries' rows, and perhaps of earlier and later ones. */
  tallyFields(entries: readonly MemtableEntry[]): MaybePromise<FieldTally> {
    return this.tallied.has(entries) ? this.tally : this.tallyNewEntries(entries);
  }

  private async tallyNewEntries(entries: readonly MemtableEntry[]): Promise<FieldTally> {
    const pacer = new Pacer();
    for (const entry of entries) {
      if (entry.isTallied) continue;
      for (const row of entry.rows) {
        this.tally.add(row.metadata);
        if (pacer.spend(1 + row.metadataJson.length / 32)) await pacer.rest();
      }
      entry.isTallied = true;
    }
    this.tallied.add(entries);
    return this.tally;
  }

  /** For the last rows of a page that is being dropped. Earlier views go on with the old page. */
  private moveToNewPage(rows: readonly MemtableRow[]): MemtablePage {
    const { page: old, position: first } = rows[0]!;
    const page = new MemtablePage(this.arenas, this.dimension, rows.length);
    for (const row of rows) {
      const moved = page.append({ key: row.key, metadataJson: row.metadataJson, vector: old.vectorOf(row) }, row.slot);
      if (row.replacedAt === Infinity) this.byKey.set(row.key, moved);
      else page.replace(moved, row.replacedAt);
    }
    for (const entry of this.entries)
      for (const [at, row] of entry.rows.entries())
        if (row.page === old) entry.rows[at] = page.rows[row.position - first]!;
    return page;
  }

  private freeDropped(): void {
    while (this.generations.length > 1 && this.generations[0]!.views === 0) {
      for (const page of this.generations.shift()!.dropped) page.dispose();
    }
  }
}

const keyOrders = new WeakMap<readonly PageRows[], readonly MemtableRow[]>();

/** A memtable at one slot. Neither writes nor flushes change it. */
export class MemtableView {
  readonly entries: readonly MemtableEntry[];
  /** The live rows, of the pages that have any. */
  readonly live: readonly PageRows[];
  readonly release: () => void;
  private readonly memtable: Memtable;
  private byKey: Map<string, MemtableRow> | undefined;

  constructor(memtable: Memtable, entries: readonly MemtableEntry[], live: readonly PageRows[], release: () => void) {
    this.memtable = memtable;
    this.entries = entries;
    this.live = live;
    this.release = release;
  }

  get rowCount(): number {
    return countOf(this.live);
  }

  noteScored(pages: readonly PageRows[]): void {
    for (const { rows } of pages) this.memtable.scoredRows += rows.count;
  }

  entryAt(slot: number): MemtableEntry | undefined {
    return entryAt(this.entries, slot);
  }

  find(key: string): MemtableRow | undefined {
    if (this.entries === this.memtable.entries) return this.memtable.find(key);
    this.byKey ??= new Map(this.live.flatMap(rowsOf).map((row) => [row.key, row]));
    return this.byKey.get(key);
  }

  rowsInKeyOrder(): readonly MemtableRow[] {
    const { live } = this;
    if (!keyOrders.has(live))
      keyOrders.set(
        live,
        live.flatMap(rowsOf).sort((a, b) => compareUtf8(a.key, b.key)),
      );
    return keyOrders.get(live)!;
  }

  /** The fields of these rows, and perhaps of earlier and later ones. */
  tallyFields(): MaybePromise<FieldTally> {
    return this.memtable.tallyFields(this.entries);
  }
}

/** What a reader may ask of a memtable. */
export type RecentRows = Pick<MemtableView, "live" | "rowCount" | "find" | "rowsInKeyOrder" | "noteScored">;

/** Some of a view's live rows, as if it had no others. */
export class SomeRecentRows implements RecentRows {
  constructor(
    private readonly whole: RecentRows,
    readonly live: readonly PageRows[],
  ) {}

  get rowCount(): number {
    return countOf(this.live);
  }

  find(key: string): MemtableRow | undefined {
    const row = this.whole.find(key);
    return row && this.has(row) ? row : undefined;
  }

  rowsInKeyOrder(): readonly MemtableRow[] {
    return this.whole.rowsInKeyOrder().filter((row) => this.has(row));
  }

  noteScored(pages: readonly PageRows[]): void {
    this.whole.noteScored(pages);
  }

  private has({ page, position }: MemtableRow): boolean {
    return this.live.some((each) => each.page === page && hasRow(each.rows.bitmap, position));
  }
}
