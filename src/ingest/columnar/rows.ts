// Turns columns into batches of rows, of bounded size whatever the input's own batches or row groups are.
import { setImmediate as nextTurn } from "node:timers/promises";
import { MIB } from "../../base/bytes.js";
import type { Json, JsonObject } from "../../base/json.js";
import { badCell, damaged, UnfitValue } from "./failures.js";
import { setField } from "./values.js";

const ROWS_PER_BATCH = 1000;
const BYTES_PER_BATCH = 4 * MIB;
const MAX_ROW_BYTES = 32 * MIB;
/** What a value counts for, apart from its text. */
export const VALUE_BYTES = 8;

export interface CellReader {
  readonly name: string;
  /** Called once for each row, in order. */
  read(row: number): Json;
}

/** Weighs values before they are made, since dictionaries and run lengths let a few bytes stand for very many. */
export class Meter {
  rowBytes = 0;

  add(bytes: number): void {
    if ((this.rowBytes += bytes) > MAX_ROW_BYTES) throw new UnfitValue(`the row outgrows ${MAX_ROW_BYTES} bytes`);
  }
}

/** Numbers the rows of one input from 1. */
export class RowMaker {
  readonly meter = new Meter();
  private made = 0;

  constructor(private readonly label: string) {}

  /** The rows before a bad one are all given before its error is. */
  async *rowsOf(cells: readonly CellReader[], count: number): AsyncGenerator<{ rows: JsonObject[]; bytes: number }> {
    for (let at = 0; at < count;) {
      const rows: JsonObject[] = [];
      let bytes = 0;
      try {
        for (; at < count && rows.length < ROWS_PER_BATCH && bytes < BYTES_PER_BATCH; at++) {
          rows.push(this.rowOf(cells, at));
          bytes += this.meter.rowBytes;
        }
      } catch (error) {
        if (rows.length > 0) yield { rows, bytes };
        throw damaged(this.label, error);
      }
      yield { rows, bytes };
      await nextTurn();
    }
  }

  private rowOf(cells: readonly CellReader[], at: number): JsonObject {
    const row: JsonObject = {};
    this.made++;
    this.meter.rowBytes = cells.length * VALUE_BYTES;
    for (const { name, read } of cells) {
      try {
        setField(row, name, read(at));
      } catch (error) {
        throw error instanceof UnfitValue ? badCell(this.label, this.made, name, error.message) : error;
      }
    }
    return row;
  }
}
