import { readdir, stat } from "node:fs/promises";
import { join } from "node:path";
import { compareUtf8 } from "../../base/utf8-order.js";
import { lowerBound } from "../keys.js";
import type { ListPage, ListedObject } from "../store.js";
import { isAbsent } from "../system-error.js";
import { ASIDE, decodeName, encodePath, statIfPresent } from "./layout.js";

const LARGE_FOLDER_ENTRIES = 1000;
const MAX_REMEMBERED_FOLDERS = 4;
/** A folder's time moves in ticks, so it proves nothing about changes made in the tick in which it was read. */
const FINE_TICK_MS = 50;
const COARSE_TICK_MS = 2_000;

/** Lists keys in order, reading only the folders that can hold a page's keys. */
export class Lister {
  private readonly root: string;
  /** Without these, every page of a large folder would read and sort all of it again. */
  private readonly remembered = new Map<string, { version: string; entries: string[] }>();

  constructor(root: string) {
    this.root = root;
  }

  async list(prefix: string, after: string, limit: number, withTimes = false): Promise<ListPage> {
    const keys = this.walk(prefix.slice(0, prefix.lastIndexOf("/") + 1), prefix, after);
    const objects: ListedObject[] = [];
    // Keys can be deleted between the walk and the look at their size, so it may take several rounds to fill a page.
    for (let more = true; more && objects.length <= limit;) {
      const batch: string[] = [];
      while (more && objects.length + batch.length <= limit) {
        const next = await keys.next();
        if (next.done) more = false;
        else batch.push(next.value);
      }
      for (const object of await Promise.all(batch.map((key) => this.describe(key, withTimes))))
        if (object) objects.push(object);
    }
    return { objects: objects.slice(0, limit), truncated: objects.length > limit };
  }

  /** `base` is empty or ends in a slash. */
  private async *walk(base: string, prefix: string, after: string): AsyncGenerator<string, void> {
    const entries = await this.entriesOf(join(this.root, encodePath(base)));
    const from = compareUtf8(after, prefix) > 0 ? after : prefix;
    if (!from.startsWith(base) && compareUtf8(from, base) > 0) return;
    // The entry that holds `from`, whether that is a file or a folder.
    const first = from.startsWith(base) ? /^[^/]*\/?/.exec(from.slice(base.length))![0] : "";
    for (let i = lowerBound(entries, first); i < entries.length; i++) {
      const key = base + entries[i]!;
      if (!key.startsWith(prefix)) return;
      if (key.endsWith("/")) yield* this.walk(key, prefix, after);
      else if (key !== after) yield key;
    }
  }

  /** Decoded names in order. A folder's ends in a slash, which puts it where its keys belong. */
  private async entriesOf(folder: string): Promise<string[]> {
    const nowMs = Date.now();
    const stats = statIfPresent(folder);
    if (!stats?.isDirectory()) return [];
    const version = `${stats.ino}/${stats.ctimeMs}`;
    const known = this.remembered.get(folder);
    if (known?.version === version) return known.entries;

    const entries = await readEntries(folder);
    const tickMs = stats.ctimeMs % 1000 === 0 ? COARSE_TICK_MS : FINE_TICK_MS;
    this.remembered.delete(folder);
    if (entries.length > LARGE_FOLDER_ENTRIES && nowMs - stats.ctimeMs > tickMs) {
      const [oldest] = this.remembered.keys();
      if (this.remembered.size >= MAX_REMEMBERED_FOLDERS) this.remembered.delete(oldest!);
      this.remembered.set(folder, { version, entries });
    }
    return entries;
  }

  async describe(key: string, withTime: boolean): Promise<ListedObject | undefined> {
    const path = join(this.root, encodePath(key));
    for (const place of [path, path + ASIDE]) {
      const stats = await stat(place).catch(ignoreAbsence);
      if (stats?.isFile()) return { key, size: stats.size, ...(withTime && { modifiedAtMs: stats.mtimeMs }) };
    }
    return undefined;
  }
}

async function readEntries(folder: string): Promise<string[]> {
  const entries = new Set<string>();
  for (const entry of (await readdir(folder, { withFileTypes: true }).catch(ignoreAbsence)) ?? []) {
    const { name } = entry;
    const isFolder = (entry.isSymbolicLink() ? statIfPresent(join(folder, name)) : entry)?.isDirectory();
    const segment = decodeName(!isFolder && name.endsWith(ASIDE) ? name.slice(0, -ASIDE.length) : name);
    if (segment !== undefined) entries.add(isFolder ? `${segment}/` : segment);
  }
  return [...entries].sort(compareUtf8);
}

function ignoreAbsence(error: unknown): undefined {
  if (isAbsent(error)) return undefined;
  throw error;
}
