import type { ArenaPool } from "../kernels/arena-pool.js";
import type { Block } from "../kernels/arena.js";
import { parseMetadata } from "./columns.js";
import { type Change, compareKeys, type Metadata, weightOf } from "./row.js";

export class MemtableRow {
  readonly key: string;
  readonly metadataJson: string;
  readonly entry: MemtableEntry;
  /** Its vector's place among the entry's. */
  readonly position: number;
  /** False once a later change has replaced or deleted it. */
  live = true;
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
}

/** The log entries past the watermark, in RAM. */
export class Memtable {
  entries: readonly MemtableEntry[] = [];
  bytes = 0;
  private readonly byKey = new Map<string, MemtableRow>();
  private sorted: MemtableRow[] | undefined;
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
    const at = slot - (this.entries[0]?.slot ?? Infinity);
    return at >= 0 && at < this.entries.length ? this.entries[at] : undefined;
  }

  rowsInKeyOrder(): readonly MemtableRow[] {
    return (this.sorted ??= [...this.byKey.values()].sort((a, b) => compareKeys(a.key, b.key)));
  }

  /** A copy. The row must still be in the memtable. */
  vectorOf({ entry, position }: MemtableRow): Float32Array {
    const { arena, address } = entry.vectors;
    return arena.floats(address + position * this.dimension * 4, this.dimension).slice();
  }

  apply(slot: number, changes: readonly Change[], nowMs: number): void {
    const entry: MemtableEntry = {
      slot,
      appliedAtMs: nowMs,
      bytes: changes.reduce((sum, change) => sum + weightOf(change), 0),
      keys: changes.map((change) => change.key),
      rows: [],
      vectors: this.arenas.allocate(changes.filter((change) => change.vector).length * this.dimension * 4),
    };
    for (const change of changes) {
      const replaced = this.byKey.get(change.key);
      if (replaced) replaced.live = false;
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
    this.sorted = undefined;
  }

  /** Forgets the entries up to `slot`, which the table now holds. */
  dropThrough(slot: number): void {
    for (const entry of this.entries) {
      if (entry.slot > slot) break;
      for (const row of entry.rows) if (row.live) this.byKey.delete(row.key);
      this.arenas.free(entry.vectors);
      this.bytes -= entry.bytes;
      this.sorted = undefined;
    }
    this.entries = this.entries.filter((entry) => entry.slot > slot);
  }
}
