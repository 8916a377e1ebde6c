import { mkdir, open, rmdir } from "node:fs/promises";
import { dirname } from "node:path";
import { isAbsent } from "../system-error.js";
import { statIfPresent } from "./layout.js";

const MAX_REMEMBERED = 4096;

/** Makes the folders below one root durable, and removes those that have become empty. */
export class Folders {
  private readonly root: string;
  /** Folders whose whole path is known to be on disk. The value tells one from a later folder of the same name. */
  private readonly durable = new Map<string, string>();

  constructor(root: string) {
    this.root = root;
  }

  async makeRoot(): Promise<void> {
    const firstMade = await mkdir(this.root, { recursive: true });
    if (firstMade === undefined) return;
    for (let made = this.root; made.length >= firstMade.length; made = dirname(made)) await syncFolder(dirname(made));
  }

  /**
   * Puts a folder's entries on disk, and its own entry in each folder above. Having found a folder in place is not
   * enough: the writer that made it may not have got this far.
   */
  async sync(folder: string): Promise<void> {
    const stats = statIfPresent(folder);
    const identity = stats && `${stats.ino}/${stats.birthtimeMs}`;
    const known = folder === this.root || (identity !== undefined && this.durable.get(folder) === identity);
    await Promise.all([syncFolder(folder), known ? undefined : this.sync(dirname(folder))]);
    // Inode numbers are used again, so without a birth time there is nothing to remember a folder by.
    if (known || !identity || !stats.birthtimeMs) return;
    if (this.durable.size >= MAX_REMEMBERED) this.durable.clear();
    this.durable.set(folder, identity);
  }

  /** The kernel refuses to remove a folder with anything in it, and a put that loses its folder makes it again. */
  async prune(folder: string): Promise<void> {
    for (let empty = folder; empty !== this.root; empty = dirname(empty)) {
      try {
        await rmdir(empty);
      } catch {
        return;
      }
      this.durable.delete(empty);
    }
  }
}

async function syncFolder(folder: string): Promise<void> {
  // Windows cannot sync a folder.
  if (process.platform === "win32") return;
  const handle = await open(folder, "r").catch((error: unknown) => {
    // A later delete has emptied and removed it.
    if (isAbsent(error)) return undefined;
    throw error;
  });
  try {
    await handle?.sync();
  } finally {
    await handle?.close();
  }
}
