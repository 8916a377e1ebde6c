// Arrow's types that have no children. Values come from the buffers, because apache-arrow's getters round times and
// decimals, replace bad UTF-8, and take a length on trust.
import type { Data, Decimal, Field, Float, Int } from "apache-arrow";
import { asBuffer } from "../../base/bytes.js";
import { MS_PER_DAY } from "../../base/instants.js";
import { toInteger } from "../../base/integers.js";
import type { Json } from "../../base/json.js";
import { loadArrow } from "../../tables/parquet/libraries.js";
import type { ColumnType } from "../../vectors/fields/column-types.js";
import { cellsOf, checkFits, type Converter, type Place } from "./cells.js";
import { sliceOf, unfitType } from "./failures.js";
import {
  dateToJson,
  decimalOf,
  doubleToJson,
  durationToJson,
  float32ToJson,
  int96ToJson,
  nanosPerTick,
  textOf,
  timeOfDayToJson,
  timestampToJson,
  uuidToJson,
} from "./values.js";

type Stored = number | bigint;
type Read<T> = (values: ArrayLike<Stored>, at: number) => T;

/** Any other extension is read as the type that stores it. What stores these would be mistaken for their value. */
const OPAQUE_EXTENSIONS = ["pandas.period", "arrow.opaque"];
const UUID_BYTES = 16;
const INT96_BYTES = 12;
const VIEW_BYTES = 16;
const MAX_INLINE_BYTES = 12;

export function extensionOf({ metadata }: Field, { label, column }: Place): string {
  const extension = metadata.get("ARROW:extension:name") ?? "";
  if (OPAQUE_EXTENSIONS.includes(extension)) throw unfitType(label, column, extension);
  return extension;
}

export function scalarOf({ type }: Field, extension: string, place: Place): Converter {
  const { DataType: Is, DateUnit } = loadArrow();
  const { isParquet } = place;
  const nanos = (unit: number, toJson: (nanos: bigint) => Json): Read<Json> => {
    const factor = nanosPerTick(unit);
    return (values, at) => toJson(BigInt(values[at]!) * factor);
  };
  if (Is.isNull(type)) return { open: () => ({ get: () => null }) };
  if (Is.isBool(type)) return { type: "boolean", open: booleans };
  if (Is.isInt(type) && extension === "arrow.bool8") return fixedWidth("boolean", (values, at) => values[at] !== 0);
  if (Is.isInt(type)) return integers(type);
  if (Is.isFloat(type)) return floats(type, place);
  if (Is.isDecimal(type)) return decimals(type);
  if (Is.isDate(type)) {
    const perDay = type.unit === DateUnit.DAY ? 1 : MS_PER_DAY;
    return fixedWidth("date", (values, at) => dateToJson(Math.floor(Number(values[at]) / perDay)));
  }
  if (Is.isTimestamp(type)) return fixedWidth("timestamp", nanos(type.unit, timestampToJson));
  if (Is.isTime(type)) return fixedWidth("string", nanos(type.unit, timeOfDayToJson));
  if (Is.isDuration(type)) return fixedWidth("string", nanos(type.unit, durationToJson.bind(null, 0, 0)));
  if (Is.isInterval(type) && INTERVALS[type.unit]) return fixedWidth("string", INTERVALS[type.unit]!);
  if (place.takesBytes && extension !== "arrow.uuid") {
    if (Is.isBinary(type) || Is.isLargeBinary(type)) return texts(betweenOffsets, place, hexOf);
    if (Is.isBinaryView(type)) return texts(inViews, place, hexOf);
    if (Is.isFixedSizeBinary(type)) return fixedBytes("string", hexOf);
  }
  if (Is.isUtf8(type) || Is.isLargeUtf8(type) || (isParquet && Is.isBinary(type))) return texts(betweenOffsets, place);
  if (Is.isUtf8View(type)) return texts(inViews, place);
  const width = Is.isFixedSizeBinary(type) ? type.byteWidth : 0;
  if (width === UUID_BYTES && (isParquet || extension === "arrow.uuid")) return fixedBytes("string", uuidToJson);
  if (width === INT96_BYTES && isParquet) return fixedBytes("timestamp", int96ToJson);
  const isBinary = Is.isBinary(type) || Is.isLargeBinary(type) || Is.isBinaryView(type) || Is.isFixedSizeBinary(type);
  throw unfitType(place.label, place.column, isBinary ? "binary" : Is.isUnion(type) ? "union" : String(type));
}

