// parquet-wasm handles a list float by float, and holds a file seven times over while it does. So it is given one
// float a row, and the pages of the real vectors, which are little more than their bytes, take the place of those.
//
//     page    header | u32 length, repetition levels | u32 length, definition levels | floats
//     levels  runs, each: varint (count * 2) and the level as a byte, or varint (bytes * 2 + 1) and a bit a level
import { asBuffer, MIB } from "../../base/bytes.js";
import type { NestedField } from "../schema.js";
import type { VectorValues } from "./columns.js";
import { fillSeal, roomForSeal } from "./seal.js";
import {
  decodeStruct,
  encodeStruct,
  numberAt,
  structAt,
  structsAt,
  type ThriftList,
  type ThriftStruct,
  Wire,
} from "./thrift.js";

export interface VectorColumn {
  readonly field: NestedField;
  readonly values: VectorValues;
}

// Field ids and enumerations in parquet.thrift.
const FILE_ROW_GROUPS = 4;
const GROUP = { chunks: 1, plainBytes: 2, rows: 3, offset: 5, storedBytes: 6 };
const CHUNK = { offset: 2, meta: 3, offsetIndex: 4, offsetIndexBytes: 5, columnIndex: 6, columnIndexBytes: 7 };
const META = { path: 3, values: 5, plainBytes: 6, storedBytes: 7, dataOffset: 9, dictionaryOffset: 11 };
const META_SUMMARIES = { encodingStats: 13, sizeStatistics: 16 };
const INDEX_PAGES = 1;
const LOCATION = { offset: 1, bytes: 2, firstRow: 3 };
const PAGE = { type: 1, plainBytes: 2, storedBytes: 3, data: 5 };
const DATA = { values: 1, encoding: 2, definitionEncoding: 3, repetitionEncoding: 4 };
const [DATA_PAGE, PLAIN, RLE] = [0, 0, 3];

const MAGIC = Buffer.from("PAR1");
const TRAILER_BYTES = 8;
const PAGE_BYTES = MIB;
/** Up to here, a bit for each float is shorter than two runs for each row. */
const MAX_PACKED_DIMENSION = 32;

const i32 = (value: number): { type: number; value: number } => ({ type: Wire.i32, value });
const i64 = (value: number): { type: number; value: number } => ({ type: Wire.i64, value });

/** The pieces of a file, which are copied only once all are known. */
class Pieces {
  length = 0;
  private readonly pieces: Uint8Array[] = [];

  /** Returns the piece's offset. */
  add(piece: Uint8Array): number {
    this.pieces.push(piece);
    return (this.length += piece.length) - piece.length;
  }

  join(): Uint8Array {
    const bytes = Buffer.allocUnsafeSlow(this.length);
    this.pieces.reduce((at, piece) => (bytes.set(piece, at), at + piece.length), 0);
    return new Uint8Array(bytes.buffer);
  }
}

/** `outline` is a file with page offsets, in which each of `columns` has one float a row. */
export function withVectors(
  outline: Uint8Array,
  columns: readonly VectorColumn[],
  path: string | undefined,
): Uint8Array {
  const cut = (offset: number, length: number): Uint8Array => outline.subarray(offset, offset + length);
  const footerBytes = asBuffer(outline).readUInt32LE(outline.length - TRAILER_BYTES);
  const footer = decodeStruct(cut(outline.length - TRAILER_BYTES - footerBytes, footerBytes));
  const file = new Pieces();
  file.add(MAGIC);

  const offsetIndexes = new Map<ThriftStruct, ThriftStruct>();
  let firstRow = 0;
  for (const group of structsAt(footer, FILE_ROW_GROUPS)) {
    const [rowCount, groupStart] = [numberAt(group, GROUP.rows)!, file.length];
    for (const chunk of structsAt(group, GROUP.chunks)) {
      const meta = structAt(chunk, CHUNK.meta);
      const column = columns.find(({ field }) => field.name === topNameOf(meta));
      const index = decodeStruct(cut(numberAt(chunk, CHUNK.offsetIndex)!, numberAt(chunk, CHUNK.offsetIndexBytes)!));
      const start = numberAt(meta, META.dictionaryOffset) ?? numberAt(meta, META.dataOffset)!;
      const distance = file.length - start;
      for (const id of [META.dataOffset, META.dictionaryOffset]) shift(meta, id, distance);
      shift(chunk, CHUNK.offset, distance);
      if (column) {
        const items = addPages(file, column, firstRow, rowCount);
        index.set(INDEX_PAGES, { type: Wire.list, value: { type: Wire.struct, items } });
        const chunkBytes = file.length - (start + distance);
        shift(group, GROUP.plainBytes, chunkBytes - numberAt(meta, META.plainBytes)!);
        meta.set(META.values, i64(rowCount * column.values.dimension));
        meta.set(META.plainBytes, i64(chunkBytes)).set(META.storedBytes, i64(chunkBytes));
        for (const id of Object.values(META_SUMMARIES)) meta.delete(id);
      } else {
        file.add(cut(start, numberAt(meta, META.storedBytes)!));
        for (const location of structsAt(index, INDEX_PAGES)) shift(location, LOCATION.offset, distance);
      }
      offsetIndexes.set(chunk, index);
    }
    group.set(GROUP.offset, i64(groupStart)).set(GROUP.storedBytes, i64(file.length - groupStart));
    firstRow += rowCount;
  }

  for (const chunk of offsetIndexes.keys()) {
    const offset = numberAt(chunk, CHUNK.columnIndex);
    if (offset) chunk.set(CHUNK.columnIndex, i64(file.add(cut(offset, numberAt(chunk, CHUNK.columnIndexBytes)!))));
  }
  for (const [chunk, index] of offsetIndexes) {
    const bytes = encodeStruct(index);
    chunk.set(CHUNK.offsetIndex, i64(file.add(bytes))).set(CHUNK.offsetIndexBytes, i32(bytes.length));
  }
  const encoded = encodeStruct(footer);
  for (const piece of [roomForSeal(footer), encoded, lengthOf(encoded), MAGIC]) file.add(piece);
  return fillSeal(file.join(), footer, path);
}

