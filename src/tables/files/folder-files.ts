import { randomUUID } from "node:crypto";
import { constants, type Stats } from "node:fs";
import { mkdir, open, readdir, rename, rm, stat, unlink, writeFile } from "node:fs/promises";
import { basename, dirname, join, resolve } from "node:path";
import { corrupt, quote, refuse, SeracError, unless } from "../../base/errors.js";
import { compareUtf8 } from "../../base/utf8-order.js";
import { readAt } from "../../storage/file-io.js";
import { checkRange } from "../../storage/keys.js";
import { Folders } from "../../storage/local/folders.js";
import type { ByteRange } from "../../storage/store.js";
import { isAbsent, isDiskFull } from "../../storage/system-error.js";
import type { FileSystem, ListedFile } from "./file-system.js";
import { canonicalFolder, canonicalPath, FILE_SCHEME, isWithin } from "./paths.js";
import { realPathOf } from "./real-path.js";

export interface FolderFiles extends FileSystem {
  /** Where a path leads, as a `file://` path. It is refused if that is outside the root. */
  resolve(path: string): Promise<string>;
}

/** Sees where a path leads, as a `file://` path, and throws to refuse it. */
type Guard = (realPath: string, path: string) => Promise<void>;

/**
 * A plain tree of files below `root`, named as Spark names them. No path leaves it, by `..` or by a link. A write is
 * whole and on disk when it returns.
 */
export function folderFiles(root: string, guard?: Guard): FolderFiles {
  const url = canonicalFolder(/^file:/i.test(root) ? root : resolve(root));
  return new Folder(url, guard);
}

const localOf = (url: string): string => url.slice(FILE_SCHEME.length) || "/";

class Folder implements FolderFiles {
  readonly canonical = canonicalPath;
  private folders: Folders | undefined;
  private realUrl: string | undefined;

  constructor(
    private readonly url: string,
    private readonly guard?: Guard,
  ) {}

  resolve(path: string): Promise<string> {
    return explained("reach", path, async () => {
      const canonical = canonicalFolder(path);
      if (!isWithin(canonical, this.url)) refuse(`${quote(path)} is outside the folder ${quote(localOf(this.url))}`);
      if (/\/\.\.(?:\/|$)|\0/.test(canonical.slice(this.url.length))) {
        refuse(`${quote(path)} has a ".." segment or a null character; name each folder of the path`);
      }
      const real = canonicalFolder(await realPathOf(localOf(canonical)));
      if (!isWithin(real, await this.realRoot()))
        refuse(`a link leads ${quote(path)} out of ${quote(localOf(this.url))}`);
      await this.guard?.(real, path);
      return real;
    });
  }

  read(path: string, range?: ByteRange): Promise<Uint8Array> {
    return explained("read", path, async () => {
      if (range) checkRange(path, range);
      // Opening a named pipe would otherwise wait for its writer.
      const file = await open(await this.locate(path), constants.O_RDONLY | constants.O_NONBLOCK).catch(unlessAbsent);
      try {
        const stats = await file?.stat();
        if (!file || !stats?.isFile()) throw corrupt(path, "is missing");
        const { offset, length } = range ?? { offset: 0, length: stats.size };
        return await readAt(file.fd, offset, Math.max(0, Math.min(length, stats.size - offset)));
      } finally {
        await file?.close();
      }
    });
  }

  stat(path: string): Promise<ListedFile | undefined> {
    return explained("read", path, async () => describe(path, await stat(await this.locate(path)).catch(unlessAbsent)));
  }

  write(path: string, bytes: Uint8Array): Promise<void> {
    return explained("write", path, async () => {
      const place = await this.locate(path);
      const root = localOf(await this.realRoot());
      if (place === root) refuse(`${quote(path)} is a folder; name a file within it`);
      const folder = dirname(place);
      await (this.folders ??= new Folders(root)).makeRoot();
      await mkdir(folder, { recursive: true });
      // Hadoop's readers pass over a name that begins with a dot.
      const staged = join(folder, `.${randomUUID()}.tmp`);
      try {
        await writeFile(staged, bytes, { flag: "wx", flush: true });
        await rename(staged, place);
      } catch (error) {
        await rm(staged, { force: true });
        throw error;
      }
      await this.folders.sync(folder);
    });
  }

  async *list(folder: string, after = ""): AsyncGenerator<ListedFile> {
    yield* this.walk(canonicalFolder(folder), await this.locate(folder), canonicalPath(after));
  }

  /** Of a link, the link goes. Empty folders stay, since another engine may be about to write into them. */
  delete(path: string): Promise<void> {
    return explained("delete", path, async () => {
      if (!(await this.stat(path))) return;
      const named = localOf(canonicalFolder(path));
      await unlink(join(await this.locate(dirname(named)), basename(named))).catch(unlessAbsent);
    });
  }

  private async realRoot(): Promise<string> {
    return (this.realUrl ??= canonicalFolder(await realPathOf(localOf(this.url))));
  }

  private async locate(path: string): Promise<string> {
    return localOf(await this.resolve(path));
  }

  /** A link to a folder is not entered: its files would pass for others than those that a table names. */
  private async *walk(url: string, folder: string, after: string): AsyncGenerator<ListedFile> {
    const entries = await explained("list", url, () => readdir(folder, { withFileTypes: true }).catch(unlessAbsent));
    const sorted = (entries ?? [])
      .map((entry) => ({ entry, path: `${url}/${entry.name}${entry.isDirectory() ? "/" : ""}` }))
      .filter(({ entry, path }) => compareUtf8(path, after) > 0 || (entry.isDirectory() && after.startsWith(path)))
      .sort((a, b) => compareUtf8(a.path, b.path));
    for (const { entry, path } of sorted) {
      const place = join(folder, entry.name);
      if (entry.isDirectory()) {
        yield* this.walk(path.slice(0, -1), place, after);
        continue;
      }
      const found = entry.isSymbolicLink()
        ? await this.stat(path).catch(unless("invalid"))
        : describe(path, await explained("list", path, () => stat(place).catch(unlessAbsent)));
      if (found) yield found;
    }
  }
}

function describe(path: string, stats: Stats | undefined): ListedFile | undefined {
  return stats?.isFile() ? { path, sizeBytes: stats.size, modifiedAtMs: stats.mtimeMs } : undefined;
}

function unlessAbsent(error: unknown): undefined {
  if (!isAbsent(error)) throw error;
}

async function explained<T>(action: string, path: string, work: () => Promise<T>): Promise<T> {
  try {
    return await work();
  } catch (cause) {
    if (!(cause instanceof Error && "syscall" in cause)) throw cause;
    const advice = isDiskFull(cause) ? "the disk is full; free some space and try again" : cause.message;
    throw new SeracError("unavailable", `cannot ${action} ${quote(path)}: ${advice}`, { cause });
  }
}
