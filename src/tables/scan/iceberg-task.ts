import type { FileSystem } from "../files/file-system.js";
import type { DataFile, ManifestEntry } from "../manifest.js";
import type { FileTask } from "../pinned-table.js";
import { unreadable } from "./parquet/failures.js";
import type { ParquetSource } from "./parquet/source.js";

export type FileReader = Pick<FileSystem, "read">;

/** A live data file or delete file. Entries are shared between plans, and must not be changed. */
export interface TableFile {
  readonly entry: ManifestEntry;
  readonly specId: number;
  readonly manifestPath: string;
}

/** Plain data, so that it can go to a worker thread. */
export interface IcebergTask extends FileTask, TableFile {
  readonly recordCount: number;
  /** All that can delete a row of the file, whatever the plan's filter was. */
  readonly deletes: readonly TableFile[];
}

export function isDeletionVector(file: DataFile): boolean {
  return file.file_format.toUpperCase() === "PUFFIN";
}

export function checkUnencrypted({ file_path, key_metadata }: DataFile): void {
  if (key_metadata?.length) throw unreadable(file_path, "uses encryption");
}

/** Refuses a file of another format. */
export function parquetSourceOf(files: FileReader, file: DataFile): ParquetSource {
  const { file_path: path, file_size_in_bytes: sizeBytes } = file;
  const format = file.file_format.toUpperCase();
  if (format !== "PARQUET") throw unreadable(path, `is a data or delete file in the ${format} format`);
  checkUnencrypted(file);
  return { path, sizeBytes, read: (range) => files.read(path, range) };
}
