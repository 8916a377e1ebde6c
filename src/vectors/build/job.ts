import { checksum, MIB } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import type { Scratch } from "../../kernels/scratch.js";
import type { FileRef } from "../root.js";

/** Small files are read or written together, up to this many and this size, since each request is a round trip. */
export const PARALLEL_FILES = 32;
export const PARALLEL_FILE_BYTES = 64 * MIB;

/** All that a job may do to the store. */
export interface JobObjects {
  /** A missing object throws. */
  read(key: string): Promise<Uint8Array>;
  /** The job does not use `bytes` again. */
  write(key: string, bytes: Uint8Array): Promise<void>;
}

/**
 * A job turns stored objects into new ones. Its parameters and its result are plain data, and nothing that it writes
 * counts until a commit names it, so it can run on any thread and be abandoned at any point.
 */
export interface JobContext {
  readonly objects: JobObjects;
  /** Released when the job ends. */
  readonly scratch: Scratch;
}

export async function readWholeFile(objects: JobObjects, file: FileRef): Promise<Uint8Array> {
  const bytes = await objects.read(file.key);
  if (checksum(bytes) !== file.checksum) throw corrupt(file.key, "fails its checksum");
  return bytes;
}

/** Gives each file with its bytes, in order. Small ones are fetched together, since a partitioned segment has many. */
export async function* readWholeFiles<File extends FileRef>(
  objects: JobObjects,
  files: readonly File[],
): AsyncGenerator<[File, Uint8Array], undefined> {
  for (let next = 0; next < files.length;) {
    const batch: File[] = [];
    for (let bytes = 0; next < files.length && batch.length < PARALLEL_FILES && bytes < PARALLEL_FILE_BYTES; next++) {
      batch.push(files[next]!);
      bytes += files[next]!.size;
    }
    yield* await Promise.all(
      batch.map(async (file): Promise<[File, Uint8Array]> => [file, await readWholeFile(objects, file)]),
    );
  }
}

export async function writeWholeFile(
  objects: JobObjects,
  key: string,
  bytes: Uint8Array,
  rowCount: number,
): Promise<FileRef> {
  const file = { key, size: bytes.length, checksum: checksum(bytes), rowCount };
  await objects.write(key, bytes);
  return file;
}
