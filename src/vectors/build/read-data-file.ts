import { stringifyJson } from "../../base/json.js";
import { type Matrix, rowAddress } from "../../kernels/matrix.js";
import { describeLayout, locateVectorPages } from "../../tables/parquet/layout.js";
import { decodeColumn } from "../../tables/parquet/read-column.js";
import type { Cell } from "../fields/column-types.js";
import { type Column, joinMetadata, KEY_FIELD, OVERFLOW_FIELD, VECTOR_FIELD } from "../columns.js";
import type { ByteRange } from "../../storage/store.js";

/** Copies the vectors at some ascending positions of a data file into `target`, from `firstRow` on. */
export function copyVectors(file: Uint8Array, positions: Iterable<number>, target: Matrix, firstRow: number): void {
  const size = target.dimension * 4;
  const pages = locateVectorPages(file, VECTOR_FIELD.id, target.dimension);
  let page = 0;
  let row = firstRow;
  for (const position of positions) {
    while (position >= (pages[page + 1]?.firstRow ?? Infinity)) page++;
    const offset = pages[page]!.offset + (position - pages[page]!.firstRow) * size;
    target.arena.u8.set(file.subarray(offset, offset + size), rowAddress(target, row++));
  }
}

/** The keys and metadata at some positions of a data file. */
export async function readScalars(
  file: Uint8Array,
  columns: readonly Column[],
  positions: readonly number[],
): Promise<{ key: string; metadataJson: string }[]> {
  const layout = describeLayout(file);
  const bytesOf = ({ offset, length }: ByteRange): Uint8Array => file.subarray(offset, offset + length);
  const footer = bytesOf(layout.footer);
  // The file passed its checksum, so each column holds the type that it was written with.
  const decode = async <T>(id: number): Promise<T[]> =>
    (await decodeColumn(footer, id, layout.chunks.get(id)!.map(bytesOf))) as T[];

  const keys = await decode<string>(KEY_FIELD.id);
  const split = { overflow: await decode<string | null>(OVERFLOW_FIELD.id), cells: new Map<number, Cell[]>() };
  const filled = columns.filter(({ id }) => layout.chunks.has(id));
  for (const { id } of filled) split.cells.set(id, await decode<Cell>(id));
  return positions.map((position) => {
    const metadata = joinMetadata(filled, split, position);
    return { key: keys[position]!, metadataJson: metadata ? stringifyJson(metadata) : "" };
  });
}
