import { mkdir, open, rename, unlink } from "node:fs/promises";
import { dirname, join, resolve, sep } from "node:path";
import { SeracError, messageOf, quote } from "../base/errors.js";
import { etagOf, wholeObject } from "./etag.js";
import { readAt } from "./file-io.js";
import { checkKey, checkRange, isKeyPrefix, pageLimit } from "./keys.js";
import { Folders } from "./local/folders.js";
import { ASIDE, WORK_FOLDER, checkNameLengths, encodePath, locate, statIfPresent } from "./local/layout.js";
import { Lister } from "./local/listing.js";
import { KeyLocks } from "./local/locks.js";
import { Presence } from "./local/presence.js";
import { Staging } from "./local/staging.js";
import type {
  ByteRange,
  ListedObject,
  ListOptions,
  ListPage,
  PutCondition,
  PutOutcome,
  Store,
  StoredObject,
} from "./store.js";
import { errnoOf, isAbsent, isDiskFull } from "./system-error.js";

/** How often an operation starts again because another moved a file or a folder under it. */
const MAX_RACES = 100;

type WriteOutcome = { readonly outcome: "written" } | Exclude<PutOutcome, { outcome: "written" }>;

/**
 * A store in a folder, which several processes may share. A write goes to a temporary file, is synced, and is renamed
 * into place under its key's lock; then its folder is synced. Reads take no lock.
 */
export class LocalStore implements Store {
  /** Not percent-encoded: DuckDB and PyIceberg take what follows `file://` as a plain path. */
  readonly url: string;
  private readonly root: string;
  private readonly presence: Presence;
  private readonly folders: Folders;
  private readonly locks: KeyLocks;
  private readonly staging: Staging;
  private readonly lister: Lister;

  /** The folder is created by the first write. */
  constructor(folder: string) {
    this.root = resolve(folder);
    this.url = `file://${this.root.replaceAll(sep, "/").replace(/^\/?/, "/").replace(/\/$/, "")}`;
    this.presence = new Presence(this.root);
    this.folders = new Folders(this.root);
    this.locks = new KeyLocks(join(this.root, WORK_FOLDER, "locks"), this.presence);
    this.lister = new Lister(this.root);
    const stagingFolder = join(this.root, WORK_FOLDER, "staging");
    this.staging = new Staging(stagingFolder, async () => {
      this.presence.check();
      await this.folders.makeRoot();
      await mkdir(stagingFolder, { recursive: true });
    });
  }

  async get(key: string, range?: ByteRange): Promise<StoredObject | undefined> {
    const path = this.pathOf(key);
    if (range) checkRange(key, range);
    for (let races = 0; ; races++) {
      try {
        const place = this.find(path);
        if (place === undefined) return undefined;
        const bytes = await readFile(place, range);
        if (bytes) return range ? { bytes, etag: "" } : wholeObject(bytes);
      } catch (error) {
        if (!isAbsent(error) || races >= MAX_RACES) throw this.explain("read", key, error);
      }
    }
  }

  async head(key: string): Promise<ListedObject | undefined> {
    checkKey(key);
    const object = await this.lister.describe(key, true).catch((error: unknown) => {
      throw this.explain("read", key, error);
    });
    if (!object) this.presence.check();
    return object;
  }

  async put(key: string, body: Uint8Array | AsyncIterable<Uint8Array>): Promise<void> {
    const result = await this.write(key, body);
    if (result.outcome === "unknown") throw this.notDurable("write", key, result.cause);
  }

  async putIf(key: string, bytes: Uint8Array, condition: PutCondition): Promise<PutOutcome> {
    const result = await this.write(key, bytes, condition);
    return result.outcome === "written" ? { outcome: "written", etag: etagOf(bytes) } : result;
  }

  async list(prefix: string, options: ListOptions = {}): Promise<ListPage> {
    const limit = pageLimit(options);
    if (!isKeyPrefix(prefix)) return { objects: [], truncated: false };
    this.presence.check();
    const page = await this.lister
      .list(prefix, options.after ?? "", limit, options.withTimes)
      .catch((error: unknown) => {
        throw this.explain("list", prefix, error);
      });
    this.presence.check();
    return page;
  }

  async delete(key: string): Promise<void> {
    const path = this.pathOf(key);
    try {
      if (this.find(path) === undefined) return;
      await this.locks.hold(key, async () => {
        const place = this.find(path);
        if (place !== undefined) await unlink(place);
      });
    } catch (error) {
      throw this.explain("delete", key, error);
    }
    await this.folders.sync(dirname(path)).catch((error: unknown) => {
      throw this.notDurable("delete", key, error);
    });
    await this.folders.prune(dirname(path));
  }

