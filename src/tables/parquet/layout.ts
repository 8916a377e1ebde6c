import { readOffsetIndex } from "hyparquet";
import { SeracError } from "../../base/errors.js";
import type { ByteRange } from "../../storage/store.js";
import { damagedParquet, type FooterChunk, parseFooter } from "./footer.js";

export interface ParquetLayout {
  readonly footer: ByteRange;
  /** By top-level field id, one range for each row group. */
  readonly chunks: Map<number, ByteRange[]>;
  /** How many rows each row group has. */
  readonly groupRows: number[];
}

/** Row r of this page lies at `offset + (r - firstRow) * dimension * 4`. */
export interface VectorPage {
  readonly firstRow: number;
  readonly offset: number;
}

const FLOAT_BYTES = Float32Array.BYTES_PER_ELEMENT;

/** The byte ranges that `decodeColumn` needs, from a whole file. */
export function describeLayout(bytes: Uint8Array, key?: string): ParquetLayout {
  const { lengthBytes, columns, metadata } = parseFooter(bytes, key);
  return {
    footer: { offset: bytes.length - lengthBytes, length: lengthBytes },
    chunks: new Map([...columns].map(([id, { chunks }]) => [id, chunks.map(({ range }) => range)])),
    groupRows: metadata.row_groups.map((group) => Number(group.num_rows)),
  };
}

/** The pages of a vector column, in row order, from a whole file. */
export function locateVectorPages(bytes: Uint8Array, fieldId: number, dimension: number): VectorPage[] {
  const column = parseFooter(bytes).columns.get(fieldId);
  if (!column) throw new SeracError("invalid", `the Parquet file has no column with field id ${fieldId}`);
  const pages: VectorPage[] = [];
  let groupStart = 0;
  for (const chunk of column.chunks) {
    checkVectorChunk(chunk, fieldId, dimension);
    const groupRows = Number(chunk.rowGroup.num_rows);
    const locations = readPageLocations(bytes, chunk);
    locations.forEach(({ firstRow, end }, i) => {
      const rows = (locations[i + 1]?.firstRow ?? groupRows) - firstRow;
      // A page is its header, then its levels, then its values, so the floats are found from its end.
      pages.push({ firstRow: groupStart + firstRow, offset: end - rows * dimension * FLOAT_BYTES });
    });
    groupStart += groupRows;
  }
  return pages;
}

function checkVectorChunk({ chunk, rowGroup }: FooterChunk, fieldId: number, dimension: number): void {
  const column = chunk.meta_data;
  const isPlain = column?.encodings.every((encoding) => encoding === "PLAIN" || encoding === "RLE");
  if (column?.type !== "FLOAT" || column.codec !== "UNCOMPRESSED" || !isPlain || !chunk.offset_index_length) {
    throw new SeracError(
      "unsupported",
      `field ${fieldId} is not stored as plain, uncompressed floats with page offsets`,
    );
  }
  if (column.num_values !== rowGroup.num_rows * BigInt(dimension)) {
    throw new SeracError(
      "invalid",
      `field ${fieldId} has ${column.num_values} floats in ${rowGroup.num_rows} rows, so its dimension is not ${dimension}`,
    );
  }
}

function readPageLocations(bytes: Uint8Array, { chunk }: FooterChunk): { firstRow: number; end: number }[] {
  try {
    const start = bytes.byteOffset + Number(chunk.offset_index_offset);
    const view = new DataView(bytes.buffer, start, chunk.offset_index_length);
    return readOffsetIndex({ view, offset: 0 }).page_locations.map((page) => ({
      firstRow: Number(page.first_row_index),
      end: Number(page.offset) + page.compressed_page_size,
    }));
  } catch (error) {
    throw damagedParquet(undefined, "has a damaged page index", error);
  }
}
