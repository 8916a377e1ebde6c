// Parquet and Arrow files as records.
import { createWriteStream } from "node:fs";
import { mkdtemp, rm } from "node:fs/promises";
import { tmpdir } from "node:os";
import { join } from "node:path";
import { pipeline } from "node:stream/promises";
import { messageOf, SeracError } from "../../base/errors.js";
import type { ColumnType } from "../../vectors/fields/column-types.js";
import { readArrow } from "../columnar/arrow-input.js";
import { readParquetFile } from "../columnar/parquet-file.js";
import type { RecordBatch } from "../columnar/record-batch.js";
import { BULK_COLUMNS, toUpsertRow } from "../columnar/upsert-row.js";
import { badInput } from "../source.js";
import type { FileBytes } from "./file-bytes.js";
import type { InputRecord } from "./input-record.js";

const EXPORT_COLUMNS: readonly string[] = Object.values(BULK_COLUMNS);

export function readArrowRecords(file: string, { chunks }: FileBytes, forTable = false): AsyncGenerator<InputRecord[]> {
  return recordsIn(file, readArrow(chunks, file, { forTable }), forTable);
}

export async function* readParquetRecords(
  file: string,
  bytes: FileBytes,
  forTable = false,
): AsyncGenerator<InputRecord[]> {
  if (!bytes.wasGzipped) return yield* recordsIn(file, readParquetFile(file, forTable), forTable);
  // Parquet is read from its end, which gzip does not allow.
  const folder = await mkdtemp(join(tmpdir(), "serac-ingest-"));
  const unpacked = join(folder, "unpacked.parquet");
  try {
    await pipeline(bytes.chunks, createWriteStream(unpacked)).catch((cause: unknown) => {
      if (cause instanceof SeracError) throw cause;
      throw new SeracError("unavailable", `cannot unpack ${file} into ${folder} (${messageOf(cause)})`, { cause });
    });
    yield* recordsIn(file, readParquetFile(unpacked, forTable), forTable);
  } catch (cause) {
    if (!(cause instanceof SeracError)) throw cause;
    throw new SeracError(cause.code, cause.message.split(unpacked).join(file), { cause });
  } finally {
    await rm(folder, { recursive: true, force: true });
  }
}

async function* recordsIn(
  file: string,
  batches: AsyncIterable<RecordBatch>,
  forTable: boolean,
): AsyncGenerator<InputRecord[]> {
  let line = 0;
  for await (const batch of batches) yield recordsOfBatch(file, batch, () => ++line, !forTable);
}

/** `lineOf` numbers the batch's rows within the file. */
export function recordsOfBatch(
  file: string,
  { columns, rows }: RecordBatch,
  lineOf: (row: number) => number,
  mayBeExport: boolean,
): InputRecord[] {
  const isExport = mayBeExport && EXPORT_COLUMNS.every((wanted) => columns.some(({ name }) => name === wanted));
  const types = new Map<string, ColumnType>();
  for (const { name, type } of columns) {
    if (type && !(isExport && EXPORT_COLUMNS.includes(name))) types.set(name, type);
  }
  return rows.map((fields, row) => {
    const record = { file, line: lineOf(row), isBinary: true, fields, types };
    return isExport ? asExported(record) : record;
  });
}

function asExported(record: InputRecord): InputRecord {
  const fail = (problem: string, column: string): never => {
    throw badInput(record, problem, column);
  };
  if (!Object.hasOwn(record.fields, BULK_COLUMNS.vector)) fail("the row has no vector", BULK_COLUMNS.vector);
  const { key, vector = [], metadata } = toUpsertRow(record.fields, { textField: "", fail });
  // A field that went into the extra column does not fit the column of its name, if there is one.
  const fields = metadata ?? {};
  const misfits = Object.keys(fields).filter((name) => record.types?.has(name) && !Object.hasOwn(record.fields, name));
  const types =
    misfits.length > 0 ? new Map([...record.types!].filter(([name]) => !misfits.includes(name))) : record.types;
  return { ...record, fields, types, exported: { key, vector, metadata } };
}
