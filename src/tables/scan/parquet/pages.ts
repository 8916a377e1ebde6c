//   chunk:    [dictionary page] | data page*           each page: header | body
//   version 1 body, compressed whole:  [length: u32 | repetition levels] | [length: u32 | definition levels] | values
//   version 2 body:                    repetition levels | definition levels | values, compressed
import type { DataReader, PageHeader } from "hyparquet";
import { parquetHeader } from "hyparquet/src/column.js";
import { deltaBinaryUnpack, deltaByteArray, deltaLengthByteArray } from "hyparquet/src/delta.js";
import { byteStreamSplit } from "hyparquet/src/encoding.js";
import { readPlain } from "hyparquet/src/plain.js";
import { checksum, GIB } from "../../../base/bytes.js";
import type { PrimitiveValue } from "../../primitive-value.js";
import { type Decompressor, PAGE_CODECS } from "./codecs.js";
import { unreadable } from "./failures.js";
import type { Chunk, ColumnNode, Leaf } from "./file-metadata.js";
import { decodeHybrid } from "./hybrid.js";
import { AS_STORED, type Converter, type Stored } from "./stored-types.js";

export interface Page {
  /** One of each for every value, null and empty list. */
  readonly repetitions: Uint8Array;
  readonly definitions: Uint8Array;
  /** Those that are not null. */
  readonly values: ArrayLike<PrimitiveValue>;
}

export interface LeafColumn {
  readonly path: string;
  readonly node: ColumnNode;
  readonly leaf: Leaf;
  /** Undefined if only the levels are wanted. */
  readonly convert: Converter | undefined;
}

const MAX_PAGE_BYTES = GIB;
const MAX_PAGE_VALUES = 2 ** 28;

/** Decodes each page when it is asked for, so that one at a time is in memory. */
export function* pagesOf(column: LeafColumn, chunk: Chunk, bytes: Buffer): Generator<Page, undefined> {
  const codec = PAGE_CODECS.get(chunk.codec);
  if (!codec) throw unreadable(column.path, `uses the compression codec ${chunk.codec}`);
  const decompress: Decompressor = (input, length) => {
    if (!(length <= MAX_PAGE_BYTES)) throw new Error(`a page claims ${length} bytes`);
    const plain = length === 0 ? Buffer.alloc(0) : codec(input, length);
    if (plain.length !== length) throw new Error(`a page holds ${plain.length} bytes, not the ${length} it claims`);
    return plain;
  };
  const reader = readerOf(bytes);
  let dictionary: ArrayLike<PrimitiveValue> = [];
  for (let left = chunk.valueCount; left > 0;) {
    const header = parquetHeader(reader);
    const body = take(bytes, reader.offset, header.compressed_page_size);
    reader.offset += body.length;
    if (header.crc !== undefined && checksum(body) !== header.crc >>> 0) throw new Error("a page fails its checksum");
    if (header.type === "DICTIONARY_PAGE") {
      const plain = decompress(body, header.uncompressed_page_size);
      dictionary = valuesOf(column, "PLAIN", plain, header.dictionary_page_header!.num_values, []);
    } else if (header.type !== "INDEX_PAGE") {
      const { num_values: count, encoding } = (header.data_page_header ?? header.data_page_header_v2)!;
      if (!(count >= 0 && count <= Math.min(left, MAX_PAGE_VALUES))) throw new Error(`a page claims ${count} values`);
      left -= count;
      if (count === 0) continue;
      const parts = (header.data_page_header ? splitVersion1 : splitVersion2)(column, header, body, decompress);
      const repetitions = levelsOf(parts.repetitions, column.node.repetitionLevel, count);
      const definitions = levelsOf(parts.definitions, column.node.definitionLevel, count);
      const present = countPresent(definitions, column.node.definitionLevel);
      yield { repetitions, definitions, values: valuesOf(column, encoding, parts.values, present, dictionary) };
    }
  }
}

type Parts = Record<keyof Page, Buffer>;

function splitVersion1({ path, node }: LeafColumn, header: PageHeader, body: Buffer, decompress: Decompressor): Parts {
  const plain = decompress(body, header.uncompressed_page_size);
  let at = 0;
  const levels = (highest: number, encoding: string): Buffer => {
    if (highest === 0) return plain.subarray(0, 0);
    if (encoding !== "RLE") throw unreadable(path, `has levels in the encoding ${encoding}`);
    const bytes = take(plain, at + 4, plain.readUInt32LE(at));
    at += 4 + bytes.length;
    return bytes;
  };
  const repetitions = levels(node.repetitionLevel, header.data_page_header!.repetition_level_encoding);
  const definitions = levels(node.definitionLevel, header.data_page_header!.definition_level_encoding);
  return { repetitions, definitions, values: plain.subarray(at) };
}

