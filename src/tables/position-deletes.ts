import { SeracError } from "../base/errors.js";
import { damagedParquet } from "./parquet/footer.js";
import { describeLayout } from "./parquet/layout.js";
import { decodeColumn } from "./parquet/read-column.js";
import { type ParquetFile, writeParquet } from "./parquet/write-parquet.js";
import { serializeBound } from "./primitive-value.js";
import type { NestedField } from "./schema.js";

export const DELETED_PATH: NestedField = { id: 2147483546, name: "file_path", required: true, type: "string" };
export const DELETED_POSITION: NestedField = { id: 2147483545, name: "pos", required: true, type: "long" };
const MAX_POSITION = 2n ** 32n - 1n;

/** A delete file aimed at one data file. `dataFilePath` comes from `pathOf`; `ownPath` is where this file will lie. */
export async function writePositionDeletes(
  dataFilePath: string,
  positions: Uint32Array,
  ownPath?: string,
): Promise<ParquetFile> {
  const unsorted = positions.findIndex((position, i) => i > 0 && position <= positions[i - 1]!);
  if (unsorted >= 0) {
    throw new SeracError(
      "invalid",
      `deleted positions must ascend, but ${positions[unsorted]} follows ${positions[unsorted - 1]}`,
    );
  }
  const { bytes, metrics } = await writeParquet(
    positions.length,
    [
      { field: DELETED_PATH, values: new Array<string>(positions.length).fill(dataFilePath) },
      { field: DELETED_POSITION, values: Array.from(positions) },
    ],
    { path: ownPath },
  );
  // Engines match a delete file with its data file by equal bounds. Truncated ones would match every file.
  const path = serializeBound("string", dataFilePath);
  const columns = metrics.columns.map((column) =>
    column.fieldId === DELETED_PATH.id ? { ...column, lowerBound: path, upperBound: path } : column,
  );
  return { bytes, metrics: { ...metrics, columns } };
}

/** The positions in a delete file that is aimed at one data file. `key` names the file in errors. */
export async function readPositionDeletes(bytes: Uint8Array, key?: string): Promise<Uint32Array> {
  const ranges = describeLayout(bytes, key).chunks.get(DELETED_POSITION.id);
  if (!ranges) throw damagedParquet(key, "is no position delete file: it has no pos column");
  const chunks = ranges.map(({ offset, length }) => bytes.subarray(offset, offset + length));
  const values = await decodeColumn(bytes, DELETED_POSITION.id, chunks, key);
  const positions = new Uint32Array(values.length);
  values.forEach((value, i) => {
    if (typeof value !== "bigint" || value < 0n || value > MAX_POSITION) {
      throw damagedParquet(key, `deletes the impossible position ${String(value)}`);
    }
    positions[i] = Number(value);
  });
  return positions;
}
