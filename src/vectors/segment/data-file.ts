import type { Pacer } from "../../base/pacer.js";
import type { RangeReader } from "../../storage/range-reader.js";
import { decodeColumn } from "../../tables/parquet/read-column.js";
import { type Cell, type Column, OVERFLOW_FIELD, parseMetadata } from "../columns.js";
import { readCheckedRanges } from "./checked-reads.js";
import type { PostingsBuilder } from "./postings.js";
import type { FileLayout } from "./segment-format.js";

/** One Parquet file of a segment. */
export interface DataFile {
  /** The segment's number for the file's first row. */
  readonly firstRow: number;
  readonly layout: FileLayout;
  readonly reader: RangeReader;
}

/**
 * Adds each row's value of some fields to that field's builder, whether it is in a typed column or in the overflow.
 * All the bytes are fetched together, and decoded a column at a time.
 */
export async function readFields(
  file: DataFile,
  builders: ReadonlyMap<string, PostingsBuilder>,
  columns: readonly Column[],
  pacer: Pacer,
): Promise<void> {
  const { layout, firstRow } = file;
  const typed = columns.filter(({ field, id }) => builders.has(field) && layout.chunks[id]);
  const mayOverflow = layout.overflowFields?.some((field) => builders.has(field)) ?? true;
  const decode = await fetchColumns(file, [...typed.map(({ id }) => id), ...(mayOverflow ? [OVERFLOW_FIELD.id] : [])]);

  for (const { field, id } of typed) {
    const builder = builders.get(field)!;
    for (const [row, cell] of (await decode(id)).entries()) {
      if (cell !== null && pacer.spend(builder.add(firstRow + row, cell) / 4)) await pacer.rest();
    }
  }
  for (const [row, json] of (mayOverflow ? await decode(OVERFLOW_FIELD.id) : []).entries()) {
    if (typeof json !== "string") continue;
    for (const [field, value] of Object.entries(parseMetadata(json)!)) builders.get(field)?.add(firstRow + row, value);
    if (pacer.spend(1 + json.length / 16)) await pacer.rest();
  }
}

async function fetchColumns(
  { layout, reader }: DataFile,
  ids: readonly number[],
): Promise<(id: number) => Promise<Cell[]>> {
  const ranges = ids.length === 0 ? [] : [layout.footer, ...ids.flatMap((id) => layout.chunks[id]!)];
  const pieces = await readCheckedRanges(reader, ranges);
  return async (id) => {
    const chunks = layout.chunks[id]!.map((range) => pieces[ranges.indexOf(range)]!);
    // The bytes are those that were written from cells.
    return (await decodeColumn(pieces[0]!, id, chunks, reader.key)) as Cell[];
  };
}
