import { closeSync, openSync } from "node:fs";
import pLimit from "p-limit";
import { allEnded } from "../../base/all-ended.js";
import { KIB } from "../../base/bytes.js";
import { SeracError, messageOf, quote } from "../../base/errors.js";
import { folderOf, type RangeReader } from "../range-reader.js";
import type { ByteRange } from "../store.js";
import { isAbsent } from "../system-error.js";
import { CacheCounters, type CountedCache } from "./counters.js";
import { DiskFile, type FileRead } from "./disk-file.js";
import { MAX_PARALLEL_READS, checkRanges, missing, piecesOf, readCoalesced, tooShort } from "./ranges.js";
import { SyncGate } from "./sync-gate.js";

const MAX_OPEN_FILES = 256;
const GAP_BYTES = 4 * KIB;
/** More than a query has, and few enough to start within one turn. */
const READS_PER_WAVE = 256;
/** Of one long read. More would only queue in the thread pool, ahead of the reads of queries. */
const PIECES_AT_ONCE = 4;

class OpenFile extends DiskFile {
  /** Whether it was read since eviction last passed it. */
  referenced = true;
  /** Once retired, it starts no new read, and closes after the last one under way. */
  retired = false;
  readsUnderWay = 0;
}

/** Reads a local store's own files. The operating system's page cache is the only copy. */
export class InPlaceCache implements CountedCache {
  readonly capacityBytes = Infinity;
  readonly counters = new CacheCounters();
  private readonly gate = new SyncGate();
  /** Oldest first. */
  private readonly files = new Map<string, OpenFile>();
  private readonly limit = pLimit(MAX_PARALLEL_READS);
  private readonly pathOf: (key: string) => string;
  private closed = false;

  constructor(pathOf: (key: string) => string) {
    this.pathOf = pathOf;
  }

  reader(key: string, size: number): RangeReader {
    return new InPlaceReader(this, key, size);
  }

  async admit(): Promise<void> {}

  async warm(): Promise<void> {}

  drop(key: string): void {
    const file = this.files.get(key);
    if (!file) return;
    this.files.delete(key);
    file.retired = true;
    if (file.readsUnderWay === 0) closeSync(file.fd);
  }

  /** A deleted file's bytes stay on disk for as long as it is open. */
  async wipe(folders: readonly string[], kept: ReadonlySet<string>): Promise<void> {
    for (const key of this.files.keys()) if (folders.includes(folderOf(key)) && !kept.has(key)) this.drop(key);
  }

  async close(): Promise<void> {
    this.closed = true;
    for (const key of this.files.keys()) this.drop(key);
  }

  tryOpen(key: string): OpenFile | undefined {
    try {
      return this.closed ? undefined : this.open(key);
    } catch {
      return undefined;
    }
  }

  /** It ends only when all reads have, even if one fails. */
  async fill(key: string, reads: readonly FileRead[]): Promise<void> {
    for (let from = 0; from < reads.length; from += READS_PER_WAVE) {
      const wave = reads.slice(from, from + READS_PER_WAVE);
      await this.limit(() => this.withFile(key, (file) => file.fillAll(wave)));
      const short = wave.find((read) => !read.isFull);
      if (short) throw tooShort(key, { offset: short.position, length: short.target.length });
    }
  }

  private async withFile<T>(key: string, use: (file: OpenFile) => Promise<T>): Promise<T> {
    let file: OpenFile | undefined;
    try {
      file = this.open(key);
      file.referenced = true;
      file.readsUnderWay++;
      if (this.closed) this.drop(key);
      return await use(file);
    } catch (cause) {
      if (cause instanceof SeracError) throw cause;
      if (isAbsent(cause)) throw missing(key);
      throw new SeracError("unavailable", `cannot read stored object ${quote(key)}: ${messageOf(cause)}`, { cause });
    } finally {
      if (file && --file.readsUnderWay === 0 && file.retired) closeSync(file.fd);
    }
  }

  private open(key: string): OpenFile {
    let file = this.files.get(key);
    if (file) return file;
    if (this.files.size >= MAX_OPEN_FILES) this.evict();
    file = new OpenFile(openSync(this.pathOf(key), "r"), this.gate);
    this.files.set(key, file);
    return file;
  }

  /** Second chance: close to least-recently-used, at the price of one store to a field on each read. */
  private evict(): void {
    for (const [key, file] of this.files) {
      if (!file.referenced) return this.drop(key);
      file.referenced = false;
      this.files.delete(key);
      this.files.set(key, file);
    }
  }
}

class InPlaceReader implements RangeReader {
  readonly key: string;
  private readonly size: number;
  private readonly cache: InPlaceCache;
  private file: OpenFile | undefined;

  constructor(cache: InPlaceCache, key: string, size: number) {
    this.cache = cache;
    this.key = key;
    this.size = size;
  }

  tryRead(offset: number, length: number, target: Uint8Array, targetOffset: number): boolean {
    if (!this.isLocal(offset, length)) return false;
    let file = this.file;
    if (file === undefined || file.retired) file = this.file = this.cache.tryOpen(this.key);
    if (file === undefined || !file.tryRead(offset, length, target, targetOffset)) return false;
    file.referenced = true;
    this.cache.counters.syncHits++;
    return true;
  }

  async read(ranges: readonly ByteRange[]): Promise<Uint8Array[]> {
    checkRanges(this.key, this.size, ranges);
    const results = await readCoalesced(ranges, GAP_BYTES, async (spans) => {
      const reads = spans.map(({ offset, length }) => readOf(offset, new Uint8Array(length)));
      await this.cache.fill(this.key, reads);
      return reads.map(({ target }) => target);
    });
    this.cache.counters.asyncHits += ranges.length;
    return results;
  }

  async readInto(offset: number, target: Uint8Array): Promise<void> {
    checkRanges(this.key, this.size, [{ offset, length: target.length }]);
    const limit = pLimit(PIECES_AT_ONCE);
    const reads = piecesOf(offset, target).map((piece) => readOf(piece.offset, piece.target));
    await allEnded(reads.map((read) => limit(() => this.cache.fill(this.key, [read]))));
    this.cache.counters.asyncHits++;
  }

  isLocal(offset: number, length: number): boolean {
    return offset >= 0 && offset + length <= this.size;
  }

  /** There is no copy to drop, but a file that was restored meanwhile is seen only through a new descriptor. */
  forget(): void {
    this.cache.drop(this.key);
  }
}

function readOf(position: number, target: Uint8Array): FileRead {
  return { position, target, isFull: false };
}
