// The pages of one column chunk, read from the file one at a time.
import type { ColumnMetaData, CompressionCodec, Encoding, SchemaElement } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import { checksum, GIB, KIB, MIB } from "../../../base/bytes.js";
import { brotli, type Decompressor, gzip, lz4Block, lz4Hadoop, snappy, zstd } from "../decompress.js";
import { sliceOf } from "../failures.js";
import { decoderOf, type Next, plain, Runs, type Stored } from "./encodings.js";
import { checkThrift } from "./thrift.js";

/** Gives exactly these bytes of the file, or throws before it allocates. */
export type ReadRange = (offset: number, length: number) => Buffer;

/** A column that has no children. */
export interface Leaf {
  readonly element: SchemaElement;
  readonly maxDefinition: number;
  readonly maxRepetition: number;
}

export interface DataPage {
  /** Nulls and empty lists count too. */
  readonly entryCount: number;
  /** Absent where the level is always 0. */
  readonly repetitions: Runs | undefined;
  readonly definitions: Runs | undefined;
  /** Not to be called for a page of nulls, which may have no bytes for values. */
  openValues(): Next<Stored>;
}

type PageHeader = ReturnType<typeof parquetHeader>;

export const DECOMPRESSORS: Partial<Record<CompressionCodec, Decompressor>> = {
  UNCOMPRESSED: (input) => input,
  SNAPPY: snappy,
  GZIP: gzip,
  BROTLI: brotli,
  LZ4: lz4Hadoop,
  LZ4_RAW: lz4Block,
  ZSTD: zstd,
};

const MAX_HEADER_BYTES = 16 * MIB;
const MAX_PAGE_BYTES = GIB;

export function* pagesOf(read: ReadRange, chunk: ColumnMetaData, leaf: Leaf): Generator<DataPage> {
  let at = Number(chunk.dictionary_page_offset || chunk.data_page_offset);
  const end = at + Number(chunk.total_compressed_size);
  const decompress: Decompressor = (input, length) => {
    if (!(length >= 0 && length <= MAX_PAGE_BYTES)) throw new Error(`a page claims ${length} bytes`);
    return length === 0 ? Buffer.alloc(0) : DECOMPRESSORS[chunk.codec]!(input, length);
  };
  const dictionary: Stored[] = [];
  for (let left = Number(chunk.num_values); left > 0;) {
    const { header, length } = readHeader(read, at, end);
    at += length;
    if (!(at + header.compressed_page_size <= end)) throw new Error("a page runs past the end of its column");
    const stored = read(at, header.compressed_page_size);
    at += stored.length;
    if (header.crc !== undefined && header.crc >>> 0 !== checksum(stored)) throw new Error("a page fails its checksum");

    if (header.type === "DICTIONARY_PAGE") {
      const next = plain(decompress(stored, header.uncompressed_page_size), leaf.element);
      for (let count = header.dictionary_page_header?.num_values ?? 0; count > 0; count--) dictionary.push(next());
    } else if (header.type !== "INDEX_PAGE") {
      const { entryCount, encoding, repetitions, definitions, values } = splitPage(header, stored, leaf, decompress);
      if (!(entryCount >= 0 && entryCount <= left)) throw new Error("a page has more values than its column");
      left -= entryCount;
      yield {
        entryCount,
        repetitions: levelsOf(repetitions, leaf.maxRepetition),
        definitions: levelsOf(definitions, leaf.maxDefinition),
        openValues: () => decoderOf(encoding, values, leaf.element, dictionary),
      };
    }
  }
}

function levelsOf(bytes: Buffer, maxLevel: number): Runs | undefined {
  return maxLevel === 0 ? undefined : new Runs(bytes, 32 - Math.clz32(maxLevel));
}

/** Only parsing a header tells its length, which its statistics can make large. */
function readHeader(read: ReadRange, at: number, end: number): { header: PageHeader; length: number } {
  for (let guess = KIB; ; guess *= 16) {
    const bytes = read(at, Math.min(guess, end - at));
    const reader = { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
    try {
      checkThrift(bytes);
      return { header: parquetHeader(reader), length: reader.offset };
    } catch (cause) {
      if (bytes.length < guess || guess >= MAX_HEADER_BYTES) throw new Error("a page has a bad header", { cause });
    }
  }
}

interface PageParts {
  readonly entryCount: number;
  readonly encoding: Encoding;
  readonly repetitions: Buffer;
  readonly definitions: Buffer;
  readonly values: Buffer;
}

//   version 1: compressed([length: u32 | repetition levels] | [length: u32 | definition levels] | values)
//   version 2: repetition levels | definition levels | compressed(values)
function splitPage(header: PageHeader, stored: Buffer, leaf: Leaf, decompress: Decompressor): PageParts {
  const { data_page_header: v1, data_page_header_v2: v2, uncompressed_page_size: size } = header;
  if (v2) {
    const repetitions = sliceOf(stored, 0, v2.repetition_levels_byte_length);
    const definitions = sliceOf(stored, repetitions.length, v2.definition_levels_byte_length);
    const levelBytes = repetitions.length + definitions.length;
    const rest = stored.subarray(levelBytes);
    const values = v2.is_compressed === false ? rest : decompress(rest, size - levelBytes);
    return { entryCount: v2.num_values, encoding: v2.encoding, repetitions, definitions, values };
  }
  if (!v1) throw new Error("a page is of no known kind");
  let values = decompress(stored, size);
  const takeLevels = (maxLevel: number, encoding: Encoding): Buffer => {
    if (maxLevel === 0) return Buffer.alloc(0);
    if (encoding !== "RLE") throw new Error(`a page's levels have the encoding ${encoding}, which cannot be read`);
    const levels = sliceOf(values, 4, values.readUInt32LE(0));
    values = values.subarray(4 + levels.length);
    return levels;
  };
  const repetitions = takeLevels(leaf.maxRepetition, v1.repetition_level_encoding);
  const definitions = takeLevels(leaf.maxDefinition, v1.definition_level_encoding);
  return { entryCount: v1.num_values, encoding: v1.encoding, repetitions, definitions, values };
}

/** Walks a leaf's entries. The levels are those of the entry that is taken next. */
export class LeafCursor {
  repetition = 0;
  /** Negative past the last entry. */
  definition = -1;
  private pages: Iterator<DataPage> = [].values();
  private page: DataPage | undefined;
  private values: Next<Stored> | undefined;
  private left = 0;

  constructor(readonly leaf: Leaf) {}

  start(pages: Iterator<DataPage>): void {
    this.pages = pages;
    this.advance();
  }

  /** Undefined for an entry that stands for a null or an empty list, at any level. */
  take(): Stored | undefined {
    if (this.definition < 0) throw new Error("a column has fewer values than its row group needs");
    const isValue = this.definition === this.leaf.maxDefinition;
    const value = isValue ? (this.values ??= this.page!.openValues())() : undefined;
    this.advance();
    return value;
  }

  private advance(): void {
    while (this.left === 0) {
      const next = this.pages.next();
      this.values = undefined;
      if (next.done) {
        [this.page, this.repetition, this.definition] = [undefined, 0, -1];
        return;
      }
      this.page = next.value;
      this.left = next.value.entryCount;
    }
    this.left--;
    this.repetition = this.page!.repetitions?.next() ?? 0;
    this.definition = this.page!.definitions?.next() ?? 0;
    if (this.definition > this.leaf.maxDefinition) throw new Error("a value lies deeper than its column");
  }
}
