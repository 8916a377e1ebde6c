import { asBuffer } from "../base/bytes.js";
import { type DataFile, FileContent } from "./manifest.js";
import type { ColumnMetrics, FileMetrics } from "./metrics.js";
import type { PartitionTuple } from "./partition-tuple.js";

/** The manifest's record of a Parquet data file. */
export function describeFile(path: string, partition: PartitionTuple, metrics: FileMetrics): DataFile {
  const byField = <T>(pick: (column: ColumnMetrics) => T | undefined): { key: number; value: T }[] =>
    metrics.columns.flatMap((column) => {
      const value = pick(column);
      return value === undefined ? [] : [{ key: column.fieldId, value }];
    });
  return {
    content: FileContent.data,
    file_path: path,
    file_format: "PARQUET",
    partition,
    record_count: metrics.recordCount,
    file_size_in_bytes: metrics.fileSizeBytes,
    column_sizes: null,
    value_counts: byField((column) => column.valueCount),
    null_value_counts: byField((column) => column.nullCount),
    nan_value_counts: byField((column) => column.nanCount),
    lower_bounds: byField(({ lowerBound }) => lowerBound && asBuffer(lowerBound)),
    upper_bounds: byField(({ upperBound }) => upperBound && asBuffer(upperBound)),
    key_metadata: null,
    split_offsets: null,
    equality_ids: null,
    sort_order_id: null,
    referenced_data_file: null,
  };
}
