import type { WriterProperties } from "parquet-wasm/node";
import { SeracError } from "../../base/errors.js";
import type { ColumnMetrics, FileMetrics } from "../metrics.js";
import { toArrowStream } from "./arrow-stream.js";
import { checkColumn, type Column, isVectorValues } from "./columns.js";
import { loadParquetWasm } from "./libraries.js";
import { measureField } from "./measure.js";
import { withSeal } from "./seal.js";
import { withVectors } from "./write-vectors.js";

export type { FileMetrics } from "../metrics.js";
export type { Cell as CellValue } from "../cell.js";
export type { Column, ColumnValues, VectorValues } from "./columns.js";

export interface ParquetFile {
  /** The whole of its buffer, so a worker can transfer it. */
  readonly bytes: Uint8Array;
  readonly metrics: FileMetrics;
}

export interface ParquetOptions {
  /** Each row group but the last has exactly this many rows. By default, 2^20. */
  readonly rowGroupRows?: number;
  /** Where the file will lie, for its seal. */
  readonly path?: string;
}

const DEFAULT_ROW_GROUP_ROWS = 2 ** 20;
/** A row group's ordinal is a 16-bit integer. */
const MAX_ROW_GROUPS = 2 ** 15 - 1;

/** The values are read before this returns its promise, so they may be views of memory that is about to be reused. */
export async function writeParquet(
  rowCount: number,
  columns: readonly Column[],
  { rowGroupRows = DEFAULT_ROW_GROUP_ROWS, path }: ParquetOptions = {},
): Promise<ParquetFile> {
  if (!Number.isInteger(rowCount) || rowCount < 1 || columns.length === 0) {
    throw new SeracError(
      "invalid",
      `a Parquet file needs a row and a column; got ${rowCount} rows and ${columns.length} columns`,
    );
  }
  const fewestRows = Math.ceil(rowCount / MAX_ROW_GROUPS);
  if (!Number.isInteger(rowGroupRows) || rowGroupRows < fewestRows) {
    throw new SeracError(
      "invalid",
      `${rowCount} rows cannot be written in groups of ${rowGroupRows}; use a whole number from ${fewestRows} up`,
    );
  }
  for (const column of columns) checkColumn(column, rowCount);

  const measured = columns.flatMap(({ field, values }) => (isVectorValues(values) ? [] : measureField(field, values)));
  const vectors = columns.flatMap(({ field, values }) => (isVectorValues(values) ? { field, values } : []));
  const outlined = columns.map(({ field, values }) => ({
    field,
    values: isVectorValues(values) ? { dimension: 1, floats: new Float32Array(rowCount) } : values,
  }));
  const wasm = loadParquetWasm();
  // writeParquet takes over both of its arguments, and frees them.
  const outline = wasm.writeParquet(
    wasm.Table.fromIPCStream(toArrowStream(rowCount, outlined)),
    propertiesFor(columns, measured, Math.min(rowGroupRows, rowCount)),
  );
  const bytes = vectors.length > 0 ? withVectors(outline, vectors, path) : withSeal(outline, path);
  return { bytes, metrics: { recordCount: rowCount, fileSizeBytes: bytes.length, columns: measured } };
}

/**
 * parquet-wasm cannot address a list's element. So the file's defaults are what vectors need (PLAIN and uncompressed,
 * which makes a row one range read), and each primitive column departs from them.
 */
function propertiesFor(
  columns: readonly Column[],
  measured: readonly ColumnMetrics[],
  rowGroupRows: number,
): WriterProperties {
  const { WriterPropertiesBuilder, Compression, EnabledStatistics, WriterVersion } = loadParquetWasm();
  // Readers take Parquet's bounds to cover every value, and would skip the NaNs that those leave out.
  const withNaN = new Set(measured.flatMap(({ fieldId, nanCount }) => (nanCount ? [fieldId] : [])));
  let builder = new WriterPropertiesBuilder()
    .setWriterVersion(WriterVersion.V1)
    .setMaxRowGroupSize(rowGroupRows)
    .setCompression(Compression.UNCOMPRESSED)
    .setDictionaryEnabled(false)
    .setStatisticsEnabled(EnabledStatistics.None);
  for (const { field } of columns) {
    if (typeof field.type !== "string") continue;
    builder = builder
      .setColumnCompression(field.name, Compression.SNAPPY)
      .setColumnDictionaryEnabled(field.name, true)
      .setColumnStatisticsEnabled(field.name, withNaN.has(field.id) ? EnabledStatistics.None : EnabledStatistics.Page);
  }
  return builder.build();
}
