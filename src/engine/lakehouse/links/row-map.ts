// What a link remembers of a data file's live rows, since the file may be gone by the time that they must be removed.
//
// A file's map is in parts. A part has 2^n blocks, and a row lies in the one that the top n bits of its key's hash name.
// So any number of maps can be compared one share of the keys at a time. A block is an array of rows:
//
//     [key, position, content hash, text hash, flaw?]       a skipped row has null for the content hash
//
// After the blocks comes a directory, with a byte for each position from the part's first row to its last: one more than
// the number of the row's block, or 0 for no row. So a delete touches only the blocks of the rows that it removes.
import { hash } from "node:crypto";
import { Pacer } from "../../../base/pacer.js";
import type { FileTask, PinnedTable } from "../../../tables/pinned-table.js";
import type { Binding } from "./binding.js";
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
  readonly directoryEnd: number;
  readonly rows: number;
  readonly flaws: FlawTally;
  /** The part that it was made from, and the only blocks in which the two differ. */
  readonly basis?: { readonly id: string; readonly blocks: readonly number[] };
}

export interface FileIdentity {
  readonly path: string;
  /** Equal for two files of one path if they make the same rows, deleted ones included. */
  readonly origin: string;
  readonly deletesId: string;
}

export interface MappedFile extends FileIdentity {
  readonly parts: readonly MapPart[];
}

/** The keys whose hashes begin with these `bits` bits. */
export interface Share {
  readonly bits: number;
  readonly value: number;
}

type StoredRow = [key: string | null, position: number, content: string | null, textHash: number, flaw?: Flaw];

interface Directory {
  readonly first: number;
  /** In base64. */
  readonly blocks: string;
}

const ORIGIN_LENGTH = 16;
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
    const first = entries.reduce((least, { position }) => Math.min(least, position), Infinity);
    const directory = Buffer.alloc(entries.reduce((most, { position }) => Math.max(most, position), 0) - first + 1);
    const pacer = new Pacer();
    for (const entry of entries) {
      const { key, position, flaw } = entry;
      const row: StoredRow = [key ?? null, position, entry.content ?? null, entry.content ? entry.textHash : 0];
      const block = topBitsOf(key ?? String(position), bits);
      blocks[block]!.push(row);
      directory[position - first] = block + 1;
      if (flaw) row.push(flaw);
      if (flaw) flaws.push(tallyOf({ ...flaw, file, position, key }));
      if (pacer.spend()) await pacer.rest();
    }
    return { ...(await this.store(blocks, first, directory)), rows: entries.length, flaws: sumTallies(flaws) };
  }

  /** `only` has the numbers of some blocks, ascending. */
  async readPart(
    { id, ends }: MapPart,
    share = ALL_KEYS,
    only: readonly number[] = [...ends.keys()],
  ): Promise<MapEntry[]> {
    const blocksPerShare = ends.length / 2 ** share.bits;
    const start = Math.floor(share.value * blocksPerShare);
    const wanted = only.filter((block) => block >= start && block < start + Math.ceil(blocksPerShare));
    if (wanted.length === 0) return [];
    const [first, last] = [wanted[0]!, wanted.at(-1)!];
    const encoded = await this.data.readEncoded("rows", id, ends[first - 1] ?? 0, ends.slice(first, last + 1));
    return wanted
      .flatMap((block) => this.data.decode<StoredRow[]>("rows", id, encoded[block - first]!))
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

  /** As `revise`, for rows that are only left out. Of a part that loses none, it reads just the directory. */
  async keepOnly(file: MappedFile, isKept: (position: number) => boolean): Promise<MapPart[]> {
    const kept: MapPart[] = [];
    for (const part of file.parts) kept.push(...(await this.thin(file, part, isKept)));
    return kept;
  }

  async writeList(files: readonly MappedFile[]): Promise<string> {
    return (await this.data.write("files", [files])).id;
  }

  async readList(id: string | undefined): Promise<MappedFile[]> {
    return id === undefined ? [] : this.data.read("files", id);
  }

  private async thin(file: MappedFile, part: MapPart, isKept: (position: number) => boolean): Promise<MapPart[]> {
    const { id, ends, directoryEnd, flaws } = part;
    const [listed] = await this.data.readEncoded("rows", id, ends.at(-1)!, [directoryEnd]);
    const { first, blocks } = this.data.decode<Directory>("rows", id, listed!);
    const directory = Buffer.from(blocks, "base64");
    const touched = new Set<number>();
    let { rows } = part;
    for (let at = 0; at < directory.length; at++) {
      if (directory[at] === 0 || isKept(first + at)) continue;
      touched.add(directory[at]! - 1);
      directory[at] = 0;
      rows--;
    }
    if (touched.size === 0) return [part];
    if (rows === 0) return [];

    const next: (Uint8Array | StoredRow[])[] = await this.data.readEncoded("rows", id, 0, ends);
    for (const block of touched) {
      // Each block is replaced once, so this one is still encoded.
      const stored = this.data.decode<StoredRow[]>("rows", id, next[block] as Uint8Array);
      // The samples of flaws are then chosen again, among all the rows.
      if (stored.some(([, position, , , flaw]) => flaw && !isKept(position)))
        return this.revise({ ...file, parts: [part] }, (entry) => (isKept(entry.position) ? entry : undefined));
      next[block] = stored.filter(([, position]) => isKept(position));
    }
    const basis = { id, blocks: [...touched].sort((a, b) => a - b) };
    return [{ ...(await this.store(next, first, directory, id)), rows, flaws, basis }];
  }

  private async store(
    blocks: readonly object[],
    first: number,
    directory: Buffer,
    basisId?: string,
  ): Promise<Pick<MapPart, "id" | "ends" | "directoryEnd">> {
    const listed: Directory = { first, blocks: directory.toString("base64") };
    const { id, ends } = await this.data.write("rows", [...blocks, listed], basisId);
    return { id, ends: ends.slice(0, -1), directoryEnd: ends.at(-1)! };
  }
}

/** A file may hold a column from before the table had it, so under other columns it counts as another file. */
export function identify({ tableId }: PinnedTable, { digest }: Binding, task: FileTask): FileIdentity {
  const { path, edition, deletesId } = task;
  const origin = hash("sha256", JSON.stringify([tableId, digest, edition]), "base64url").slice(0, ORIGIN_LENGTH);
  return { path, origin, deletesId };
}

/** Equal for two files that make the same live rows. */
export function identityOf({ path, origin, deletesId }: FileIdentity): string {
  return JSON.stringify([path, origin, deletesId]);
}

export function byIdentity(files: readonly MappedFile[]): Map<string, MappedFile> {
  return new Map(files.map((file) => [identityOf(file), file]));
}
