import { constants } from "node:os";
import { performance } from "node:perf_hooks";
import { setImmediate as nextTurn } from "node:timers/promises";
import { allEnded } from "../../base/all-ended.js";
import { KIB } from "../../base/bytes.js";
import { nativeAddon } from "../../base/native.js";
import { fillFrom } from "../file-io.js";
import type { SyncGate } from "./sync-gate.js";

/** Longer reads are worth a trip to the thread pool. */
const MAX_DIRECT_BYTES = 64 * KIB;
/** For so long a read is tried again in every turn: to wake a thread, and be woken by it, takes as long as a fast disk. */
const POLL_MS = 0.5;

// The fields of `Call` in native/io.c.
const FD = 0;
const ADDRESS = 1;
const LENGTH = 2;
const POSITION = 3;
const RESULT = 4;
const call = new Float64Array(5);
const readCached = nativeAddon?.bindCachedRead(call);

/** A query reads into one array many times over, and finding an array's address is slow. */
let lastTarget: Uint8Array | undefined;
let lastAddress = 0;

export interface FileRead {
  readonly position: number;
  readonly target: Uint8Array;
  /** Set by the read. It stays false if the file ends first. */
  isFull: boolean;
}

/**
 * An open file that queries read at random. With the addon, the kernel says whether bytes are in the page cache, and
 * starts to fetch those that are not (RWF_NOWAIT). Without it, or on a file system that cannot, the gate guesses.
 */
export class DiskFile {
  readonly fd: number;
  private readonly gate: SyncGate;
  /** The misses of this turn, and the wait that they share. */
  private readonly started: FileRead[] = [];
  private collecting: Promise<void> | undefined;
  private asksKernel = readCached !== undefined;

  constructor(fd: number, gate: SyncGate) {
    this.fd = fd;
    this.gate = gate;
    nativeAddon?.tuneForRandomReads(fd);
  }

  /** False if it would have to wait, or if the read failed or was short: `fill` then finds out why. */
  tryRead(position: number, length: number, target: Uint8Array, targetOffset: number): boolean {
    if (!this.asksKernel) return this.gate.read(this.fd, target, targetOffset, length, position);
    if (!(targetOffset >= 0 && length >= 0 && targetOffset + length <= target.length))
      throw new RangeError(`${length} bytes at ${targetOffset} do not fit in ${target.length}`);
    if (target !== lastTarget) {
      lastAddress = nativeAddon!.addressOf(target);
      lastTarget = target;
    }
    call[FD] = this.fd;
    call[ADDRESS] = lastAddress + targetOffset;
    call[LENGTH] = length;
    call[POSITION] = position;
    readCached!();
    const result = call[RESULT]!;
    if (result >= 0 || result === -constants.errno.EAGAIN) return result === length;
    this.asksKernel = false;
    return this.tryRead(position, length, target, targetOffset);
  }

  /** False if the file ends before `target` is full. */
  async fill(position: number, target: Uint8Array): Promise<boolean> {
    const read = { position, target, isFull: false };
    await this.fillAll([read]);
    return read.isFull;
  }

  /**
   * Short reads that are asked for in one turn reach the disk together, however few threads the pool has. Keep the file
   * open until it settles, which is when all reads have ended, even if one fails.
   */
  fillAll(reads: readonly FileRead[]): Promise<unknown> {
    const short: FileRead[] = [];
    const pooled: Promise<void>[] = [];
    for (const read of reads) {
      if (this.asksKernel && read.target.length <= MAX_DIRECT_BYTES) short.push(read);
      else pooled.push(this.fillInPool(read));
    }
    return pooled.length === 0 ? this.fillShort(short) : allEnded([this.fillShort(short), ...pooled]);
  }

  private async fillShort(reads: readonly FileRead[]): Promise<void> {
    if (reads.length === 0) return;
    const misses = reads.filter((read) => !this.tryFill(read));
    // Hits wait for the next turn too, or a long run of reads would hold the event loop.
    if (misses.length === 0) return nextTurn();
    this.started.push(...misses);
    await (this.collecting ??= this.collect());
    const late = misses.filter((read) => !this.tryFill(read));
    if (late.length > 0) await allEnded(late.map((read) => this.fillInPool(read)));
  }

  /** The disk answers roughly in order, so if it is slow, one thread waits for the last read and the others need none. */
  private async collect(): Promise<void> {
    await nextTurn();
    this.collecting = undefined;
    const reads = this.started.splice(0);
    const untilMs = performance.now() + POLL_MS;
    for (let next = 0; ; await nextTurn()) {
      while (this.tryFill(reads[next]!)) if (++next === reads.length) return;
      if (performance.now() >= untilMs) break;
    }
    // A failure comes again when the read's owner tries.
    await this.fillInPool(reads.findLast((read) => !read.isFull)!).catch(() => {});
  }

  private tryFill(read: FileRead): boolean {
    return (read.isFull ||= this.tryRead(read.position, read.target.length, read.target, 0));
  }

  private async fillInPool(read: FileRead): Promise<void> {
    read.isFull = (await fillFrom(this.fd, read.position, read.target)) === read.target.length;
  }
}
