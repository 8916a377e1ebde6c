import { constants } from "node:os";
import { KIB } from "../../base/bytes.js";
import { nativeAddon } from "../../base/native.js";
import { fillFrom } from "../file-io.js";
import type { SyncGate } from "./sync-gate.js";

/** Longer reads are worth a trip to the thread pool. */
const MAX_DIRECT_BYTES = 64 * KIB;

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

interface StartedRead {
  readonly position: number;
  readonly target: Uint8Array;
  readonly isDone: boolean;
  resolve(isFull: boolean | Promise<boolean>): void;
}

/**
 * An open file that queries read at random. With the addon, the kernel says whether bytes are in the page cache, and
 * starts to fetch those that are not (RWF_NOWAIT). Without it, or on a file system that cannot, the gate guesses.
 */
export class DiskFile {
  readonly fd: number;
  private readonly gate: SyncGate;
  private readonly started: StartedRead[] = [];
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

  /**
   * False if the file ends before `target` is full. Short reads that are asked for in one turn reach the disk together,
   * however few threads the pool has. Keep the file open until it settles.
   */
  fill(position: number, target: Uint8Array): Promise<boolean> {
    if (!this.asksKernel || target.length > MAX_DIRECT_BYTES) return this.fillInPool(position, target);
    const isDone = this.tryRead(position, target.length, target, 0);
    // A hit waits for the next turn too, or a long run of reads would hold the event loop.
    return new Promise((resolve) => {
      if (this.started.push({ position, target, isDone, resolve }) === 1) setImmediate(() => void this.collect());
    });
  }

  /** The disk answers roughly in order, so one thread waits for the last read, and the others then need none. */
  private async collect(): Promise<void> {
    const late = this.started.splice(0).filter((read) => !this.tryFinish(read));
    const last = late.pop();
    if (!last) return;
    const filled = this.fillInPool(last.position, last.target);
    last.resolve(filled);
    await Promise.allSettled([filled]);
    for (const read of late) if (!this.tryFinish(read)) read.resolve(this.fillInPool(read.position, read.target));
  }

  private tryFinish({ position, target, isDone, resolve }: StartedRead): boolean {
    if (!isDone && !this.tryRead(position, target.length, target, 0)) return false;
    resolve(true);
    return true;
  }

  private async fillInPool(position: number, target: Uint8Array): Promise<boolean> {
    return (await fillFrom(this.fd, position, target)) === target.length;
  }
}
