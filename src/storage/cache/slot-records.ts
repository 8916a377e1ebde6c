import { crc32 } from "node:zlib";
import { KIB } from "../../base/bytes.js";
import { readAt, writeAt } from "../file-io.js";

// One record for each slot of the slab, little-endian:
//
//   0            20        24         28          32
//   | object id  | block   | length   | CRC-32    |
//
// A length of 0 marks a free slot. The CRC covers the first 28 bytes and then the block's own bytes, so the two files
// need no ordering and no fsync: a record that does not belong with its slot fails the check.
export const RECORD_BYTES = 32;
export const OBJECT_ID_BYTES = 20;
const BLOCK_AT = 20;
const LENGTH_AT = 24;
const CRC_AT = 28;
const PAGE_BYTES = 4 * KIB;

/** What each slot holds: kept in memory, and written behind to a file for the next start. */
export class SlotRecords {
  private readonly records: Buffer;
  private readonly fd: number;
  private readonly dirtyPages = new Set<number>();
  private writing: Promise<void> | undefined;

  private constructor(fd: number, records: Buffer) {
    this.fd = fd;
    this.records = records;
  }

  static async load(fd: number, slotCount: number): Promise<SlotRecords> {
    const records = Buffer.alloc(slotCount * RECORD_BYTES);
    records.set(await readAt(fd, 0, records.length));
    return new SlotRecords(fd, records);
  }

  objectId(slot: number): string {
    return this.records.toString("hex", slot * RECORD_BYTES, slot * RECORD_BYTES + OBJECT_ID_BYTES);
  }

  block(slot: number): number {
    return this.records.readUInt32LE(slot * RECORD_BYTES + BLOCK_AT);
  }

  length(slot: number): number {
    return this.records.readUInt32LE(slot * RECORD_BYTES + LENGTH_AT);
  }

  matches(slot: number, bytes: Uint8Array): boolean {
    return this.checksum(slot, bytes) === this.records.readUInt32LE(slot * RECORD_BYTES + CRC_AT);
  }

  set(slot: number, objectId: string, block: number, bytes: Uint8Array): void {
    const start = slot * RECORD_BYTES;
    this.records.write(objectId, start, OBJECT_ID_BYTES, "hex");
    this.records.writeUInt32LE(block, start + BLOCK_AT);
    this.records.writeUInt32LE(bytes.length, start + LENGTH_AT);
    this.records.writeUInt32LE(this.checksum(slot, bytes), start + CRC_AT);
    this.changed(slot);
  }

  clear(slot: number): void {
    this.records.fill(0, slot * RECORD_BYTES, (slot + 1) * RECORD_BYTES);
    this.changed(slot);
  }

  async settled(): Promise<void> {
    await this.writing;
  }

  private checksum(slot: number, bytes: Uint8Array): number {
    return crc32(bytes, crc32(this.records.subarray(slot * RECORD_BYTES, slot * RECORD_BYTES + CRC_AT)));
  }

  private changed(slot: number): void {
    this.dirtyPages.add(Math.floor((slot * RECORD_BYTES) / PAGE_BYTES));
    this.writing ??= this.writeDirtyPages();
  }

  private async writeDirtyPages(): Promise<void> {
    // A Set's iterator also visits what is added while it runs.
    for (const page of this.dirtyPages) {
      this.dirtyPages.delete(page);
      const start = page * PAGE_BYTES;
      // A lost record costs one miss after the next start.
      await writeAt(this.fd, start, this.records.subarray(start, start + PAGE_BYTES)).catch(() => {});
    }
    this.writing = undefined;
  }
}
