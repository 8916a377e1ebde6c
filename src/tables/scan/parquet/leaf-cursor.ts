import type { Cell } from "../../cell.js";
import type { Chunk } from "./file-metadata.js";
import { isFloats, type LeafColumn, type Page, pagesOf } from "./pages.js";

const NO_PAGE: Page = { repetitions: new Uint8Array(), definitions: new Uint8Array(), values: [] };

/** Walks the entries of one leaf column: its values, and the nulls and empty lists at any level above them. */
export class LeafCursor {
  private pages: Iterator<Page, undefined> | undefined;
  private page = NO_PAGE;
  private at = 0;
  private valueAt = 0;
  private readonly presentLevel: number;

  constructor(readonly column: LeafColumn) {
    this.presentLevel = column.node.definitionLevel;
  }

  open(chunk: Chunk, bytes: Buffer): void {
    this.pages = pagesOf(this.column, chunk, bytes);
    this.turnPage();
  }

  get isDone(): boolean {
    return this.page === NO_PAGE;
  }

  /** Of the next entry. */
  get definition(): number {
    if (this.page === NO_PAGE) throw new Error("it has fewer values than its row group has rows");
    return this.page.definitions[this.at]!;
  }

  /** Of the next entry. The end of the chunk ends a row. */
  get repetition(): number {
    return this.page === NO_PAGE ? 0 : this.page.repetitions[this.at]!;
  }

  next(): Cell {
    const cell = this.definition === this.presentLevel ? (this.page.values[this.valueAt++] ?? null) : null;
    if (++this.at === this.page.definitions.length) this.turnPage();
    return cell;
  }

  /** The elements of a list, which has at least one, and whose elements are this column's values. */
  nextList(): Cell[] {
    const { repetitions, definitions, values } = this.page;
    const level = this.column.node.repetitionLevel;
    if (isFloats(values)) {
      // A vector without nulls that ends within its page is one stretch of the values.
      const { at, presentLevel } = this;
      let end = at;
      while (definitions[end] === presentLevel && (end === at || repetitions[end] === level)) end++;
      if (end > at && end < repetitions.length && repetitions[end]! < level) {
        const vector = copyFloats(values, this.valueAt, end - at);
        this.valueAt += end - at;
        this.at = end;
        return vector;
      }
    }
    const cells: Cell[] = [];
    do cells.push(this.next());
    while (this.repetition === level);
    return cells;
  }

  private turnPage(): void {
    this.page = this.pages?.next().value ?? NO_PAGE;
    this.at = this.valueAt = 0;
  }
}

/** Nothing but numbers passes here, so V8 keeps these arrays as plain doubles. */
function copyFloats(values: Float32Array | Float64Array, start: number, length: number): number[] {
  const copy = new Array<number>(length);
  for (let i = 0; i < length; i++) copy[i] = values[start + i]!;
  return copy;
}
