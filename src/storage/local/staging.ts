import { randomUUID } from "node:crypto";
import { fstatSync } from "node:fs";
import { type FileHandle, open, readdir, rm } from "node:fs/promises";
import { join } from "node:path";
import { writeAt } from "../file-io.js";
import { tryLock } from "../file-lock.js";
import { isAbsent } from "../system-error.js";

const SWEEP_EVERY_MS = 10 * 60_000;

/** A file that is complete and on disk, and not yet an object. */
export interface StagedFile {
  readonly path: string;
  /** Removes the file, unless it was renamed. Never fails. */
  release(): Promise<void>;
}

/** Where bodies are written before they get their name. A writer locks its file, so an unlocked one is abandoned. */
export class Staging {
  private readonly folder: string;
  private readonly makeFolder: () => Promise<void>;
  private sweptAtMs = -Infinity;

  constructor(folder: string, makeFolder: () => Promise<void>) {
    this.folder = folder;
    this.makeFolder = makeFolder;
  }

  async write(body: Uint8Array | AsyncIterable<Uint8Array>): Promise<StagedFile> {
    if (performance.now() - this.sweptAtMs > SWEEP_EVERY_MS) await this.sweep();
    const { path, file } = await this.create();
    const release = async (): Promise<void> => {
      await Promise.allSettled([rm(path, { force: true }), file.close()]);
    };
    try {
      let position = 0;
      for await (const chunk of body instanceof Uint8Array ? [body] : body) {
        await writeAt(file.fd, position, chunk);
        position += chunk.length;
      }
      await file.sync();
      return { path, release };
    } catch (error) {
      await release();
      throw error;
    }
  }

  private async create(): Promise<{ path: string; file: FileHandle }> {
    for (;;) {
      const path = join(this.folder, randomUUID());
      const file = await open(path, "wx").catch(async (error: unknown) => {
        if (!isAbsent(error)) throw error;
        await this.makeFolder();
        return open(path, "wx");
      });
      let ours = false;
      try {
        // A sweep may have got in between the open and the lock.
        ours = tryLock(file.fd) && fstatSync(file.fd).nlink > 0;
      } finally {
        if (!ours) await file.close();
      }
      if (ours) return { path, file };
    }
  }

  /** What cannot be removed now is left for the next sweep, and fails no write. */
  private async sweep(): Promise<void> {
    this.sweptAtMs = performance.now();
    for (const name of await readdir(this.folder).catch(() => [])) {
      await removeIfAbandoned(join(this.folder, name)).catch(() => {});
    }
  }
}

async function removeIfAbandoned(path: string): Promise<void> {
  const file = await open(path, "r+");
  try {
    if (tryLock(file.fd)) await rm(path, { force: true });
  } finally {
    await file.close();
  }
}
