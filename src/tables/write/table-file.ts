import { asBuffer } from "../../base/bytes.js";
import type { DataFile } from "../manifest.js";

/** A data or delete file, and the partition spec that it is under. */
export interface TableFile {
  readonly specId: number;
  readonly file: DataFile;
}

/** A Buffer comes out of a worker thread as a Uint8Array, which Avro's encoder refuses. */
export function withBuffers(file: DataFile): DataFile {
  const bounds = (list: DataFile["lower_bounds"]): DataFile["lower_bounds"] =>
    list && list.map(({ key, value }) => ({ key, value: asBuffer(value) }));
  return { ...file, lower_bounds: bounds(file.lower_bounds), upper_bounds: bounds(file.upper_bounds) };
}

export function pathsOf(files: readonly TableFile[]): string[] {
  return files.map(({ file }) => file.file_path);
}
