import { type DecodedArray, parquetRead, type SchemaElement, type SchemaTree } from "hyparquet";
import { messageOf, SeracError } from "../../base/errors.js";
import { fromBigEndian } from "../decimal.js";
import { damagedParquet, type Footer, type FooterChunk, parseFooter } from "./footer.js";

// Columns of one file are decoded one by one, and a wide file's footer costs more to parse than a small column.
const parsedFooters = new WeakMap<Uint8Array, Footer>();

function parseOnce(footer: Uint8Array, key: string | undefined): Footer {
  const parsed = parsedFooters.get(footer) ?? parseFooter(footer, key);
  parsedFooters.set(footer, parsed);
  return parsed;
}

/**
 * One column's values, from the ranges that `describeLayout` gives. They are as `writeParquet` takes them, but a long
 * or timestamptz is always a bigint. As Iceberg's projection rules have it, a column that the file lacks is all null.
 * `key` names the file in errors.
 */
export async function decodeColumn(
  footer: Uint8Array,
  fieldId: number,
  chunks: readonly Uint8Array[],
  key?: string,
): Promise<unknown[]> {
  const { metadata, columns } = parseOnce(footer, key);
  const groupCount = metadata.row_groups.length;
  if (columns.has(fieldId) && chunks.length !== groupCount) {
    throw damagedColumn(key, fieldId, `${chunks.length} chunks were read for ${groupCount} row groups`);
  }
  const groups: unknown[][] = [];
  for (let group = 0; group < groupCount; group++) {
    groups.push(await decodeRowGroup(footer, fieldId, group, chunks[group] ?? new Uint8Array(), key));
  }
  const values = groups.length === 1 ? groups[0]! : Array<unknown>().concat(...groups);
  if (values.length !== Number(metadata.num_rows)) {
    throw damagedColumn(key, fieldId, `it has ${values.length} values for ${metadata.num_rows} rows`);
  }
  return values;
}

/** As `decodeColumn`, for one row group, from its chunk alone. */
export async function decodeRowGroup(
  footer: Uint8Array,
  fieldId: number,
  group: number,
  chunk: Uint8Array,
  key?: string,
): Promise<unknown[]> {
  const parsed = parseOnce(footer, key);
  const groups = parsed.metadata.row_groups;
  const rowGroup = groups[group];
  if (!rowGroup) throw new SeracError("invalid", `a Parquet file of ${groups.length} row groups has no group ${group}`);
  const rowCount = Number(rowGroup.num_rows);
  const column = parsed.columns.get(fieldId);
  if (!column) return new Array<null>(rowCount).fill(null);

  try {
    const elements = elementsOf(column.schema);
    const values: unknown[] = [];
    for (const page of await decodeChunk(parsed, elements.map(unannotated), column.chunks[group]!, chunk)) {
      for (let row = 0; row < page.length; row++) values.push(page[row] ?? null);
    }
    if (values.length !== rowCount) throw new Error(`it has ${values.length} values for ${rowCount} rows`);
    const leaf = elements.at(-1)!;
    if (leaf.converted_type === "DECIMAL") return values.map((value) => mapLeaves(value, toUnscaled));
    // hyparquet leaves a null element undefined.
    const mayHoldNulls = elements.length > 1 && leaf.repetition_type === "OPTIONAL";
    return mayHoldNulls ? values.map((value) => mapLeaves(value, (item) => item)) : values;
  } catch (error) {
    throw damagedColumn(key, fieldId, messageOf(error), error);
  }
}

function damagedColumn(key: string | undefined, fieldId: number, problem: string, cause?: unknown): SeracError {
  return damagedParquet(key, `has a damaged column with field id ${fieldId}: ${problem}`, cause);
}

function elementsOf({ element, children }: SchemaTree): SchemaElement[] {
  return [element, ...children.flatMap(elementsOf)];
}

/** hyparquet would round these to doubles and Dates. Without their annotations it gives what is stored. */
function unannotated(element: SchemaElement): SchemaElement {
  const { converted_type: type } = element;
  const isRounded = type === "DECIMAL" || type === "DATE" || type === "TIMESTAMP_MICROS";
  return isRounded ? { ...element, converted_type: undefined, logical_type: undefined } : element;
}

function mapLeaves(value: unknown, convert: (leaf: unknown) => unknown): unknown {
  if (value === null || value === undefined) return null;
  return Array.isArray(value) ? value.map((item) => mapLeaves(item, convert)) : convert(value);
}

/** A decimal is stored as an int32, an int64 or bytes, by its precision. */
function toUnscaled(stored: unknown): unknown {
  if (stored instanceof Uint8Array) return fromBigEndian(stored);
  return typeof stored === "number" ? BigInt(stored) : stored;
}

/** Shows hyparquet a file of one chunk, so that it asks for no other bytes and looks at no other column. */
async function decodeChunk(
  { metadata }: Footer,
  elements: readonly SchemaElement[],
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
    metadata: {
      ...metadata,
      schema: [{ ...metadata.schema[0]!, num_children: 1 }, ...elements],
      num_rows: rowGroup.num_rows,
      row_groups: [{ ...rowGroup, columns: [chunk] }],
    },
    onChunk: ({ columnData }) => pages.push(columnData),
  });
  return pages;
}
