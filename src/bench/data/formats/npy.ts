//   \x93NUMPY | major u8 | minor u8 | header length: u16 in version 1, later u32 | a Python dict | the values
import { closeSync, fstatSync, openSync } from "node:fs";
import { asBuffer, MIB } from "../../../base/bytes.js";
import { quote, refuse } from "../../../base/errors.js";
import { rowsPerBlock } from "../vector-file.js";
import type { Matrix } from "./container.js";
import { decodeNumbers, isNumberType, NUMBER_TYPES, type NumberType, readBytes, sizeOf } from "./numbers.js";

const MAGIC = "\x93NUMPY";
const MAX_HEADER_BYTES = MIB;

interface Header {
  readonly type: NumberType;
  readonly isBigEndian: boolean;
  readonly isByColumn: boolean;
  readonly count: number;
  readonly dimension: number;
  /** Where the values start. */
  readonly offset: number;
}

export function openNpy(path: string, label = path): Matrix {
  const descriptor = openSync(path, "r");
  try {
    const header = readHeader(descriptor, label);
    const { count, dimension, offset, type } = header;
    const [size, needed] = [fstatSync(descriptor).size, offset + count * dimension * sizeOf(type)];
    const sizes = `it has ${size} bytes, and ${count} x ${dimension} values need ${needed}`;
    if (size < needed) refuse(`${label} is truncated: ${sizes}`);
    if (size > needed) refuse(`${label} holds more than its array: ${sizes}; save all the rows as one array`);
    return { label, count, dimension, blocks: () => blocksOf(path, label, header) };
  } finally {
    closeSync(descriptor);
  }
}

function readHeader(descriptor: number, label: string): Header {
  const read = (offset: number, length: number): Buffer => asBuffer(readBytes(descriptor, label, offset, length));
  if (read(0, MAGIC.length).toString("latin1") !== MAGIC)
    refuse(`${label} is not a NumPy array, as numpy.save writes it`);
  const version = read(MAGIC.length, 1).readUInt8();
  if (version < 1 || version > 3)
    refuse(`${label} has version ${version} of NumPy's format; versions 1 to 3 can be read`);
  const lengthBytes = version === 1 ? 2 : 4;
  const start = MAGIC.length + 2 + lengthBytes;
  const length = read(MAGIC.length + 2, lengthBytes).readUIntLE(0, lengthBytes);
  const text = read(start, Math.min(length, MAX_HEADER_BYTES)).toString();
  const field = (name: string, value: RegExp): string =>
    new RegExp(`["']${name}["']\\s*:\\s*${value.source}`).exec(text)?.[1] ??
    refuse(`${label} has a damaged header, without its ${name}: ${quote(text.trim())}`);

  const description = field("descr", /["']?(\[.*\]|[^"']+)/);
  const type = description.replace(/^[<>|=]/, "");
  if (type === "O") refuse(`${label} holds pickled objects, as ragged rows become; save numpy.stack(rows) instead`);
  if (!isNumberType(type)) refuse(`${label} holds values of the type ${quote(description)}; it needs ${NUMBER_TYPES}`);
  const shape = field("shape", /(\([^)]*\))/);
  const [count, dimension, ...more] = Array.from(shape.matchAll(/-?\d+/g), Number);
  if (count === undefined || dimension === undefined || more.length > 0 || shape.includes("-"))
    refuse(`${label} has the shape ${shape}; it needs two axes, with a vector in each row`);
  const isByColumn = field("fortran_order", /(True|False)/) === "True";
  return { type, isBigEndian: description.startsWith(">"), isByColumn, count, dimension, offset: start + length };
}

function* blocksOf(path: string, label: string, header: Header): Generator<Float32Array> {
  const { type, isBigEndian, isByColumn, count, dimension, offset } = header;
  const descriptor = openSync(path, "r");
  const read = (from: number, length: number): Float32Array =>
    decodeNumbers(readBytes(descriptor, label, offset + from * sizeOf(type), length * sizeOf(type)), type, isBigEndian);
  const gather = (first: number, length: number): Float32Array => {
    const block = new Float32Array(length * dimension);
    for (let d = 0; d < dimension; d++) {
      const column = read(d * count + first, length);
      for (let i = 0; i < length; i++) block[i * dimension + d] = column[i]!;
    }
    return block;
  };
  try {
    for (let first = 0; first < count; first += rowsPerBlock(dimension)) {
      const length = Math.min(rowsPerBlock(dimension), count - first);
      yield isByColumn ? gather(first, length) : read(first * dimension, length * dimension);
    }
  } finally {
    closeSync(descriptor);
  }
}
