import { asBuffer, KIB, MIB } from "../../base/bytes.js";
import { keySeed } from "../../storage/key-seed.js";
import type { RangeReader } from "../../storage/range-reader.js";
import type { ByteRange } from "../../storage/store.js";
import { parseMetadata } from "../columns.js";
import type { Metadata } from "../row.js";
import { readChecked, tryRead } from "./checked-reads.js";
import { isSoundMetadataRecord, metadataJsonOf } from "./segment-format.js";

const BATCH_BYTES = MIB;
const BATCH_ROWS = 2048;
const readBuffer = Buffer.alloc(64 * KIB);

/**
 * Each row's metadata as one record. The table has it too, spread over columns, where a single row would cost a page
 * of every column.
 */
export class StoredMetadata {
  private readonly reader: RangeReader;
  private readonly seed: number;
  private readonly start: number;
  private readonly ends: Uint32Array;

  constructor(reader: RangeReader, start: number, ends: Uint32Array) {
    this.reader = reader;
    this.seed = keySeed(reader.key);
    this.start = start;
    this.ends = ends;
  }

  rangeOf(row: number): ByteRange {
    const from = row === 0 ? 0 : this.ends[row - 1]!;
    return { offset: this.start + from, length: this.ends[row]! - from };
  }

  /** The row's JSON text, if reading it needs no waiting. */
  tryRead(row: number): string | undefined {
    const { offset, length } = this.rangeOf(row);
    if (length === 0) return "";
    if (length > readBuffer.length || !tryRead(this.reader, offset, length, readBuffer, 0)) return undefined;
    return isSoundMetadataRecord(this.seed, readBuffer, length) ? metadataJsonOf(readBuffer, length) : undefined;
  }

  /** For rows that `tryRead` could not give. */
  async read(rows: readonly number[]): Promise<string[]> {
    const records = await readChecked(
      this.reader,
      rows.map((row) => this.rangeOf(row)),
      (record) => isSoundMetadataRecord(this.seed, asBuffer(record)),
    );
    return records.map((record) => metadataJsonOf(asBuffer(record)));
  }

  /** The metadata of every row, in order. */
  async *readAll(): AsyncGenerator<(Metadata | undefined)[]> {
    const hasRecord = (row: number): boolean => this.rangeOf(row).length > 0;
    for (let row = 0; row < this.ends.length;) {
      const rows: number[] = [];
      const limit = this.ends[row]! + BATCH_BYTES;
      while (row < this.ends.length && this.ends[row]! <= limit && rows.length < BATCH_ROWS) rows.push(row++);
      const texts = (await this.read(rows.filter(hasRecord))).values();
      yield rows.map((each) => (hasRecord(each) ? parseMetadata(texts.next().value!) : undefined));
    }
  }
}
