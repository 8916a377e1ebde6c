import { KIB } from "../../base/bytes.js";

/** Grows with what is really decoded. */
export class Output {
  private bytes: Buffer;
  length = 0;

  constructor(
    input: Buffer,
    private readonly claimed: number,
  ) {
    this.bytes = Buffer.allocUnsafe(Math.min(claimed, 4 * input.length + KIB));
  }

  append(input: Uint8Array, start = 0, count = input.length): void {
    if (start + count > input.length) throw new Error("compressed data ends early");
    this.reserve(count);
    if (count > 32) this.bytes.set(input.subarray(start, start + count), this.length);
    else for (let i = 0; i < count; i++) this.bytes[this.length + i] = input[start + i]!;
    this.length += count;
  }

  /** The copy may overlap its source, which repeats it. */
  repeat(distance: number, count: number): void {
    if (distance === 0 || distance > this.length) throw new Error("compressed data refers to bytes before its start");
    this.reserve(count);
    const { bytes } = this;
    for (let at = this.length, end = (this.length += count); at < end; at++) bytes[at] = bytes[at - distance]!;
  }

  finish(): Buffer {
    if (this.length === this.claimed) return this.bytes;
    throw new Error(`compressed data holds ${this.length} bytes, not the ${this.claimed} it claims`);
  }

  private reserve(count: number): void {
    const needed = this.length + count;
    if (needed <= this.bytes.length) return;
    if (needed > this.claimed) throw new Error(`compressed data holds more than the ${this.claimed} bytes it claims`);
    const grown = Buffer.allocUnsafe(Math.min(this.claimed, 2 * needed));
    this.bytes.copy(grown, 0, 0, this.length);
    this.bytes = grown;
  }
}
