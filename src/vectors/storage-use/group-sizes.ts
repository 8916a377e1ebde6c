import pLimit from "p-limit";
import { Pacer } from "../../base/pacer.js";
import { type Footer, type FooterChunk, parseFooter } from "../../tables/parquet/footer.js";
import { type Column, VECTOR_FIELD } from "../columns.js";
import { type LiveRoot, textFieldOf } from "../root.js";
import { readCheckedRanges } from "../segment/checked-reads.js";
import { type DataFile, type FieldSink, readFields, type RowGroup } from "../segment/data-file.js";
import type { Segment } from "../segment/segment.js";
import { textOf } from "../text-postings.js";

export interface Tally {
  count: number;
  bytes: number;
}

/** Of all the rows of a row group, the deleted ones too. */
export interface GroupSizes {
  readonly group: RowGroup;
  readonly vectorColumnBytes: number;
  readonly textColumnBytes: number;
  /** The rows that have a text, and its length in UTF-8. */
  readonly texts: Readonly<Tally>;
}

const PARALLEL_FOOTERS = 16;
/** A column that is read is held whole, so there are fewer of these. */
export const PARALLEL_GROUPS = 8;

/** From the footers of a segment's files. A text is read only if it is a list, or lies in the overflow column. */
export async function measureGroups(root: LiveRoot, { rowGroups }: Segment): Promise<GroupSizes[]> {
  const field = textFieldOf(root);
  const column = root.columns.find((each) => each.field === field);
  const byFile = new Map<DataFile, RowGroup[]>(rowGroups.map(({ file }) => [file, []]));
  for (const group of rowGroups) byFile.get(group.file)!.push(group);

  const told = await pLimit(PARALLEL_FOOTERS).map(byFile, async ([{ reader, layout }, groups]) => {
    const footer = parseFooter((await readCheckedRanges(reader, [layout.footer]))[0]!, reader.key);
    return groups.map((group) => {
      const chunk = column && chunkOf(footer, column.id, group);
      return {
        group,
        vectorColumnBytes: chunkOf(footer, VECTOR_FIELD.id, group)!.range.length,
        textColumnBytes: chunk?.range.length ?? 0,
        texts: field !== undefined && mayOverflow(group, field) ? undefined : textsIn(column, chunk),
      };
    });
  });
  const pacer = new Pacer();
  return pLimit(PARALLEL_GROUPS).map(told.flat(), async (sizes) => ({
    ...sizes,
    texts: sizes.texts ?? (await readTexts(root, sizes.group, () => true, pacer)),
  }));
}

/** Tallies the texts at some places of a row group, from that one field. */
export async function readTexts(
  root: LiveRoot,
  group: RowGroup,
  isWanted: (place: number) => boolean,
  pacer: Pacer,
): Promise<Tally> {
  const tally = { count: 0, bytes: 0 };
  const field = textFieldOf(root);
  if (field === undefined) return tally;
  const sink: FieldSink = (place, value) => {
    const text = isWanted(place) ? textOf({ value }, "value") : undefined;
    if (text === undefined) return 0.1;
    tally.count++;
    tally.bytes += Buffer.byteLength(text);
    return 0.1 + text.length / 1000;
  };
  await readFields(group, new Map([[field, sink]]), root.columns, pacer);
  return tally;
}

export function mayOverflow({ file }: RowGroup, field: string): boolean {
  return file.layout.overflowFields?.includes(field) ?? true;
}

function chunkOf({ columns }: Footer, fieldId: number, { ordinal }: RowGroup): FooterChunk | undefined {
  return columns.get(fieldId)?.chunks[ordinal];
}

/** Undefined if the footer does not say. */
function textsIn(column: Column | undefined, chunk: FooterChunk | undefined): Tally | undefined {
  if (!chunk) return { count: 0, bytes: 0 };
  const { num_values: values = 0n, statistics, size_statistics: sizes } = chunk.chunk.meta_data ?? {};
  const [nulls, bytes] = [statistics?.null_count, sizes?.unencoded_byte_array_data_bytes];
  if (column?.type !== "string" || nulls === undefined || bytes === undefined) return undefined;
  return { count: Number(values - nulls), bytes: Number(bytes) };
}