function splitVersion2(_: LeafColumn, header: PageHeader, body: Buffer, decompress: Decompressor): Parts {
  const page = header.data_page_header_v2!;
  const repetitions = take(body, 0, page.repetition_levels_byte_length);
  const definitions = take(body, repetitions.length, page.definition_levels_byte_length);
  const at = repetitions.length + definitions.length;
  const stored = body.subarray(at);
  const values = page.is_compressed === false ? stored : decompress(stored, header.uncompressed_page_size - at);
  return { repetitions, definitions, values };
}

function levelsOf(bytes: Buffer, highest: number, count: number): Uint8Array {
  const levels = new Uint8Array(count);
  decodeHybrid(bytes, 32 - Math.clz32(highest), levels);
  return levels;
}

function countPresent(definitions: Uint8Array, highest: number): number {
  let present = 0;
  for (let i = 0; i < definitions.length; i++) {
    if (definitions[i] === highest) present++;
    else if (definitions[i]! > highest) throw new Error(`a value has the definition level ${definitions[i]}`);
  }
  return present;
}

function valuesOf(
  column: LeafColumn,
  encoding: string,
  bytes: Buffer,
  count: number,
  dictionary: ArrayLike<PrimitiveValue>,
): ArrayLike<PrimitiveValue> {
  const { convert } = column;
  if (count === 0 || !convert) return [];
  if (encoding === "RLE_DICTIONARY" || encoding === "PLAIN_DICTIONARY") return lookUp(dictionary, bytes, count);
  if (encoding === "PLAIN" && !(count <= 8 * bytes.length)) throw new Error("a page ends early");
  const reader = readerOf(bytes);
  const stored = storedValuesOf(column, encoding, bytes, reader, count);
  // hyparquet reads on into whatever lies behind the page. A last block of deltas may lack its padding.
  if (reader.offset > bytes.length && encoding !== "DELTA_BINARY_PACKED") throw new Error("a page ends early");
  if (convert === AS_STORED) return stored as ArrayLike<PrimitiveValue>; // As in AS_STORED.
  const values = new Array<PrimitiveValue>(count);
  for (let i = 0; i < count; i++) values[i] = convert(stored[i]!);
  return values;
}

function storedValuesOf(
  { path, leaf: { physical, fixedLength } }: LeafColumn,
  encoding: string | undefined,
  bytes: Buffer,
  reader: DataReader,
  count: number,
): ArrayLike<Stored> {
  if (encoding === "PLAIN") return readPlain(reader, physical, count, fixedLength);
  if (encoding === "BYTE_STREAM_SPLIT") return byteStreamSplit(reader, count, physical, fixedLength);
  if (encoding === "RLE" && physical === "BOOLEAN") {
    const bits = levelsOf(take(bytes, 4, bytes.readUInt32LE()), 1, count);
    return Array.from(bits, (bit) => bit !== 0);
  }
  if (encoding === "DELTA_BINARY_PACKED" && (physical === "INT32" || physical === "INT64")) {
    const integers = physical === "INT32" ? new Int32Array(count) : new BigInt64Array(count);
    deltaBinaryUnpack(reader, count, integers);
    return integers;
  }
  if ((encoding === "DELTA_BYTE_ARRAY" || encoding === "DELTA_LENGTH_BYTE_ARRAY") && physical.endsWith("BYTE_ARRAY")) {
    const arrays = new Array<Uint8Array>(count);
    (encoding === "DELTA_BYTE_ARRAY" ? deltaByteArray : deltaLengthByteArray)(reader, count, arrays);
    return arrays;
  }
  throw unreadable(path, `has ${physical} values in ${encoding ? `the encoding ${encoding}` : "an unknown encoding"}`);
}

function lookUp(dictionary: ArrayLike<PrimitiveValue>, bytes: Buffer, count: number): ArrayLike<PrimitiveValue> {
  const indices = new Uint32Array(count);
  decodeHybrid(bytes.subarray(1), bytes.readUInt8(), indices);
  for (let i = 0; i < count; i++) {
    if (indices[i]! >= dictionary.length) throw new Error("a value lies beyond its dictionary");
  }
  // In a plain array each of a vector's numbers would be an object.
  if (isFloats(dictionary)) {
    const floats = new Float64Array(count);
    for (let i = 0; i < count; i++) floats[i] = dictionary[indices[i]!]!;
    return floats;
  }
  const values = new Array<PrimitiveValue>(count);
  for (let i = 0; i < count; i++) values[i] = dictionary[indices[i]!]!;
  return values;
}

export function isFloats(values: ArrayLike<unknown>): values is Float32Array | Float64Array {
  return values instanceof Float32Array || values instanceof Float64Array;
}

function readerOf(bytes: Buffer): DataReader {
  return { view: new DataView(bytes.buffer, bytes.byteOffset, bytes.length), offset: 0 };
}

function take(bytes: Buffer, start: number, length: number): Buffer {
  if (!(length >= 0 && start + length <= bytes.length)) throw new Error("a page ends early");
  return bytes.subarray(start, start + length);
}
