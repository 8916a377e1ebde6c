// A run is an immutable object of sorted records:
//
//     blocks of lines, end to end
//     their directory, as checked JSON: for each block its last key, its offset, its length and its CRC-32
import { LRUCache } from "lru-cache";
import { bisect } from "../../base/bisect.js";
import { checksum, KIB, MIB } from "../../base/bytes.js";
import { corrupt } from "../../base/errors.js";
import { compareUtf8 } from "../../base/utf8-order.js";
import { decodeCheckedJson, encodeCheckedJson } from "../checked-json.js";
import type { Store } from "../store.js";
import type { Layer } from "./layer.js";
import { DELETED, formatLine, type Line, parseLines } from "./lines.js";

export interface RunRef {
  readonly key: string;
  readonly size: number;
  readonly directoryOffset: number;
  readonly lineCount: number;
  /** The lines that delete a record. */
  readonly tombstones: number;
}

type BlockRef = readonly [lastKey: string, offset: number, length: number, checksum: number];

const FORMAT_VERSION = 1;
const BLOCK_LENGTH = 64 * KIB;
/** For all the ledgers of a store. Parsed, a block takes about twice its length. */
const CACHE_BYTES = 64 * MIB;
/** A scan asks for twice as many blocks each time, up to this many. */
const MAX_BLOCKS_PER_READ = 32;

type BlockCache = LRUCache<string, Promise<readonly Line[]>>;

const caches = new WeakMap<Store, BlockCache>();

export async function writeRun(store: Store, key: string, lines: AsyncIterable<Line>): Promise<RunRef> {
  const blocks: BlockRef[] = [];
  let directoryOffset = 0;
  let [size, lineCount, tombstones] = [0, 0, 0];
  const endBlock = (text: string, lastKey: string): Uint8Array => {
    const bytes = Buffer.from(text);
    blocks.push([lastKey, directoryOffset, bytes.length, checksum(bytes)]);
    directoryOffset += bytes.length;
    return bytes;
  };
  async function* body(): AsyncGenerator<Uint8Array> {
    let [text, lastKey] = ["", ""];
    for await (const line of lines) {
      [text, lastKey] = [text + formatLine(line), line[0]];
      lineCount++;
      if (line[1] === DELETED) tombstones++;
      if (text.length < BLOCK_LENGTH) continue;
      yield endBlock(text, lastKey);
      text = "";
    }
    if (text !== "") yield endBlock(text, lastKey);
    const directory = encodeCheckedJson(key, FORMAT_VERSION, blocks);
    size = directoryOffset + directory.length;
    yield directory;
  }
  await store.put(key, body());
  return { key, size, directoryOffset, lineCount, tombstones };
}

/** Reads the runs of one ledger, and keeps their directories and the blocks used last. */
export class Runs {
  private readonly directories = new Map<string, Promise<readonly BlockRef[]>>();
  private readonly blocks: BlockCache;
  /** For each run, the block at which a scan last began without finding it in the cache. */
  private readonly lastSeeks = new Map<string, number>();

  constructor(private readonly store: Store) {
    if (!caches.has(store)) caches.set(store, new LRUCache({ maxSize: CACHE_BYTES }));
    this.blocks = caches.get(store)!;
  }

  layerOf(run: RunRef): Layer {
    return { find: (key) => this.find(run, key), linesFrom: (start) => this.linesFrom(run, start) };
  }

  /** Reads a whole run from the store, and throws if any of it is damaged. */
  async check(run: RunRef): Promise<void> {
    const directory = await this.directoryOf(run);
    for (let at = 0; at < directory.length; at += MAX_BLOCKS_PER_READ)
      await this.readBlocks(run, directory.slice(at, at + MAX_BLOCKS_PER_READ));
  }

  keepOnly(runs: readonly RunRef[]): void {
    for (const key of this.directories.keys()) {
      if (runs.some((run) => run.key === key)) continue;
      this.directories.delete(key);
      this.lastSeeks.delete(key);
      for (const name of [...this.blocks.keys()]) if (name.startsWith(key)) this.blocks.delete(name);
    }
  }

