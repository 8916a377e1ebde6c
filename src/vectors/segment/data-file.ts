import type { Json } from "../../base/json.js";
import type { RangeReader } from "../../storage/range-reader.js";
import { decodeColumn } from "../../tables/parquet/read-column.js";
import { type Cell, type Column, OVERFLOW_FIELD, parseMetadata, valueOf } from "../columns.js";
import { readCheckedRanges } from "./checked-reads.js";
import type { FileLayout } from "./segment-format.js";

/** One Parquet file of a segment. */
export interface DataFile {
  /** The segment's number for the file's first row. */
  readonly firstRow: number;
  readonly layout: FileLayout;
  readonly reader: RangeReader;
}

/** Calls `visit` for each row of the file that has the field, whether in its typed column or in the overflow. */
export async function readField(
  file: DataFile,
  field: string,
  column: Column | undefined,
  visit: (row: number, value: Json) => void,
): Promise<void> {
  const mayOverflow = file.layout.overflowFields?.includes(field) ?? true;
  const [cells, overflow] = await Promise.all([
    column ? readColumn(file, column.id) : [],
    mayOverflow ? readColumn(file, OVERFLOW_FIELD.id) : [],
  ]);
  cells.forEach((cell, row) => {
    if (cell !== null) visit(file.firstRow + row, cell);
  });
  const name = JSON.stringify(field);
  overflow.forEach((json, row) => {
    const value = typeof json === "string" && json.includes(name) ? valueOf(parseMetadata(json), field) : undefined;
    if (value !== undefined) visit(file.firstRow + row, value);
  });
}

async function readColumn({ layout, reader }: DataFile, fieldId: number): Promise<Cell[]> {
  const chunks = layout.chunks[fieldId];
  if (!chunks) return [];
  const [footer, ...pieces] = await readCheckedRanges(reader, [layout.footer, ...chunks]);
  // The bytes are those that were written from cells.
  return (await decodeColumn(footer!, fieldId, pieces, reader.key)) as Cell[];
}
