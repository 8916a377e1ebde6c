import type { WriterProperties } from "parquet-wasm/node";
import { SeracError } from "../../base/errors.js";
import { type ColumnMetrics, type FileMetrics, measureColumn, type PrimitiveValue } from "../metrics.js";
import { toArrowStream } from "./arrow-stream.js";
import { checkColumn, type Column } from "./columns.js";
import { loadParquetWasm } from "./libraries.js";

export type { FileMetrics } from "../metrics.js";
export type { CellValue, Column, ColumnValues, VectorValues } from "./columns.js";

export interface ParquetFile {
  /** The whole of its buffer, so a worker can transfer it. */
  readonly bytes: Uint8Array;
  readonly metrics: FileMetrics;
}

/** The values are read before this returns its promise, so they may be views of memory that is about to be reused. */
export async function writeParquet(rowCount: number, columns: readonly Column[]): Promise<ParquetFile> {
  if (!Number.isInteger(rowCount) || rowCount < 1 || columns.length === 0) {
    throw new SeracError(
      "invalid",
      `a Parquet file needs a row and a column; got ${rowCount} rows and ${columns.length} columns`,
    );
  }
  for (const column of columns) checkColumn(column, rowCount);

  const wasm = loadParquetWasm();
  // writeParquet takes over both of its arguments, and frees them.
  const bytes = wasm.writeParquet(wasm.Table.fromIPCStream(toArrowStream(rowCount, columns)), propertiesFor(columns));
  return { bytes, metrics: { recordCount: rowCount, fileSizeBytes: bytes.length, columns: columns.flatMap(measure) } };
}

/**
 * parquet-wasm cannot address a list's element. So the file's defaults are what vectors need (PLAIN and uncompressed,
 * which makes a row one range read), and each primitive column departs from them.
 */
function propertiesFor(columns: readonly Column[]): WriterProperties {
  const { WriterPropertiesBuilder, Compression, EnabledStatistics, WriterVersion } = loadParquetWasm();
  let builder = new WriterPropertiesBuilder()
    .setWriterVersion(WriterVersion.V1)
    .setCompression(Compression.UNCOMPRESSED)
    .setDictionaryEnabled(false)
    .setStatisticsEnabled(EnabledStatistics.None);
  for (const { field } of columns) {
    if (typeof field.type !== "string") continue;
    builder = builder
      .setColumnCompression(field.name, Compression.SNAPPY)
      .setColumnDictionaryEnabled(field.name, true)
      .setColumnStatisticsEnabled(field.name, EnabledStatistics.Page);
  }
  return builder.build();
}

function measure({ field, values }: Column): ColumnMetrics[] {
  if (typeof field.type !== "string") return [];
  // checkColumn has seen that a primitive column holds primitives.
  return [measureColumn(field.id, field.type, values as readonly (PrimitiveValue | null)[])];
}