  private async find(run: RunRef, key: string): Promise<string | undefined> {
    const directory = await this.directoryOf(run);
    const block = directory[rankOf(directory, key)];
    const lines = block ? await this.blockOf(run, [block]) : [];
    const line = lines[rankOf(lines, key)];
    return line?.[0] === key ? line[1] : undefined;
  }

  private async *linesFrom(run: RunRef, start: string): AsyncGenerator<Line, void> {
    const directory = await this.directoryOf(run);
    let at = rankOf(directory, start);
    if (at === directory.length) return;
    const lines = await this.blockOf(run, directory.slice(at, at + this.readAhead(run, directory[at]!, at)));
    at++;
    for (let i = rankOf(lines, start); i < lines.length; i++) yield lines[i]!;
    // Past the cache, which a long scan would only empty.
    for (let count = 1; at < directory.length; at += count, count = Math.min(count * 2, MAX_BLOCKS_PER_READ)) {
      for (const bytes of await this.readBlocks(run, directory.slice(at, at + count))) yield* parseLines(bytes);
    }
  }

  private directoryOf({ key, size, directoryOffset: offset }: RunRef): Promise<readonly BlockRef[]> {
    let directory = this.directories.get(key);
    if (!directory) {
      directory = this.readRange(key, offset, size - offset).then((bytes) =>
        decodeCheckedJson<BlockRef[]>(key, FORMAT_VERSION, bytes),
      );
      this.directories.set(key, directory);
      directory.catch(() => this.directories.delete(key));
    }
    return directory;
  }

  /** A listing by folder begins scan after scan, each a little further on. Then the blocks ahead are worth fetching. */
  private readAhead(run: RunRef, block: BlockRef, at: number): number {
    if (this.blocks.has(nameOf(run, block))) return 1;
    const step = at - (this.lastSeeks.get(run.key) ?? Infinity);
    this.lastSeeks.set(run.key, at);
    return step > 0 && step <= 2 * MAX_BLOCKS_PER_READ ? MAX_BLOCKS_PER_READ : 1;
  }

  /** The first of some neighbours. If it has to be fetched, the others come with it. */
  private blockOf(run: RunRef, neighbours: readonly BlockRef[]): Promise<readonly Line[]> {
    const cached = this.blocks.get(nameOf(run, neighbours[0]!));
    if (cached) return cached;
    const reading = this.readBlocks(run, neighbours);
    return neighbours.map((block, i) => {
      const lines = reading.then((all) => parseLines(all[i]!));
      this.blocks.set(nameOf(run, block), lines, { size: block[2] });
      lines.catch(() => this.blocks.delete(nameOf(run, block)));
      return lines;
    })[0]!;
  }

  private async readBlocks({ key }: RunRef, neighbours: readonly BlockRef[]): Promise<Uint8Array[]> {
    const [, first] = neighbours[0]!;
    const [, last, lastLength] = neighbours.at(-1)!;
    const range = await this.readRange(key, first, last + lastLength - first);
    return neighbours.map(([, offset, length, sum]) => {
      const bytes = range.subarray(offset - first, offset - first + length);
      if (checksum(bytes) !== sum) throw corrupt(key, `fails its checksum at byte ${offset}`);
      return bytes;
    });
  }

  private async readRange(key: string, offset: number, length: number): Promise<Uint8Array> {
    const stored = await this.store.get(key, { offset, length });
    if (!stored) throw corrupt(key, "is missing");
    return stored.bytes;
  }
}

function nameOf({ key }: RunRef, [, offset]: BlockRef): string {
  return `${key} ${offset}`;
}

function rankOf(sorted: readonly (Line | BlockRef)[], key: string): number {
  return bisect(sorted.length, (i) => compareUtf8(sorted[i]![0], key) < 0);
}
