import { corrupt } from "../../base/errors.js";
import { type DataFile, FileContent } from "../manifest.js";
import { DELETED_PATH, DELETED_POSITION } from "../position-deletes.js";
import { inParallel } from "../table-files.js";
import { decodeOnce } from "./decoded-files.js";
import { decodeDeletionVector } from "./deletion-vector.js";
import {
  checkUnencrypted,
  type FileReader,
  type IcebergTask,
  isDeletionVector,
  parquetSourceOf,
} from "./iceberg-task.js";
import { readParquetRows } from "./parquet/read-rows.js";
import { concatPositions } from "./roaring.js";

/** Of a larger delete file, only the row groups that can name the data file are read. */
const MAX_ROWS_READ_WHOLE = 4_000_000;
const NONE = new Float64Array();

/** The rows of the task's file that are deleted by position: ascending, each once. The result must not be changed. */
export async function deletedPositionsOf(files: FileReader, task: IcebergTask): Promise<Float64Array> {
  const deletes = task.deletes.map(({ entry }) => entry.data_file);
  const parts = await inParallel(
    deletes.filter(({ content }) => content === FileContent.positionDeletes),
    async (file) =>
      isDeletionVector(file)
        ? readVector(files, file, task)
        : ((await readDeleteFile(files, file, task)).get(task.path) ?? NONE),
  );
  const all = parts.length === 1 ? parts[0]! : concatPositions(parts).sort();
  // A position past the end names no row.
  return all.filter((position, i) => position < task.recordCount && position !== all[i - 1]);
}

function readVector(files: FileReader, file: DataFile, task: IcebergTask): Promise<Float64Array> {
  const { file_path: path, content_offset: offset, content_size_in_bytes: length, record_count: count } = file;
  checkUnencrypted(file);
  if (typeof offset !== "number" || !length || offset < 0 || length < 0) {
    throw corrupt(path, "is listed without the place of its deletion vector");
  }
  if (count > task.recordCount) throw corrupt(path, `deletes ${count} rows of a file that has ${task.recordCount}`);
  return decodeOnce(
    files,
    `vector ${offset} ${length} ${count} ${path}`,
    async () => decodeDeletionVector(path, await files.read(path, { offset, length }), count),
    (positions) => positions.byteLength,
  );
}

type PositionsByPath = ReadonlyMap<string, Float64Array>;

function readDeleteFile(files: FileReader, file: DataFile, task: IcebergTask): Promise<PositionsByPath> {
  if (file.record_count > MAX_ROWS_READ_WHOLE) return decodeDeleteFile(files, file, task.path);
  return decodeOnce(
    files,
    `positions ${file.file_size_in_bytes} ${file.file_path}`,
    () => decodeDeleteFile(files, file),
    (byPath) => [...byPath].reduce((sum, [path, positions]) => sum + 200 + path.length + positions.byteLength, 0),
  );
}

async function decodeDeleteFile(files: FileReader, file: DataFile, onlyPath?: string): Promise<PositionsByPath> {
  const fields = [DELETED_PATH, DELETED_POSITION];
  const batches = readParquetRows(parquetSourceOf(files, file), {
    fields,
    recordCount: file.record_count,
    pruning: onlyPath ? { fields, filter: { kind: "in", fieldId: DELETED_PATH.id, values: [onlyPath] } } : undefined,
  });
  const byPath = new Map<string, number[]>();
  for await (const { columns } of batches) {
    columns[0]!.forEach((path, i) => {
      const position = columns[1]![i];
      if (typeof path !== "string" || typeof position !== "bigint" || position < 0n) {
        throw corrupt(file.file_path, `deletes the impossible position ${String(position)} of ${String(path)}`);
      }
      if (path !== (onlyPath ?? path)) return;
      if (!byPath.has(path)) byPath.set(path, []);
      byPath.get(path)!.push(Number(position));
    });
  }
  return new Map([...byPath].map(([path, positions]) => [path, Float64Array.from(positions).sort()]));
}
