// What a link remembers of a data file's live rows, since the file may be gone by the time that they must be removed.
//
// A file's map is in parts. A part has 2^n blocks, and a row lies in the one that the top n bits of its key's hash name.
// So any number of maps can be compared one share of the keys at a time. A block is an array of rows:
//
//     [key, position, content hash, text hash, flaw?]       a skipped row has null for the content hash
import { Pacer } from "../../../base/pacer.js";
import { type FlawTally, sumTallies, tallyOf } from "./flaws.js";
import type { LinkData } from "./link-data.js";
import type { Flaw } from "./operations.js";
import type { Hashes, SkippedRow } from "./row-maker.js";

export interface MappedRow extends Hashes {
  readonly key: string;
  readonly position: number;
  readonly flaw?: Flaw;
}

export type MapEntry = MappedRow | SkippedRow;

export interface MapPart {
  readonly id: string;
  /** Where its blocks end. */
  readonly ends: readonly number[];
  readonly rows: number;
  readonly flaws: FlawTally;
}

export interface MappedFile {
  readonly tableId: string;
  readonly path: string;
  readonly deletesId: string;
  readonly parts: readonly MapPart[];
}

/** The keys whose hashes begin with these `bits` bits. */
export interface Share {
  readonly bits: number;
  readonly value: number;
}

type StoredRow = [key: string | null, position: number, content: string | null, textHash: number, flaw?: Flaw];

const ALL_KEYS: Share = { bits: 0, value: 0 };
const BLOCKS_PER_PART = 128;

/** FNV-1a over UTF-16 units, with MurmurHash3's last step to spread it into the top bits. It is part of the format. */
function topBitsOf(key: string, bits: number): number {
  if (bits === 0) return 0;
  let hash = 0x811c9dc5;
  for (let at = 0; at < key.length; at++) hash = Math.imul(hash ^ key.charCodeAt(at), 0x01000193);
  hash = Math.imul(hash ^ (hash >>> 16), 0x85ebca6b);
  return Math.imul(hash ^ (hash >>> 13), 0xc2b2ae35) >>> (32 - bits);
}

/** How many bits split so many rows into shares of about `limit`, or fewer. */
export function bitsFor(rows: number, limit: number): number {
  return Math.max(0, Math.ceil(Math.log2(rows / limit)));
}

export class RowMaps {
  constructor(
    private readonly data: LinkData,
    /** The most rows of a part. */
    readonly partRows: number,
  ) {}

  async writePart(file: string, entries: readonly MapEntry[]): Promise<MapPart> {
    const bits = bitsFor(entries.length, Math.max(2, this.partRows / BLOCKS_PER_PART));
    const blocks = Array.from({ length: 2 ** bits }, (): StoredRow[] => []);
    const flaws: FlawTally[] = [];
    const pacer = new Pacer();
    for (const entry of entries) {
      const { key, position, flaw } = entry;
      const row: StoredRow = [key ?? null, position, entry.content ?? null, entry.content ? entry.textHash : 0];
      blocks[topBitsOf(key ?? String(position), bits)]!.push(row);
      if (flaw) row.push(flaw);
      if (flaw) flaws.push(tallyOf({ ...flaw, file, position, key }));
      if (pacer.spend()) await pacer.rest();
    }
    return { ...(await this.data.write("rows", blocks)), rows: entries.length, flaws: sumTallies(flaws) };
  }

  async readPart({ id, ends }: MapPart, share = ALL_KEYS): Promise<MapEntry[]> {
    const blocksPerShare = ends.length / 2 ** share.bits;
    const first = Math.floor(share.value * blocksPerShare);
    const wanted = ends.slice(first, first + Math.ceil(blocksPerShare));
    const blocks = await this.data.readBlocks<StoredRow[]>("rows", id, ends[first - 1] ?? 0, wanted);
    return blocks
      .flat()
      .filter(([key]) => blocksPerShare >= 1 || (key !== null && topBitsOf(key, share.bits) === share.value))
      .map(([key, position, content, textHash, flaw]) =>
        content === null
          ? { key: key ?? undefined, position, flaw: flaw! }
          : { key: key!, position, content, textHash, flaw },
      );
  }

  /** The parts of a map with some rows changed or left out. A part in which none is stays as it is. */
  async revise({ path, parts }: MappedFile, change: (entry: MapEntry) => MapEntry | undefined): Promise<MapPart[]> {
    const revised: MapPart[] = [];
    for (const part of parts) {
      const before = await this.readPart(part);
      const after = before.flatMap((entry) => change(entry) ?? []);
      if (before.every((entry, at) => entry === after[at])) revised.push(part);
      else if (after.length > 0) revised.push(await this.writePart(path, after));
    }
    return revised;
  }

  async writeList(files: readonly MappedFile[]): Promise<string> {
    return (await this.data.write("files", [files])).id;
  }

  async readList(id: string | undefined): Promise<MappedFile[]> {
    return id === undefined ? [] : this.data.read("files", id);
  }
}

/** Equal for two files that have the same live rows. */
export function identityOf(tableId: string, { path, deletesId }: Pick<MappedFile, "path" | "deletesId">): string {
  return JSON.stringify([tableId, path, deletesId]);
}

export function byIdentity(files: readonly MappedFile[]): Map<string, MappedFile> {
  return new Map(files.map((file) => [identityOf(file.tableId, file), file]));
}
