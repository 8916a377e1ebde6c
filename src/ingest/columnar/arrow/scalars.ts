// Arrow's types that have no children. Slot numbers and defaults are those of the format's Schema.fbs.
import { MS_PER_DAY } from "../../../base/instants.js";
import { toInteger } from "../../../base/integers.js";
import type { Json } from "../../../base/json.js";
import type { ColumnType } from "../../../vectors/fields/column-types.js";
import { sliceOf } from "../failures.js";
import type { Meter } from "../rows.js";
import {
  dateToJson,
  decimalOf,
  doubleToJson,
  durationToJson,
  float32ToJson,
  halfToNumber,
  textOf,
  type TimeDigits,
  timeOfDayToJson,
  timestampToJson,
  toNanos,
  uuidToJson,
} from "../values.js";
import { arrayOf, type ArrowArray, type BatchBody, bitOf, offsetsOf } from "./batch-body.js";
import type { FlatTable } from "./flat-table.js";

export interface ArrowType {
  readonly type?: ColumnType;
  /** The unit, if the type is a duration. */
  readonly durationDigits?: TimeDigits;
  open(body: BatchBody): ArrowArray;
}

export interface TypeContext {
  readonly meter: Meter;
  readonly isListElement: boolean;
}

type Read<T> = (view: DataView, offset: number) => T;

function pick<T>(choices: Readonly<Record<number, T>>, key: number, what: string): T {
  const choice = choices[key];
  if (choice === undefined) throw new Error(`its schema has the ${what} ${key}`);
  return choice;
}

function fixedWidth(type: ColumnType | undefined, width: number, read: Read<Json>, number?: Read<number>): ArrowType {
  return {
    type,
    open(body) {
      const slots = body.nextSlots();
      const bytes = body.nextBuffer(slots.length * width);
      const view = new DataView(bytes.buffer, bytes.byteOffset, bytes.length);
      const array = arrayOf(slots, (at) => read(view, at * width));
      if (!number) return array;
      const floats = (start: number, count: number): Float32Array | undefined => {
        for (let i = 0; slots.isNull && i < count; i++) if (slots.isNull(start + i)) return undefined;
        const values = new Float32Array(count);
        if (number === readFloat32) bytes.copy(new Uint8Array(values.buffer), 0, start * 4, (start + count) * 4);
        else for (let i = 0; i < count; i++) values[i] = number(view, (start + i) * width);
        return values;
      };
      return { ...array, floats };
    },
  };
}

const readInt32: Read<number> = (view, at) => view.getInt32(at, true);
const readInt64: Read<bigint> = (view, at) => view.getBigInt64(at, true);
const readFloat32: Read<number> = (view, at) => view.getFloat32(at, true);
const readFloat64: Read<number> = (view, at) => view.getFloat64(at, true);
const readHalf: Read<number> = (view, at) => halfToNumber(view.getUint16(at, true));

/** By width in bits: unsigned, then signed. */
const INTEGERS: Record<number, readonly [Read<number | bigint>, Read<number | bigint>]> = {
  8: [(view, at) => view.getUint8(at), (view, at) => view.getInt8(at)],
  16: [(view, at) => view.getUint16(at, true), (view, at) => view.getInt16(at, true)],
  32: [(view, at) => view.getUint32(at, true), readInt32],
  64: [(view, at) => toInteger(view.getBigUint64(at, true)), (view, at) => toInteger(readInt64(view, at))],
};

export function integerType(table: FlatTable | undefined): ArrowType {
  const bits = table?.integer(0, 4) ?? 32;
  const isSigned = table?.integer(1, 1) !== 0;
  const read = pick(INTEGERS, bits, "integer width")[isSigned ? 1 : 0];
  return fixedWidth(isSigned || bits < 64 ? "long" : undefined, bits / 8, read, (view, at) => Number(read(view, at)));
}

export function floatType(table: FlatTable, { isListElement }: TypeContext): ArrowType {
  const precision = table.integer(0, 2);
  const read = pick([readHalf, readFloat32, readFloat64], precision, "float precision");
  const toJson = isListElement || read === readFloat64 ? doubleToJson : float32ToJson;
  return fixedWidth("double", 2 << precision, (view, at) => toJson(read(view, at)), read);
}

export function decimalType(table: FlatTable): ArrowType {
  const { type, toJson } = decimalOf(table.integer(0, 4), table.integer(1, 4));
  const width = pick({ 32: 4, 64: 8, 128: 16, 256: 32 }, table.integer(2, 4, 128), "decimal width");
  return fixedWidth(type, width, (view, at) => {
    let units = BigInt(readInt32(view, at + width - 4));
    for (let word = at + width - 8; word >= at; word -= 4) units = (units << 32n) | BigInt(view.getUint32(word, true));
    return toJson(units);
  });
}

