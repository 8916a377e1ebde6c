import type { Json } from "../../base/json.js";
import type { Pacer } from "../../base/pacer.js";
import type { RangeReader } from "../../storage/range-reader.js";
import { decodeRowGroup } from "../../tables/parquet/read-column.js";
import { type Column, OVERFLOW_FIELD, parseMetadata } from "../columns.js";
import { type Cell, cellReaderOf } from "../fields/column-types.js";
import type { DataFileRef } from "../root.js";
import { readCheckedRanges } from "./checked-reads.js";
import type { FileLayout, RowGroupLayout } from "./segment-format.js";

/** One Parquet file of a segment. */
export interface DataFile {
  readonly firstPlace: number;
  readonly partition: DataFileRef["partition"];
  readonly layout: FileLayout;
  readonly reader: RangeReader;
}

/** The unit of pruning, and of reading a field. */
export interface RowGroup {
  readonly file: DataFile;
  /** Within its file. */
  readonly ordinal: number;
  readonly firstPlace: number;
  readonly layout: RowGroupLayout;
}

export function rowGroupsOf(file: DataFile): RowGroup[] {
  let place = file.firstPlace;
  return file.layout.rowGroups.map((layout, ordinal) => {
    const firstPlace = place;
    place += layout.rowCount;
    return { file, ordinal, firstPlace, layout };
  });
}

/** Takes a field's value in one row, and returns the work that this was, in the units of a Pacer. */
export type FieldSink = (place: number, value: Json) => number;

/** Gives each sink its field's values in a row group, whether they are in a typed column or in the overflow. */
export async function readFields(
  { file, ordinal, firstPlace, layout }: RowGroup,
  sinks: ReadonlyMap<string, FieldSink>,
  columns: readonly Column[],
  pacer: Pacer,
): Promise<void> {
  const typed = columns.filter(({ field, id }) => sinks.has(field) && layout.chunks[id]);
  const mayOverflow = file.layout.overflowFields?.some((field) => sinks.has(field)) ?? true;
  const ids = [...typed.map(({ id }) => id), ...(mayOverflow ? [OVERFLOW_FIELD.id] : [])];
  if (ids.length === 0) return;
  const [footer, ...chunks] = await readCheckedRanges(file.reader, [
    file.layout.footer,
    ...ids.map((id) => layout.chunks[id]!),
  ]);
  // The bytes are those that were written from cells.
  const decode = async (at: number): Promise<Cell[]> =>
    (await decodeRowGroup(footer!, ids[at]!, ordinal, chunks[at]!, file.reader.key)) as Cell[];

  for (const [at, { field, type }] of typed.entries()) {
    const sink = sinks.get(field)!;
    const cells = await decode(at);
    const toJson = cellReaderOf(type);
    for (let i = 0; i < cells.length; i++) {
      const cell = cells[i]!;
      if (cell !== null && pacer.spend(sink(firstPlace + i, toJson(cell)))) await pacer.rest();
    }
  }
  for (const [i, json] of (mayOverflow ? await decode(typed.length) : []).entries()) {
    if (typeof json !== "string") continue;
    for (const [field, value] of Object.entries(parseMetadata(json)!)) sinks.get(field)?.(firstPlace + i, value);
    if (pacer.spend(1 + json.length / 16)) await pacer.rest();
  }
}
