// parquet-wasm turns a file into Arrow batches. It holds one row group as stored, and decodes it a batch at a time.
import { open } from "node:fs/promises";
import { resolve } from "node:path";
import type { RecordBatch as ArrowBatch } from "apache-arrow";
import { type FileMetaData, parquetSchema, type RowGroup, type SchemaElement, type SchemaTree } from "hyparquet";
import { asBuffer, GIB, MIB } from "../../base/bytes.js";
import { SeracError } from "../../base/errors.js";
import { loadArrow } from "../../tables/parquet/libraries.js";
import { unreadable } from "../source.js";
import { badColumn, damaged, unfitType } from "./failures.js";
import { checkHeader } from "./ipc-header.js";
import { ParquetThread } from "./parquet-thread.js";
import type { RecordBatch } from "./record-batch.js";
import { BYTES_PER_BATCH, RowMaker, ROWS_PER_BATCH } from "./rows.js";

const MAGIC = "PAR1";
/** WebAssembly has 4 GiB, and no single allocation in it may reach 2. */
const MAX_GROUP_BYTES = 2 * GIB - MIB;
const SMALL_FILE_BYTES = 32 * MIB;
/** What the two physical types of bytes may stand for. */
const BYTE_ANNOTATIONS: Readonly<Record<string, readonly string[]>> = {
  BYTE_ARRAY: ["STRING", "UTF8", "ENUM", "JSON", "DECIMAL", "NULL"],
  FIXED_LEN_BYTE_ARRAY: ["UUID", "FLOAT16", "DECIMAL", "NULL"],
};

/** A file without rows gives one empty batch. `forTable`, plain bytes come as hex, and maps keep their nulls. */
export function readParquetFile(path: string, forTable = false): AsyncGenerator<RecordBatch> {
  return readInThread(path, (thread) => batchesOf(thread, path, forTable));
}

/** Lends `read` a thread, and words what goes wrong in it. */
export async function* readInThread<T>(
  path: string,
  read: (thread: ParquetThread) => AsyncIterable<T>,
): AsyncGenerator<T> {
  const size = await checkMagic(path);
  const thread = ParquetThread.take();
  try {
    yield* read(thread);
  } catch (error) {
    if (!(error instanceof Error && error.name === "RuntimeError")) throw damaged(path, error);
    const causes = "it is damaged, its rows are too large to hold, or DuckDB wrote it with parquet_version V2";
    throw new SeracError("invalid", `${path} cannot be decoded: ${causes}`, { cause: error });
  } finally {
    await ParquetThread.release(thread, size <= SMALL_FILE_BYTES);
  }
}

async function* batchesOf(thread: ParquetThread, path: string, forTable: boolean): AsyncGenerator<RecordBatch> {
  const { tableFromIPC } = loadArrow();
  const { metadata, schema } = await thread.call("open", resolve(path));
  const { children: columns } = parquetSchema(metadata);
  if (columns.length === 0) throw new SeracError("invalid", `${path} has no columns`);
  const bytesColumns = new Set(
    columns.filter((column) => forTable && hasOnlyPlainBytes(column)).map(({ element }) => element.name),
  );
  const options = { isParquet: true, forTable, takesBytes: (column: string) => bytesColumns.has(column) };
  for (const column of columns) checkTypes(column, column.element.name, path, bytesColumns.has(column.element.name));
  checkGroups(metadata, path);
  checkHeader(asBuffer(schema).subarray(8), path);

  // A batch's own schema is used, since it has plain strings where the file's has views.
  let maker: RowMaker | undefined;
  for await (const batch of arrowBatchesOf(thread, metadata)) {
    maker ??= new RowMaker(batch.schema, path, options);
    for await (const { columns, rows } of maker.rowsOf(batch)) yield { columns, rows };
  }
  maker ??= new RowMaker(tableFromIPC(schema).schema, path, options);
  for (const { columns, rows } of maker.finish()) yield { columns, rows };
}

