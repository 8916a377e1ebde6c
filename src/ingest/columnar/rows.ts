// Turns Arrow batches into batches of rows, of bounded size whatever the input's own are.
import { setImmediate as nextTurn } from "node:timers/promises";
import type * as Arrow from "apache-arrow";
import { MIB } from "../../base/bytes.js";
import type { JsonObject } from "../../base/json.js";
import { type Cells, type Converter, Meter, VALUE_BYTES } from "./cells.js";
import { converterOf } from "./converters.js";
import { badCell, checkDistinct, damaged, guarded, UnfitValue } from "./failures.js";
import type { RecordBatch, RecordColumn } from "./record-batch.js";
import { setField } from "./values.js";

export const ROWS_PER_BATCH = 1000;
export const BYTES_PER_BATCH = 4 * MIB;

export interface ArrowBatch extends RecordBatch {
  /** About how much the rows and vectors hold. */
  readonly bytes: number;
  /** By row, where there is a `vectorColumn`. */
  readonly vectors: readonly (Float32Array | undefined)[];
}

interface RowOptions {
  readonly vectorColumn?: string | undefined;
  readonly isParquet?: boolean;
  /** The rows go to a table, whose maps may hold nulls. */
  readonly forTable?: boolean;
  /** The columns whose binaries are read as hex. */
  readonly takesBytes?: (column: string) => boolean;
}

/** Numbers the rows of one input from 1. */
export class RowMaker {
  private readonly columns: readonly RecordColumn[];
  private readonly converters: readonly Converter[];
  private readonly vectorAt: number;
  private readonly meter = new Meter();
  private made = 0;

  constructor(
    { fields }: Arrow.Schema,
    private readonly label: string,
    { vectorColumn, isParquet = false, forTable, takesBytes }: RowOptions,
  ) {
    const { meter } = this;
    const names = fields.map(({ name }) => name ?? "");
    checkDistinct(label, names);
    this.converters = names.map((column, at) =>
      converterOf(fields[at]!, {
        label,
        column,
        meter,
        isParquet,
        keepsNulls: forTable,
        takesBytes: takesBytes?.(column),
      }),
    );
    this.columns = this.converters.map(({ type }, at) => ({ name: names[at]!, ...(type && { type }) }));
    this.vectorAt = names.findIndex((name) => name === vectorColumn);
  }

  /** The rows before a bad one are all given before its error is. */
  async *rowsOf({ data, numRows }: Arrow.RecordBatch): AsyncGenerator<ArrowBatch> {
    const { columns, label } = this;
    const cells = guarded(label, () => this.converters.map(({ open }, at) => open(data.children[at]!)));
    for (let at = 0; at < numRows && cells.length > 0;) {
      const rows: JsonObject[] = [];
      const vectors: (Float32Array | undefined)[] = [];
      let bytes = 0;
      try {
        for (; at < numRows && rows.length < ROWS_PER_BATCH && bytes < BYTES_PER_BATCH; at++) {
          rows.push(this.rowOf(cells, at, vectors));
          bytes += this.meter.rowBytes;
        }
      } catch (error) {
        if (rows.length > 0) yield { columns, rows, bytes, vectors };
        throw damaged(label, error);
      }
      yield { columns, rows, bytes, vectors };
      await nextTurn();
    }
  }

  /** One empty batch if there was no row, so that the columns are still told. */
  finish(): ArrowBatch[] {
    return this.made > 0 ? [] : [{ columns: this.columns, rows: [], bytes: 0, vectors: [] }];
  }

  private rowOf(cells: readonly Cells[], at: number, vectors: (Float32Array | undefined)[]): JsonObject {
    const row: JsonObject = {};
    this.made++;
    this.meter.rowBytes = cells.length * VALUE_BYTES;
    for (let column = 0; column < cells.length; column++) {
      const { name } = this.columns[column]!;
      const { get, vector } = cells[column]!;
      try {
        if (column === this.vectorAt) vectors.push(vector?.(at));
        if (column !== this.vectorAt || !vectors.at(-1)) setField(row, name, get(at));
      } catch (error) {
        throw error instanceof UnfitValue ? badCell(this.label, this.made, name, error.message) : error;
      }
    }
    return row;
  }
}
