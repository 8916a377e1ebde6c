import { type DecodedArray, parquetRead } from "hyparquet";
import { messageOf } from "../../base/errors.js";
import { damagedParquet, type Footer, type FooterChunk, parseFooter } from "./footer.js";

// Columns of one file are decoded one by one, and a wide file's footer costs more to parse than a small column.
const parsedFooters = new WeakMap<Uint8Array, Footer>();

/**
 * One column's values, from the ranges that `describeLayout` gives. A long is a bigint. As Iceberg's projection rules
 * have it, a column that the file lacks is all null. `key` names the file in errors.
 */
export async function decodeColumn(
  footer: Uint8Array,
  fieldId: number,
  chunks: readonly Uint8Array[],
  key?: string,
): Promise<unknown[]> {
  const parsed = parsedFooters.get(footer) ?? parseFooter(footer, key);
  parsedFooters.set(footer, parsed);
  const column = parsed.columns.get(fieldId);
  const rowCount = Number(parsed.metadata.num_rows);
  if (!column) return new Array<null>(rowCount).fill(null);

  const values: unknown[] = [];
  try {
    if (chunks.length !== column.chunks.length) {
      throw new Error(`${chunks.length} chunks were read for ${column.chunks.length} row groups`);
    }
    for (const [i, chunk] of column.chunks.entries()) {
      for (const page of await decodeChunk(parsed, column.name, chunk, chunks[i]!)) {
        for (let row = 0; row < page.length; row++) values.push(page[row] ?? null);
      }
    }
    if (values.length !== rowCount) throw new Error(`it has ${values.length} values for ${rowCount} rows`);
  } catch (error) {
    throw damagedParquet(key, `has a damaged column with field id ${fieldId}: ${messageOf(error)}`, error);
  }
  return values;
}

/** Shows hyparquet a file of one chunk, so that it asks for no other bytes. */
async function decodeChunk(
  { metadata }: Footer,
  name: string,
  { rowGroup, chunk, range }: FooterChunk,
  bytes: Uint8Array,
): Promise<DecodedArray[]> {
  if (bytes.length !== range.length) throw new Error(`a chunk has ${bytes.length} of its ${range.length} bytes`);
  const pages: DecodedArray[] = [];
  await parquetRead({
    file: {
      byteLength: range.offset + range.length,
      slice: (start, end = Infinity) => new Uint8Array(bytes.subarray(start - range.offset, end - range.offset)).buffer,
    },
    metadata: { ...metadata, num_rows: rowGroup.num_rows, row_groups: [{ ...rowGroup, columns: [chunk] }] },
    columns: [name],
    onChunk: ({ columnData }) => pages.push(columnData),
  });
  return pages;
}