export function dateType(table: FlatTable): ArrowType {
  if (table.integer(0, 2, 1) === 0) return fixedWidth("date", 4, (view, at) => dateToJson(readInt32(view, at)));
  return fixedWidth("date", 8, (view, at) => dateToJson(Math.floor(Number(readInt64(view, at)) / MS_PER_DAY)));
}

function unitOf(table: FlatTable, fallback: number): TimeDigits {
  return pick<TimeDigits>([0, 3, 6, 9], table.integer(0, 2, fallback), "time unit");
}

export function timeType(table: FlatTable): ArrowType {
  const digits = unitOf(table, 1);
  const read: Read<bigint> = digits > 3 ? readInt64 : (view, at) => BigInt(readInt32(view, at));
  return fixedWidth("string", digits > 3 ? 8 : 4, (view, at) => timeOfDayToJson(toNanos(read(view, at), digits)));
}

/** The zone only says how to show an instant. A time without one is taken to be in UTC. */
export function timestampType(table: FlatTable): ArrowType {
  const digits = unitOf(table, 0);
  return fixedWidth("timestamp", 8, (view, at) => timestampToJson(toNanos(readInt64(view, at), digits)));
}

export function durationType(table: FlatTable): ArrowType {
  const durationDigits = unitOf(table, 1);
  const read: Read<Json> = (view, at) => durationToJson(0, 0, toNanos(readInt64(view, at), durationDigits));
  return { ...fixedWidth("string", 8, read), durationDigits };
}

const INTERVALS: Read<Json>[] = [
  (view, at) => durationToJson(readInt32(view, at), 0, 0n),
  (view, at) => durationToJson(0, readInt32(view, at), toNanos(BigInt(readInt32(view, at + 4)), 3)),
  (view, at) => durationToJson(readInt32(view, at), readInt32(view, at + 4), readInt64(view, at + 8)),
];

export function intervalType(table: FlatTable): ArrowType {
  const unit = table.integer(0, 2);
  return fixedWidth("string", 4 << unit, pick(INTERVALS, unit, "interval unit"));
}

export const UUID_TYPE = fixedWidth("string", 16, (view, at) => {
  return uuidToJson(Buffer.from(view.buffer, view.byteOffset + at, 16));
});

export const BYTE_BOOLEAN_TYPE = fixedWidth("boolean", 1, (view, at) => view.getUint8(at) !== 0);

export const NULL_TYPE: ArrowType = { open: (body) => ({ length: body.nextNode().length, get: () => null }) };

export const BOOLEAN_TYPE: ArrowType = {
  type: "boolean",
  open(body) {
    const slots = body.nextSlots();
    const bits = body.nextBuffer(slots.length / 8);
    return arrayOf(slots, (at) => bitOf(bits, at));
  },
};

function meteredText(bytes: Buffer, meter: Meter): string {
  meter.add(bytes.length);
  return textOf(bytes);
}

export function stringType(offsetWidth: 4 | 8, { meter }: TypeContext): ArrowType {
  return {
    type: "string",
    open(body) {
      const slots = body.nextSlots();
      const offsetAt = offsetsOf(body.nextBuffer(), offsetWidth);
      const data = body.nextBuffer();
      return arrayOf(slots, (at) => meteredText(sliceOf(data, offsetAt(at), offsetAt(at + 1) - offsetAt(at)), meter));
    },
  };
}

const VIEW_BYTES = 16;
const MAX_INLINE_BYTES = 12;

//   view: length: i32 | the text, if it fits; or else: its first 4 bytes | buffer: i32 | offset: i32
export function stringViewType({ meter }: TypeContext): ArrowType {
  return {
    type: "string",
    open(body) {
      const slots = body.nextSlots();
      const views = body.nextBuffer(slots.length * VIEW_BYTES);
      const buffers = body.nextVariadicBuffers();
      return arrayOf(slots, (at) => {
        const view = at * VIEW_BYTES;
        const length = views.readInt32LE(view);
        if (length <= MAX_INLINE_BYTES) return meteredText(sliceOf(views, view + 4, length), meter);
        const buffer = buffers[views.readInt32LE(view + 8)];
        if (!buffer) throw new Error("a string lies in a buffer that its batch lacks");
        return meteredText(sliceOf(buffer, views.readInt32LE(view + 12), length), meter);
      });
    },
  };
}
