import { type FSWatcher, watch } from "node:fs";
import { readdir, realpath, stat } from "node:fs/promises";
import { join } from "node:path";
import { pathToFileURL } from "node:url";
import { quote, SeracError } from "../../base/errors.js";
import { errnoOf, isAbsent } from "../../storage/system-error.js";
import { unreadable } from "../source.js";
import { fileEntry, statOf } from "./file-entry.js";
import { FolderWalk } from "./folder-walk.js";
import type { Listing, Origin, Watcher } from "./origin.js";
import type { PathRules } from "./path-rules.js";

export interface FolderOptions {
  readonly rules: PathRules;
  /** The folders that Serac itself writes to. They need not exist. */
  readonly ownFolders?: readonly string[];
  /** The name of the one file to list. */
  readonly only?: string;
}

export class FolderOrigin implements Origin {
  readonly url: string;
  private watcher: Watcher | undefined;
  /** One for each listed folder. A recursive watch would also take in the store and all that is hidden. */
  private watches: FSWatcher[] = [];

  /** `root` is a real path. */
  constructor(
    private readonly root: string,
    private readonly options: FolderOptions,
  ) {
    this.url = pathToFileURL(root).href;
  }

  async list(): Promise<Listing> {
    const { only } = this.options;
    const identity = await this.identify();
    const checkRoot = async (): Promise<void> => {
      if ((await this.identify()) === identity) return;
      throw new SeracError("unavailable", `${quote(this.root)} was replaced or unmounted while it was being read`);
    };
    // A folder may have been replaced by another of its name, so each is watched anew, before the old watch ends.
    const earlier = this.watches.splice(0);
    try {
      const listing = await (only === undefined ? this.listAll(checkRoot) : this.listOne(only, checkRoot));
      await checkRoot();
      return listing;
    } finally {
      for (const each of earlier) each.close();
    }
  }

  watch(watcher: Watcher): void {
    this.watcher = watcher;
  }

  async close(): Promise<void> {
    this.watcher = undefined;
    for (const each of this.watches.splice(0)) each.close();
  }

  private async listAll(checkRoot: () => Promise<void>): Promise<Listing> {
    const { root } = this;
    const { rules, ownFolders: named = [] } = this.options;
    const ownFolders = await Promise.all(named.map((folder) => realpath(folder).catch(() => folder)));
    const onFolder = (path: string, prefix: string): void =>
      this.watchFolder(path, (name) => rules.mayEnter(prefix + name));
    return new FolderWalk({ root, rules, ownFolders, onFolder, checkRoot }).list();
  }

  private async listOne(name: string, checkRoot: () => Promise<void>): Promise<Listing> {
    const path = join(this.root, name);
    this.watchFolder(this.root, (changed) => changed === name);
    const stats = await statOf(path).catch((cause: unknown) => Promise.reject(unreadable(path, cause)));
    const entries = stats?.isFile() ? [fileEntry(name, path, stats, checkRoot)] : [];
    const isEmpty = !stats && (await readdir(this.root)).length === 0;
    return { entries, skipped: [], failed: [], isEmpty, covers: (source) => source === name };
  }

  private watchFolder(path: string, matters: (name: string) => boolean): void {
    const { watcher } = this;
    if (!watcher) return;
    try {
      const started = watch(path, (_, name) => (name === null || matters(name)) && watcher.onChange());
      this.watches.push(started.on("error", () => watcher.onChange()));
    } catch (error) {
      // The listing reports a folder that cannot be read.
      if (!isAbsent(error) && errnoOf(error) !== "EACCES") watcher.onError(error);
    }
  }

  private async identify(): Promise<string> {
    const { root } = this;
    const { dev, ino } = await stat(root, { bigint: true }).catch((cause) => Promise.reject(unreadable(root, cause)));
    return `${dev}/${ino}`;
  }
}
