import { type Difference, place } from "./key-group.js";
import type { LinkStatus } from "./operations.js";
import { KeysByText, PackedKeys } from "./packed-keys.js";
import { keyAt } from "./row-keys.js";

/** The rows of one file that must be written, and the slot of each among the rows of its key. */
export interface Arrivals {
  readonly positions: number[];
  readonly slots: number[];
}

const SAMPLED_KEYS = 10;

/** What must change in an index. It holds a few numbers for each row, and no row. */
export class ChangePlan {
  /** By the file's path. */
  readonly arrivals = new Map<string, Arrivals>();
  /** Of the rows that arrive. */
  readonly textHashes: number[] = [];
  /** A duplicate fills the slot that another has left. */
  readonly moves: { readonly from: string; readonly to: string }[] = [];
  readonly deletes = new PackedKeys();
  /** The rows that are deleted or replaced, whose vectors a row that arrives may need. */
  readonly donors = new KeysByText();
  private duplicateRows: number;
  private readonly duplicateKeys: Set<string>;

  constructor(duplicates: LinkStatus["duplicates"]) {
    this.duplicateRows = duplicates.rows;
    this.duplicateKeys = new Set(duplicates.keys);
  }

  get isEmpty(): boolean {
    return this.arrivals.size + this.moves.length + this.deletes.length === 0;
  }

  /** Once the plan is carried out. */
  get duplicates(): LinkStatus["duplicates"] {
    return { rows: this.duplicateRows, keys: [...this.duplicateKeys] };
  }

  add(key: string, difference: Difference): void {
    const { puts, moves, deletes } = place(difference);
    for (const { row, slot } of puts) {
      let arrivals = this.arrivals.get(row.path);
      if (!arrivals) this.arrivals.set(row.path, (arrivals = { positions: [], slots: [] }));
      arrivals.positions.push(row.position);
      arrivals.slots.push(slot);
      if (row.textHash) this.textHashes.push(row.textHash);
    }
    for (const { from, to } of moves) this.moves.push({ from: keyAt(key, from), to: keyAt(key, to) });
    for (const slot of deletes) this.deletes.push(keyAt(key, slot));
    for (const { slot, textHash } of difference.leaving) if (textHash) this.donors.add(textHash, keyAt(key, slot));
  }

  /** Notes how many rows the table had with a key, and how many it has. */
  countRows(key: string, before: number, after: number): void {
    this.duplicateRows += Math.max(0, after - 1) - Math.max(0, before - 1);
    if (after < 2) this.duplicateKeys.delete(key);
    else if (this.duplicateKeys.size < SAMPLED_KEYS) this.duplicateKeys.add(key);
  }
}
