// An index's rows as an Arrow IPC stream, in the columns that a load takes.
import type { Data, Field, RecordBatch, Schema } from "apache-arrow";
import { toArrowStream } from "../../tables/parquet/arrow-stream.js";
import { loadArrow } from "../../tables/parquet/libraries.js";
import { type Column, fieldOf, KEY_FIELD, OVERFLOW_FIELD, splitMetadata } from "../../vectors/columns.js";
import type { Row } from "../../vectors/row.js";
import { BULK_COLUMNS, isBulkColumn } from "./upsert-row.js";

export interface ArrowLayout {
  /** Undefined leaves the vectors out. */
  readonly dimension: number | undefined;
  readonly columns: readonly Column[];
  readonly warnings: readonly string[];
}

export const END_OF_STREAM = Uint8Array.of(0xff, 0xff, 0xff, 0xff, 0, 0, 0, 0);
/** Few enough for `toArrowStream` to make one batch of them. */
export const ROWS_PER_MESSAGE = 1024;

/** Arrow's C interface ends a name at a NUL, and DuckDB renames an empty one. */
const canNameColumn = (field: string): boolean =>
  !isBulkColumn(field) && field !== "" && field.isWellFormed() && !field.includes("\0");

/** A stream is `start`, then any number of `encode`'s messages, then END_OF_STREAM. */
export class ArrowEncoder {
  readonly start: Uint8Array;
  private readonly columns: readonly Column[];
  private readonly dimension: number | undefined;
  private readonly schema: Schema;

  constructor({ dimension, columns, warnings }: ArrowLayout) {
    const { Field, Schema } = loadArrow();
    this.dimension = dimension;
    this.columns = columns.filter(({ field }) => canNameColumn(field));
    // A column has its field's own name, and not the table's spelling of it, since a load goes by the name.
    const [key, ...rest] = this.cellsOf([{ key: "" }]);
    const names = [...this.columns.map(({ field }) => field), BULK_COLUMNS.extra];
    const fields: Field[] = [
      new Field(BULK_COLUMNS.key, key!.type, false),
      ...this.vectorsOf([]).map(({ type }) => new Field(BULK_COLUMNS.vector, type, false)),
      ...rest.map(({ type }, at) => new Field(names[at]!, type, true)),
    ];
    this.schema = new Schema(
      fields,
      new Map(warnings.length > 0 ? [["serac:warnings", JSON.stringify(warnings)]] : []),
    );
    this.start = this.write();
  }

  /** Takes 1 to ROWS_PER_MESSAGE rows. */
  encode(rows: readonly Row[]): Uint8Array {
    const { makeData, RecordBatch, Struct } = loadArrow();
    const [key, ...rest] = this.cellsOf(rows);
    const children = [key!, ...this.vectorsOf(rows), ...rest];
    const data = makeData({ type: new Struct(this.schema.fields), length: rows.length, nullCount: 0, children });
    return this.write(new RecordBatch(this.schema, data)).subarray(this.start.length);
  }

  /** The key, the typed columns and the rest, laid out by the same code as for the table's own files. */
  private cellsOf(rows: readonly Row[]): Data[] {
    const metadata = rows.map((row) => row.metadata);
    const { cells, overflow } = splitMetadata(this.columns, metadata);
    const nulls = rows.map(() => null);
    const stream = toArrowStream(rows.length, [
      { field: KEY_FIELD, values: rows.map(({ key }) => key) },
      ...this.columns.map((column) => ({ field: fieldOf(column), values: cells.get(column.id) ?? nulls })),
      { field: OVERFLOW_FIELD, values: overflow },
    ]);
    return loadArrow().tableFromIPC(stream).batches[0]!.data.children;
  }

  /** One column, or none. */
  private vectorsOf(rows: readonly Row[]): Data[] {
    const { dimension } = this;
    if (dimension === undefined) return [];
    const { Field, FixedSizeList, Float32, makeData } = loadArrow();
    const data = new Float32Array(rows.length * dimension);
    rows.forEach(({ vector }, at) => data.set(vector!, at * dimension));
    const child = makeData({ type: new Float32(), length: data.length, nullCount: 0, data });
    const type = new FixedSizeList(dimension, new Field("item", child.type, true));
    return [makeData({ type, length: rows.length, nullCount: 0, child })];
  }

  /** The schema's message and the batch's. */
  private write(batch?: RecordBatch): Uint8Array {
    const writer = new (loadArrow().RecordBatchStreamWriter)().reset(undefined, this.schema);
    if (batch) writer.write(batch);
    return writer.finish().toUint8Array(true).subarray(0, -END_OF_STREAM.length);
  }
}
