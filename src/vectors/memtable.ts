import { Pacer } from "../base/pacer.js";
import { compareUtf8 } from "../base/utf8-order.js";
import type { ArenaPool } from "../kernels/arena-pool.js";
import type { Block } from "../kernels/arena.js";
import { parseMetadata } from "./columns.js";
import { FieldTally } from "./fields/field-kinds.js";
import { type Change, type Metadata, weightOf } from "./row.js";
import { TextIndexes } from "./text-postings.js";

export class MemtableRow {
  readonly key: string;
  readonly metadataJson: string;
  readonly entry: MemtableEntry;
  /** Its place among the entry's rows and vectors. */
  readonly position: number;
  /** The slot of the change that replaced or deleted it. */
  replacedAt = Infinity;
  private parsed: Metadata | undefined;

  constructor(key: string, metadataJson: string, entry: MemtableEntry, position: number) {
    this.key = key;
    this.metadataJson = metadataJson;
    this.entry = entry;
    this.position = position;
  }

  /** Shared by all filters, so never handed to a caller. */
  get metadata(): Metadata | undefined {
    return (this.parsed ??= parseMetadata(this.metadataJson));
  }
}

export interface MemtableEntry {
  readonly slot: number;
  readonly appliedAtMs: number;
  readonly bytes: number;
  /** Every key that the entry puts or deletes, and so hides in the segments. */
  readonly keys: readonly string[];
  readonly rows: MemtableRow[];
  readonly vectors: Block;
  readonly texts: TextIndexes;
  /** The least `replacedAt` of its rows. */
  firstReplacedAt: number;
  isTallied: boolean;
}

/** The views taken between two flushes, and the vectors that the second flush dropped. */
interface Generation {
  views: number;
  readonly dropped: Block[];
}

function entryAt(entries: readonly MemtableEntry[], slot: number): MemtableEntry | undefined {
  const at = slot - (entries[0]?.slot ?? Infinity);
  return at >= 0 && at < entries.length ? entries[at] : undefined;
}

/** The log entries past the watermark, in RAM. */
export class Memtable {
  entries: readonly MemtableEntry[] = [];
  bytes = 0;
  readonly tally = new FieldTally();
  readonly dimension: number;
  private readonly byKey = new Map<string, MemtableRow>();
  /** Oldest first. */
  private readonly generations: Generation[] = [{ views: 0, dropped: [] }];
  private readonly arenas: ArenaPool;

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
    return new MemtableView(this, slot, () => {
      generation.views--;
      this.freeDropped();
    });
  }

  apply(slot: number, changes: readonly Change[], nowMs: number): void {
    const entry: MemtableEntry = {
      slot,
      appliedAtMs: nowMs,
      bytes: changes.reduce((sum, change) => sum + weightOf(change), 0),
      keys: changes.map((change) => change.key),
      rows: [],
      vectors: this.arenas.allocate(changes.filter((change) => change.vector).length * this.dimension * 4),
      texts: new TextIndexes(),
      firstReplacedAt: Infinity,
      isTallied: false,
    };
    for (const change of changes) {
      const replaced = this.byKey.get(change.key);
      if (replaced) {
        replaced.replacedAt = slot;
        replaced.entry.firstReplacedAt = Math.min(replaced.entry.firstReplacedAt, slot);
      }
      if (!change.vector) {
        this.byKey.delete(change.key);
        continue;
      }
      const row = new MemtableRow(change.key, change.metadataJson, entry, entry.rows.length);
      entry.vectors.arena.f32.set(change.vector, entry.vectors.address / 4 + row.position * this.dimension);
      entry.rows.push(row);
      this.byKey.set(row.key, row);
    }
    this.entries = [...this.entries, entry];
    this.bytes += entry.bytes;
  }

  /** Forgets the entries up to `slot`, which the table now holds. */
  dropThrough(slot: number): void {
    const dropped = this.entries.filter((entry) => entry.slot <= slot);
    if (dropped.length === 0) return;
    for (const entry of dropped) {
      for (const row of entry.rows) if (row.replacedAt === Infinity) this.byKey.delete(row.key);
      this.generations.at(-1)!.dropped.push(entry.vectors);
      this.bytes -= entry.bytes;
    }
    this.entries = this.entries.slice(dropped.length);
    this.generations.push({ views: 0, dropped: [] });
    this.freeDropped();
  }

  private freeDropped(): void {
    while (this.generations.length > 1 && this.generations[0]!.views === 0) {
      for (const block of this.generations.shift()!.dropped) this.arenas.free(block);
    }
  }
}

const keyOrders = new WeakMap<readonly MemtableEntry[], readonly MemtableRow[]>();

/** A memtable at one slot. Neither writes nor flushes change it. */
export class MemtableView {
  readonly entries: readonly MemtableEntry[];
  readonly release: () => void;
  private readonly memtable: Memtable;
  private readonly slot: number;
  private byKey: Map<string, MemtableRow> | undefined;

  constructor(memtable: Memtable, slot: number, release: () => void) {
    const { entries } = memtable;
    this.entries = (entries.at(-1)?.slot ?? 0) <= slot ? entries : entries.filter((entry) => entry.slot <= slot);
    this.memtable = memtable;
    this.slot = slot;
    this.release = release;
  }

  get rowCount(): number {
    return this.entries.reduce((sum, entry) => sum + this.liveRowsOf(entry).length, 0);
  }

  entryAt(slot: number): MemtableEntry | undefined {
    return entryAt(this.entries, slot);
  }

  liveRowsOf(entry: MemtableEntry): readonly MemtableRow[] {
    return entry.firstReplacedAt > this.slot ? entry.rows : entry.rows.filter((row) => row.replacedAt > this.slot);
  }

  find(key: string): MemtableRow | undefined {
    if (this.entries === this.memtable.entries) return this.memtable.find(key);
    this.byKey ??= new Map(this.entries.flatMap((entry) => this.liveRowsOf(entry).map((row) => [row.key, row])));
    return this.byKey.get(key);
  }

  /** The replaced rows too. */
  rowsInKeyOrder(): readonly MemtableRow[] {
    const { entries } = this;
    if (!keyOrders.has(entries))
      keyOrders.set(
        entries,
        entries.flatMap(({ rows }) => rows).sort((a, b) => compareUtf8(a.key, b.key)),
      );
    return keyOrders.get(entries)!;
  }

  /** A copy. */
  vectorOf({ entry, position }: MemtableRow): Float32Array {
    const { dimension } = this.memtable;
    return entry.vectors.arena.floats(entry.vectors.address + position * dimension * 4, dimension).slice();
  }

  /** The fields of these rows, and perhaps of earlier and later ones. */
  async tallyFields(): Promise<FieldTally> {
    const { tally } = this.memtable;
    const pacer = new Pacer();
    for (const entry of this.entries) {
      for (const row of entry.isTallied ? [] : entry.rows) {
        tally.add(row.metadata);
        if (pacer.spend(1 + row.metadataJson.length / 32)) await pacer.rest();
      }
      entry.isTallied = true;
    }
    return tally;
  }
}
