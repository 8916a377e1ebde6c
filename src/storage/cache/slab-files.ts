import { randomUUID } from "node:crypto";
import { constants } from "node:fs";
import { type FileHandle, mkdir, open, rm } from "node:fs/promises";
import { join } from "node:path";
import { tryLock } from "../file-lock.js";
import { RECORD_BYTES } from "./slot-records.js";

export interface SlabFiles {
  readonly blocks: FileHandle;
  readonly records: FileHandle;
  /** The size of `blocks` when it was opened. */
  readonly blocksSize: number;
}

/**
 * The first process in a folder gets its lasting files. Any other gets files without a name, which go when it ends.
 * Files left by a larger cache are cut down to `slotCount`.
 */
export async function openSlabFiles(folder: string, slotCount: number, blockBytes: number): Promise<SlabFiles> {
  const opened: FileHandle[] = [];
  async function openFile(name: string, maxBytes: number, lasting: boolean): Promise<FileHandle> {
    const path = join(folder, lasting ? name : `${name}-${randomUUID()}`);
    const file = await open(path, constants.O_RDWR | constants.O_CREAT, 0o600);
    opened.push(file);
    if (!lasting) {
      await rm(path, { force: true });
    } else if (!tryLock(file.fd)) {
      await file.close();
      return openFile(name, maxBytes, false);
    }
    if ((await file.stat()).size > maxBytes) await file.truncate(maxBytes);
    return file;
  }

  try {
    await mkdir(folder, { recursive: true });
    const blocks = await openFile("blocks.v1", slotCount * blockBytes, true);
    const { nlink, size } = await blocks.stat();
    return { blocks, records: await openFile("records.v1", slotCount * RECORD_BYTES, nlink > 0), blocksSize: size };
  } catch (error) {
    await Promise.allSettled(opened.map((file) => file.close()));
    throw error;
  }
}
