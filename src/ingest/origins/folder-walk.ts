import type { Dirent } from "node:fs";
import { readdir, realpath } from "node:fs/promises";
import { isAbsolute, join, relative, sep } from "node:path";
import pLimit from "p-limit";
import { WORK_FOLDER } from "../../storage/local/layout.js";
import { errnoOf, isAbsent } from "../../storage/system-error.js";
import { unreadable } from "../source.js";
import { fileEntry, readFailure, statOf } from "./file-entry.js";
import { type Entry, type Listing, pathsDownTo, type Remark } from "./origin.js";
import type { PathRules } from "./path-rules.js";

export interface WalkOptions {
  /** A real path. */
  readonly root: string;
  readonly rules: PathRules;
  /** The real paths of the folders that Serac itself writes to. */
  readonly ownFolders: readonly string[];
  /** Called before a folder is read. */
  onFolder(path: string, source: string): void;
  checkRoot(): Promise<void>;
}

const PARALLEL_STATS = 16;

/** One listing of a folder. Links are followed last, so that a file is known by its own path if that is listed. */
export class FolderWalk {
  private readonly entries: Entry[] = [];
  private readonly skipped: Remark[] = [];
  private readonly failed: Remark[] = [];
  /** The files and folders of which nothing is known. */
  private readonly unseen = new Set<string>();
  private readonly realFiles = new Set<string>();
  /** By where each lies, so that it is followed once, however many ways lead to it. */
  private readonly links = new Map<string, string>();
  private readonly limit = pLimit(PARALLEL_STATS);

  constructor(private readonly options: WalkOptions) {}

  async list(): Promise<Listing> {
    const { entries, skipped, failed, unseen } = this;
    const { root } = this.options;
    await this.walk(root, "").catch((cause: unknown) => Promise.reject(unreadable(root, cause)));
    for (const [path, source] of this.links) await this.attempt(source, () => this.follow(path, source));
    entries.sort((a, b) => (a.source < b.source ? -1 : 1));
    const covers = (source: string): boolean => !pathsDownTo(source).some((path) => unseen.has(path));
    return { entries, skipped, failed, isEmpty: entries.length === 0, covers };
  }

  private async walk(folder: string, prefix: string): Promise<void> {
    const { rules, ownFolders } = this.options;
    if (ownFolders.includes(folder)) return;
    const isStore = (await statOf(join(folder, WORK_FOLDER))) !== undefined;
    if (isStore) return;
    this.options.onFolder(folder, prefix);
    const found = (await readdir(folder, { withFileTypes: true })).filter(({ name }) => rules.mayEnter(prefix + name));
    found.sort((a, b) => (a.name < b.name ? -1 : 1));
    const isFile = (entry: Dirent): boolean => !entry.isDirectory() && !entry.isSymbolicLink();
    await this.limit.map(found.filter(isFile), ({ name }) =>
      this.attempt(prefix + name, () => this.addFile(join(folder, name), prefix + name)),
    );
    for (const entry of found) {
      const [path, source] = [join(folder, entry.name), prefix + entry.name];
      if (entry.isDirectory()) await this.attempt(source, () => this.walk(path, `${source}/`));
      else if (entry.isSymbolicLink() && !this.links.has(path)) this.links.set(path, source);
    }
  }

  private async addFile(path: string, source: string): Promise<void> {
    if (!this.options.rules.takes(source) || this.realFiles.has(path)) return;
    this.realFiles.add(path);
    const stats = await statOf(path);
    if (!stats) this.noteAbsence(source);
    else if (stats.isFile()) this.entries.push(fileEntry(source, path, stats, this.options.checkRoot));
    else this.skip(source, "unsupported type: it is no regular file");
  }

  private async follow(link: string, source: string): Promise<void> {
    const { root, rules, ownFolders } = this.options;
    const target = await realpath(link).catch((error: unknown) => {
      if (isAbsent(error) || errnoOf(error) === "ELOOP") return undefined;
      throw error;
    });
    if (target === undefined) return this.skip(source, "it is a link that leads nowhere");
    if (!isWithin(root, target)) return this.skip(source, "it is a link that leads out of the folder");
    const isOwn = ownFolders.some((folder) => isWithin(root, folder) && isWithin(folder, target));
    if (isOwn || isWithin(target, link) || rules.isExcluded(relative(root, target).replaceAll(sep, "/"))) return;
    await ((await statOf(target))?.isDirectory() ? this.walk(target, `${source}/`) : this.addFile(target, source));
  }

  private skip(source: string, reason: string): void {
    if (this.options.rules.takes(source)) this.skipped.push({ source, reason });
  }

  private async attempt(source: string, look: () => Promise<void>): Promise<void> {
    try {
      await look();
    } catch (error) {
      if (isAbsent(error)) return this.noteAbsence(source);
      this.unseen.add(source);
      this.failed.push({ source, reason: readFailure(error).message });
    }
  }

  /** It was named a moment ago, and may be in the middle of being replaced. The next listing will tell. */
  private noteAbsence(source: string): void {
    this.unseen.add(source);
    if (source.includes("\ufffd")) this.skipped.push({ source, reason: "its name is not UTF-8; rename it" });
  }
}

function isWithin(folder: string, path: string): boolean {
  const way = relative(folder, path);
  return way.split(sep)[0] !== ".." && !isAbsolute(way);
}
