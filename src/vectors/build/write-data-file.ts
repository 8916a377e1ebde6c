import { checksum } from "../../base/bytes.js";
import type { ByteRange } from "../../storage/store.js";
import { describeLayout, locateVectorPages } from "../../tables/parquet/layout.js";
import { writeParquet } from "../../tables/parquet/write-parquet.js";
import type { AddedFile } from "../../tables/table.js";
import { type Column, fieldOf, KEY_FIELD, OVERFLOW_FIELD, splitMetadata, VECTOR_FIELD } from "../columns.js";
import type { ColumnType } from "../fields/column-types.js";
import { measureRows } from "../fields/row-stats.js";
import type { DataFileRef } from "../root.js";
import type { Metadata } from "../row.js";
import type { CheckedRange, FileLayout } from "../segment/segment-format.js";
import { type JobObjects, writeWholeFile } from "./job.js";

export interface FilePlan {
  readonly key: string;
  readonly partition: DataFileRef["partition"];
  readonly columns: readonly Column[];
  readonly dimension: number;
  readonly rowGroupRows: number;
  /** The fields that get statistics, with their declared types. */
  readonly measured: ReadonlyMap<string, ColumnType | undefined>;
}

export interface FileRows {
  readonly keys: readonly string[];
  readonly metadata: readonly (Metadata | undefined)[];
  readonly floats: Float32Array;
}

export interface WrittenFile {
  readonly ref: DataFileRef;
  readonly added: AddedFile;
  readonly layout: FileLayout;
}

const MAX_LISTED_OVERFLOW_FIELDS = 64;

export async function writeDataFile(objects: JobObjects, plan: FilePlan, rows: FileRows): Promise<WrittenFile> {
  const { key, partition, columns, dimension, rowGroupRows } = plan;
  const rowCount = rows.keys.length;
  const { cells, overflow, overflowFields } = splitMetadata(columns, rows.metadata);
  const filled = columns.filter((column) => cells.has(column.id));
  const { bytes, metrics } = await writeParquet(
    rowCount,
    [
      { field: KEY_FIELD, values: rows.keys },
      { field: VECTOR_FIELD, values: { dimension, floats: rows.floats } },
      { field: OVERFLOW_FIELD, values: overflow },
      ...filled.map((column) => ({ field: fieldOf(column), values: cells.get(column.id)! })),
    ],
    { rowGroupRows },
  );

  const { footer, chunks } = describeLayout(bytes, key);
  const checked = ({ offset, length }: ByteRange): CheckedRange => ({
    offset,
    length,
    checksum: checksum(bytes.subarray(offset, offset + length)),
  });
  const layout: FileLayout = {
    vectorPages: locateVectorPages(bytes, VECTOR_FIELD.id, dimension).map((page) => [page.firstRow, page.offset]),
    footer: checked(footer),
    rowGroups: Array.from({ length: Math.ceil(rowCount / rowGroupRows) }, (_, group) => {
      const metadata = rows.metadata.slice(group * rowGroupRows, (group + 1) * rowGroupRows);
      return {
        rowCount: metadata.length,
        chunks: Object.fromEntries([OVERFLOW_FIELD, ...filled].map(({ id }) => [id, checked(chunks.get(id)![group]!)])),
        stats: measureRows(metadata, plan.measured),
      };
    }),
    overflowFields: overflowFields.size <= MAX_LISTED_OVERFLOW_FIELDS ? [...overflowFields] : undefined,
  };
  const ref = { ...(await writeWholeFile(objects, key, bytes, rowCount)), partition };
  return { ref, added: { key, content: "data", metrics, partition }, layout };
}
