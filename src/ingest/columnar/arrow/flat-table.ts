import { sliceOf } from "../failures.js";

/**
 * A FlatBuffers table, read with every offset checked, which the generated readers do not do.
 *
 *   table:  distance back to its vtable: i32 | fields
 *   vtable: its own length: u16 | the table's length: u16 | each slot's offset in the table, or 0 if absent: u16
 *
 * A field that holds a table, string or vector has the distance forward to it. The last two start with their length.
 */
export class FlatTable {
  private constructor(
    readonly bytes: Buffer,
    private readonly start: number,
  ) {}

  static root(bytes: Buffer): FlatTable {
    return new FlatTable(bytes, bytes.readUInt32LE(0));
  }

  integer(slot: number, width: 1 | 2 | 4 | 8, fallback = 0): number {
    const at = this.find(slot);
    if (at === undefined) return fallback;
    return width === 8 ? Number(this.bytes.readBigInt64LE(at)) : this.bytes.readIntLE(at, width);
  }

  table(slot: number): FlatTable | undefined {
    const at = this.find(slot);
    return at === undefined ? undefined : new FlatTable(this.bytes, this.follow(at));
  }

  /** The bytes of a string, or of a vector whose items have this width. */
  vector(slot: number, width = 1): Buffer {
    const at = this.find(slot);
    if (at === undefined) return Buffer.alloc(0);
    const start = this.follow(at);
    return sliceOf(this.bytes, start + 4, this.bytes.readUInt32LE(start) * width);
  }

  tables(slot: number): FlatTable[] {
    const items = this.vector(slot, 4);
    const first = items.byteOffset - this.bytes.byteOffset;
    return Array.from({ length: items.length / 4 }, (_, i) => new FlatTable(this.bytes, this.follow(first + 4 * i)));
  }

  private follow(at: number): number {
    return at + this.bytes.readUInt32LE(at);
  }

  private find(slot: number): number | undefined {
    const vtable = this.start - this.bytes.readInt32LE(this.start);
    const entry = 4 + 2 * slot;
    const offset = entry < this.bytes.readUInt16LE(vtable) ? this.bytes.readUInt16LE(vtable + entry) : 0;
    return offset === 0 ? undefined : this.start + offset;
  }
}
