import { asBuffer, KIB, MIB } from "../../../base/bytes.js";
import { corrupt, type SeracError } from "../../../base/errors.js";
import type { ByteRange } from "../../../storage/store.js";
import { inParallel } from "../../table-files.js";

export interface ParquetSource {
  /** It names the file in errors. */
  readonly path: string;
  /** As the table records it. */
  readonly sizeBytes: number;
  /** A range that passes the end is cut short. */
  read(range: ByteRange): Promise<Uint8Array>;
}

/** Up to this size, a second request costs more than the bytes that it would spare. */
const WHOLE_FILE_BYTES = 2 * MIB;
const TAIL_BYTES = 256 * KIB;
/** Ranges this close are read as one. */
export const MAX_GAP_BYTES = 128 * KIB;
/** Ranges are joined up to this size. Beyond it, parallel requests are faster. */
const MAX_JOINED_BYTES = 16 * MIB;

export function wrongSize({ path, sizeBytes }: ParquetSource, relation: "shorter" | "longer"): SeracError {
  return corrupt(path, `is ${relation} than the ${sizeBytes} bytes that its table records`);
}

/** A file whose end is in memory. */
export class RangeReader {
  private constructor(
    readonly source: ParquetSource,
    /** A small file is read whole, and so is found also if its size was recorded wrongly. */
    readonly sizeBytes: number,
    private readonly tail: Buffer,
  ) {}

  static async open(source: ParquetSource): Promise<RangeReader> {
    const { sizeBytes } = source;
    const isSmall = sizeBytes <= WHOLE_FILE_BYTES;
    const [offset, length] = isSmall ? [0, WHOLE_FILE_BYTES] : [sizeBytes - TAIL_BYTES, TAIL_BYTES];
    // The extra byte shows a file that is too long.
    const tail = await source.read({ offset, length: length + 1 });
    if (tail.length > length) throw wrongSize(source, "longer");
    if (tail.length < length && !isSmall) throw wrongSize(source, "shorter");
    return new RangeReader(source, offset + tail.length, asBuffer(tail));
  }

  async read({ offset, length }: ByteRange): Promise<Buffer> {
    const { source, sizeBytes } = this;
    if (!(offset >= 0 && length >= 0 && offset + length <= sizeBytes)) {
      throw corrupt(source.path, `has ${sizeBytes} bytes, but its footer places ${length} at ${offset}`);
    }
    const inTail = offset - (sizeBytes - this.tail.length);
    if (inTail >= 0) return this.tail.subarray(inTail, inTail + length);
    const bytes = await source.read({ offset, length });
    if (bytes.length !== length) throw wrongSize(source, "shorter");
    return asBuffer(bytes);
  }

  /** In few requests. */
  async readAll(ranges: readonly ByteRange[]): Promise<Map<ByteRange, Buffer>> {
    const spans: { offset: number; length: number; parts: ByteRange[] }[] = [];
    for (const range of ranges.toSorted((a, b) => a.offset - b.offset)) {
      const span = spans.at(-1);
      const joined = span ? Math.max(span.length, range.offset + range.length - span.offset) : Infinity;
      const isNear = span && range.offset - span.offset - span.length <= MAX_GAP_BYTES;
      if (isNear && joined <= Math.max(MAX_JOINED_BYTES, span.length)) {
        span.length = joined;
        span.parts.push(range);
      } else {
        spans.push({ ...range, parts: [range] });
      }
    }
    const found = new Map<ByteRange, Buffer>();
    await inParallel(spans, async (span) => {
      const bytes = await this.read(span);
      for (const part of span.parts) {
        const start = part.offset - span.offset;
        found.set(part, bytes.subarray(start, start + part.length));
      }
    });
    return found;
  }
}
