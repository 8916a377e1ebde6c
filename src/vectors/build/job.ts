import { checksum } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import type { Scratch } from "../../kernels/scratch.js";
import type { FileRef } from "../root.js";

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
