// What the conversions from apache-arrow's vectors to metadata have in common.
import type { Data } from "apache-arrow";
import { MIB } from "../../base/bytes.js";
import type { Json } from "../../base/json.js";
import type { ColumnType } from "../../vectors/fields/column-types.js";
import { UnfitValue } from "./failures.js";

const MAX_ROW_BYTES = 32 * MIB;
/** What a value counts for, apart from its text. */
export const VALUE_BYTES = 8;

/** Weighs values before they are made, since dictionaries and views let a few bytes stand for very many. */
export class Meter {
  rowBytes = 0;

  add(bytes: number): void {
    if ((this.rowBytes += bytes) > MAX_ROW_BYTES) throw new UnfitValue(`the row outgrows ${MAX_ROW_BYTES} bytes`);
  }
}

/** One field's values in one batch. The caller keeps `at` below their number. */
export interface Cells {
  get(at: number): Json;
  /** Some values of a field of numbers. Undefined if one of them is null. */
  floats?(start: number, count: number): Float32Array | undefined;
  /** One value of a field of lists, if it holds numbers alone. */
  vector?(at: number): Float32Array | undefined;
}

export interface Converter {
  readonly type?: ColumnType | undefined;
  /** `data` comes straight from IPC, so its offset is 0. */
  open(data: Data): Cells;
}

export interface Place {
  readonly label: string;
  readonly column: string;
  readonly meter: Meter;
  /** Parquet's own types were checked: binaries are text, and fixed-size ones are UUIDs or INT96 timestamps. */
  readonly isParquet: boolean;
  readonly isListElement?: boolean;
  /** Binaries are read as hex, where metadata has no place for them. */
  readonly takesBytes?: boolean;
  /** A map keeps the entries whose value is null. */
  readonly keepsNulls?: boolean;
}

export function checkFits(needed: number, available: number): void {
  if (!(needed >= 0 && needed <= available)) throw new RangeError("out of bounds");
}

/** Cells whose nulls never reach `get`. */
export function cellsOf(data: Data, get: (at: number) => Json): Cells {
  if (data.nullCount === 0) return { get };
  checkFits(data.length / 8, data.nullBitmap.length);
  return { get: (at) => (data.getValid(at) ? get(at) : null) };
}