/** Of the file that the thread has open. By default, with all its columns. */
export async function* arrowBatchesOf(
  thread: ParquetThread,
  metadata: FileMetaData,
  columns?: string[],
): AsyncGenerator<ArrowBatch> {
  for (const [at, group] of metadata.row_groups.entries()) {
    let left = Number(group.num_rows);
    if (left === 0) continue;
    await thread.call("startGroup", at, batchSizeOf(group), columns);
    for (let stream; (stream = await thread.call("nextBatch"));) {
      for (const batch of loadArrow().tableFromIPC(stream).batches) {
        left -= batch.numRows;
        yield batch;
      }
    }
    if (left !== 0) throw new Error(`a row group does not have the ${group.num_rows} rows that it claims`);
  }
}

/** Returns the file's size. */
async function checkMagic(path: string): Promise<number> {
  const [start, end] = [Buffer.alloc(MAGIC.length), Buffer.alloc(MAGIC.length)];
  let file, size;
  try {
    file = await open(path);
    ({ size } = await file.stat());
    await file.read(start, 0, start.length, 0);
    await file.read(end, 0, end.length, Math.max(0, size - end.length));
  } catch (cause) {
    throw unreadable(path, cause);
  } finally {
    await file?.close();
  }
  if (String(start) === "PARE") throw new SeracError("invalid", `${path} is encrypted Parquet, which cannot be read`);
  if (String(start) !== MAGIC) throw new SeracError("invalid", `${path} is not a Parquet file`);
  if (String(end) !== MAGIC) throw damaged(path, "it has no footer");
  return size;
}

function annotationOf({ logical_type: logical, converted_type: converted }: SchemaElement): string | undefined {
  return logical?.type ?? converted;
}

/** In Arrow's schema, UUIDs and enums look like any other bytes, and an interval has lost its months. */
function checkTypes({ element, children }: SchemaTree, column: string, path: string, takesBytes: boolean): void {
  const annotation = annotationOf(element);
  if (annotation === "INTERVAL") {
    throw badColumn(path, column, "has Parquet's type INTERVAL, which cannot be read; cast it to a string or drop it");
  }
  const allowed = BYTE_ANNOTATIONS[element.type ?? ""];
  if (
    annotation === "VARIANT" ||
    (allowed && (annotation === undefined ? !takesBytes : !allowed.includes(annotation)))
  ) {
    throw unfitType(path, column, annotation ?? "binary");
  }
  for (const child of children) checkTypes(child, column, path, takesBytes);
}

/** Whether all that Arrow's schema shows of a column as bytes really is bytes. */
function hasOnlyPlainBytes({ element, children }: SchemaTree): boolean {
  const isDisguised = element.type === "INT96" || ["UUID", "ENUM", "JSON"].includes(annotationOf(element) ?? "");
  return !isDisguised && children.every(hasOnlyPlainBytes);
}

export function checkGroups({ row_groups: groups, num_rows: rowCount }: FileMetaData, path: string): void {
  if (groups.reduce((sum, group) => sum + group.num_rows, 0n) !== rowCount) {
    throw new Error(`its row groups do not add up to its ${rowCount} rows`);
  }
  for (const { columns } of groups) {
    let bytes = 0;
    for (const { meta_data: chunk, crypto_metadata: crypto, file_path: otherFile } of columns) {
      const column = chunk?.path_in_schema[0] ?? "";
      if (crypto || otherFile) throw badColumn(path, column, "is encrypted or in another file, so it cannot be read");
      if (chunk?.codec === "LZO") throw badColumn(path, column, "is compressed with LZO; use Snappy or ZSTD");
      bytes += Number(chunk?.total_compressed_size);
    }
    if (bytes > MAX_GROUP_BYTES) {
      const advice = `the limit is ${MAX_GROUP_BYTES}, so write fewer rows in each`;
      throw new SeracError("invalid", `${path} has a row group of ${bytes} bytes; ${advice}`);
    }
  }
}

function batchSizeOf({ num_rows: rows, total_byte_size: bytes }: RowGroup): number {
  return Math.max(1, Math.min(ROWS_PER_BATCH, Math.floor((BYTES_PER_BATCH * Number(rows)) / (Number(bytes) || 1))));
}