/** Returns the pages' locations. */
function addPages(file: Pieces, { field, values }: VectorColumn, firstRow: number, rowCount: number): ThriftStruct[] {
  const { dimension, floats } = values;
  const isOptional = typeof field.type !== "string" && field.type.type === "list" && !field.type["element-required"];
  const pageRows = Math.ceil(PAGE_BYTES / (dimension * 4));
  return Array.from({ length: Math.ceil(rowCount / pageRows) }, (_, page) => {
    const rows = Math.min(pageRows, rowCount - page * pageRows);
    const first = (firstRow + page * pageRows) * dimension;
    const levels = [repetitionLevels(rows, dimension), run(rows * dimension, isOptional ? 2 : 1)];
    const body = [
      ...levels.flatMap((bytes) => [lengthOf(bytes), bytes]),
      asBuffer(floats.subarray(first, first + rows * dimension)),
    ];
    const bodyBytes = body.reduce((sum, piece) => sum + piece.length, 0);
    const offset = file.add(pageHeader(rows * dimension, bodyBytes));
    for (const piece of body) file.add(piece);
    return new Map([
      [LOCATION.offset, i64(offset)],
      [LOCATION.bytes, i32(file.length - offset)],
      [LOCATION.firstRow, i64(page * pageRows)],
    ]);
  });
}

function pageHeader(valueCount: number, bodyBytes: number): Uint8Array {
  const data: ThriftStruct = new Map([
    [DATA.values, i32(valueCount)],
    [DATA.encoding, i32(PLAIN)],
    [DATA.definitionEncoding, i32(RLE)],
    [DATA.repetitionEncoding, i32(RLE)],
  ]);
  const header: ThriftStruct = new Map([
    [PAGE.type, i32(DATA_PAGE)],
    [PAGE.plainBytes, i32(bodyBytes)],
    [PAGE.storedBytes, i32(bodyBytes)],
  ]);
  return encodeStruct(header.set(PAGE.data, { type: Wire.struct, value: data }));
}

/** 0 for a row's first float, and 1 for the others. */
function repetitionLevels(rows: number, dimension: number): Uint8Array {
  if (dimension > MAX_PACKED_DIMENSION) {
    const ofRow = Buffer.concat([run(1, 0), run(dimension - 1, 1)]);
    return Buffer.alloc(rows * ofRow.length, ofRow);
  }
  const bits = new Uint8Array(Math.ceil((rows * dimension) / 8)).fill(0xff);
  for (let at = 0; at < rows * dimension; at += dimension) bits[at >> 3]! ^= 1 << (at & 7);
  return Buffer.concat([Uint8Array.from(varint(bits.length * 2 + 1)), bits]);
}

function run(count: number, level: number): Uint8Array {
  return Uint8Array.of(...varint(count * 2), level);
}

function varint(value: number): number[] {
  return value < 128 ? [value] : [(value & 127) | 128, ...varint(value >>> 7)];
}

function lengthOf(bytes: Uint8Array): Uint8Array {
  return asBuffer(Uint32Array.of(bytes.length));
}

function shift(struct: ThriftStruct, id: number, distance: number): void {
  const value = numberAt(struct, id);
  if (value) struct.set(id, i64(value + distance));
}

function topNameOf(meta: ThriftStruct): string {
  // parquet.thrift makes the path a list of strings.
  return asBuffer((meta.get(META.path)!.value as ThriftList).items[0] as Uint8Array).toString();
}