  localPath(key: string): string {
    const path = this.pathOf(key);
    return locate(path) ?? path;
  }

  absenceTest(key: string): () => boolean {
    const path = this.pathOf(key);
    return () => {
      try {
        return statIfPresent(path) === undefined && this.presence.isEvident();
      } catch {
        return false;
      }
    };
  }

  /** Nothing stays open between calls. */
  async close(): Promise<void> {}

  private pathOf(key: string): string {
    checkKey(key);
    return `${this.root === sep ? "" : this.root}${sep}${encodePath(key)}`;
  }

  private find(path: string): string | undefined {
    const place = locate(path);
    if (place === undefined) this.presence.check();
    return place;
  }

  private async write(
    key: string,
    body: Uint8Array | AsyncIterable<Uint8Array>,
    condition?: PutCondition,
  ): Promise<WriteOutcome> {
    const path = this.pathOf(key);
    checkNameLengths(key);
    let result: WriteOutcome;
    try {
      // A writer that has lost already is spared an fsync. The check that counts is made under the lock.
      if (condition && "ifAbsent" in condition && locate(path) !== undefined) return { outcome: "refused" };
      const staged = await this.staging.write(body);
      result = await this.publish(key, staged.path, condition).finally(() => staged.release());
    } catch (error) {
      throw this.explain("write", key, error);
    }
    if (result.outcome !== "written") return result;
    return this.folders.sync(dirname(path)).then(
      () => result,
      (cause: unknown) => ({ outcome: "unknown", cause }),
    );
  }

  private async publish(key: string, stagedPath: string, condition?: PutCondition): Promise<WriteOutcome> {
    for (let races = 0; ; races++) {
      try {
        // Folders are made only once a rename has missed them, so a refused write leaves none behind.
        if (races > 0) await this.makeParents(key);
        return await this.locks.hold(key, () => this.renameIf(key, stagedPath, condition));
      } catch (error) {
        const lostRace = isAbsent(error) || errnoOf(error) === "EISDIR" || errnoOf(error) === "EEXIST";
        if (!lostRace || races >= MAX_RACES) throw error;
      }
    }
  }

  /** Runs under the key's lock. */
  private async renameIf(key: string, stagedPath: string, condition?: PutCondition): Promise<WriteOutcome> {
    const path = this.pathOf(key);
    const place = this.find(path);
    if (condition) {
      const holds = "ifMatch" in condition ? (await this.get(key))?.etag === condition.ifMatch : place === undefined;
      if (!holds) return { outcome: "refused" };
    }
    try {
      await rename(stagedPath, place ?? (statIfPresent(path) ? path + ASIDE : path));
      return { outcome: "written" };
    } catch (cause) {
      // POSIX promises that a failed rename changed nothing, except after an I/O error.
      if (errnoOf(cause) === "EIO") return { outcome: "unknown", cause };
      throw cause;
    }
  }

  private async makeParents(key: string): Promise<void> {
    for (let end = key.indexOf("/"); end >= 0; end = key.indexOf("/", end + 1)) {
      const parent = key.slice(0, end);
      const path = this.pathOf(parent);
      if (statIfPresent(path)?.isDirectory()) continue;
      // Under the lock, so that no object of that name arrives between the writer's look and its rename.
      await this.locks.hold(parent, async () => {
        if (locate(path) === path) await rename(path, path + ASIDE);
        await mkdir(path);
      });
    }
  }

  /** Errors that do not come from the file system, such as those of a body's stream, pass unchanged. */
  private explain(action: string, key: string, cause: unknown): unknown {
    if (!(cause instanceof Error && "syscall" in cause)) return cause;
    const advice = isDiskFull(cause)
      ? "the disk is full; free some space and try again"
      : `${cause.message}; check that it is a folder which this user can read and write`;
    return new SeracError("unavailable", `cannot ${action} ${quote(key)} in ${quote(this.root)}: ${advice}`, { cause });
  }

  private notDurable(action: string, key: string, cause: unknown): SeracError {
    return new SeracError(
      "unknown_outcome",
      `the ${action} of ${quote(key)} in ${quote(this.root)} may not have reached the disk: ${messageOf(cause)}; check the disk and repeat it`,
      { cause },
    );
  }
}

/** Undefined if a folder has taken the file's name since it was located. */
async function readFile(path: string, range?: ByteRange): Promise<Uint8Array | undefined> {
  const file = await open(path, "r");
  try {
    const stats = await file.stat();
    if (stats.isDirectory()) return undefined;
    const { offset, length } = range ?? { offset: 0, length: stats.size };
    return await readAt(file.fd, offset, Math.max(0, Math.min(length, stats.size - offset)));
  } finally {
    await file.close();
  }
}