/** `read` is given the place of a value's first word. */
function fixedWidth(type: ColumnType | undefined, read: Read<Json>, toNumber?: Read<number>): Converter {
  return {
    type,
    open(data) {
      const { values, stride } = data;
      checkFits(data.length * stride, values.length);
      const cells = cellsOf(data, (at) => read(values, at * stride));
      if (!toNumber) return cells;
      const floats = (start: number, count: number): Float32Array | undefined => {
        if (data.nullCount > 0) for (let i = 0; i < count; i++) if (!data.getValid(start + i)) return undefined;
        if (values instanceof Float32Array) return values.slice(start, start + count);
        const numbers = new Float32Array(count);
        for (let i = 0; i < count; i++) numbers[i] = toNumber(values, start + i);
        return numbers;
      };
      return { ...cells, floats };
    },
  };
}

const readNumber: Read<number> = (values, at) => Number(values[at]);

function booleans(data: Data) {
  checkFits(data.length / 8, data.values.length);
  return cellsOf(data, (at) => (data.values[at >> 3] & (1 << (at & 7))) !== 0);
}

function integers({ bitWidth, isSigned }: Int): Converter {
  const read: Read<Json> = bitWidth < 64 ? readNumber : (values, at) => toInteger(BigInt(values[at]!));
  return fixedWidth(isSigned || bitWidth < 64 ? "long" : undefined, read, readNumber);
}

function floats({ precision }: Float, { isListElement }: Place): Converter {
  const { Precision, util } = loadArrow();
  const readHalf: Read<number> = (values, at) => util.uint16ToFloat64(Number(values[at]));
  const read = precision === Precision.HALF ? readHalf : readNumber;
  const toJson = isListElement || precision === Precision.DOUBLE ? doubleToJson : float32ToJson;
  return fixedWidth("double", (values, at) => toJson(read(values, at)), read);
}

function decimals({ precision, scale, bitWidth }: Decimal): Converter {
  if (![32, 64, 128, 256].includes(bitWidth)) throw new Error(`its schema has the decimal width ${bitWidth}`);
  const { type, toJson } = decimalOf(precision, scale);
  return fixedWidth(type, (words, at) => toJson(joinWords(words, at, bitWidth / 32)));
}

/** A signed integer from its 32-bit words, the lowest first. */
function joinWords(words: ArrayLike<Stored>, at: number, count: number): bigint {
  let value = 0n;
  for (let word = at + count - 1; word >= at; word--) value = (value << 32n) | BigInt(Number(words[word]) >>> 0);
  return BigInt.asIntN(32 * count, value);
}

/** By Arrow's IntervalUnit: months; days and milliseconds; months, days and nanoseconds. */
const INTERVALS: readonly Read<Json>[] = [
  (words, at) => durationToJson(readNumber(words, at), 0, 0n),
  (words, at) => durationToJson(0, readNumber(words, at), BigInt(words[at + 1]!) * 1_000_000n),
  (words, at) => durationToJson(readNumber(words, at), readNumber(words, at + 1), joinWords(words, at + 2, 2)),
];

function fixedBytes(type: ColumnType, toJson: (bytes: Buffer) => Json): Converter {
  return {
    type,
    open(data) {
      const bytes = asBuffer(data.values);
      return cellsOf(data, (at) => toJson(sliceOf(bytes, at * data.stride, data.stride)));
    },
  };
}

type TextLayout = (data: Data) => (at: number) => Buffer;

const hexOf = (bytes: Buffer): string => bytes.toString("hex");

function texts(layout: TextLayout, { meter }: Place, decode = textOf): Converter {
  return {
    type: "string",
    open(data) {
      const bytesAt = layout(data);
      return cellsOf(data, (at) => {
        const bytes = bytesAt(at);
        meter.add(bytes.length);
        return decode(bytes);
      });
    },
  };
}

const betweenOffsets: TextLayout = ({ values, valueOffsets }) => {
  const bytes = asBuffer(values);
  return (at) => sliceOf(bytes, Number(valueOffsets[at]), Number(valueOffsets[at + 1]) - Number(valueOffsets[at]));
};

//   view: length: i32 | the text, if it fits; or else: its first 4 bytes | buffer: i32 | offset: i32
const inViews: TextLayout = ({ values, variadicBuffers }) => {
  const views = asBuffer(values);
  const buffers = variadicBuffers.map(asBuffer);
  return (at) => {
    const view = at * VIEW_BYTES;
    const length = views.readInt32LE(view);
    if (length <= MAX_INLINE_BYTES) return sliceOf(views, view + 4, length);
    return sliceOf(buffers[views.readInt32LE(view + 8)] ?? Buffer.alloc(0), views.readInt32LE(view + 12), length);
  };
};
