import { asBuffer } from "../base/bytes.js";
import { compareUtf8 } from "../base/utf8-order.js";
import { decimalLimitOf, fromBigEndian, isDecimalType, toBigEndian } from "./decimal.js";
import { fixedLengthOf, isFixedType, type PrimitiveType } from "./schema.js";

/**
 * A date is days since 1970-01-01. A timestamp is microseconds since then, or nanoseconds if its type says so, and a time
 * is microseconds since midnight. Like a long, each is a bigint, though a writer may give a safe integer. A decimal is
 * its unscaled bigint. Bytes are lower-case hex and a uuid is its lower-case text, which both sort as the bytes do.
 */
export type PrimitiveValue = string | number | boolean | bigint;

const LONG_TYPES = ["long", "time", "timestamp", "timestamptz", "timestamp_ns", "timestamptz_ns"];
const MICROS_PER_DAY = 86_400_000_000n;
const HEX = /^[0-9a-f]*$/;
const UUID = /^[0-9a-f]{8}(?:-[0-9a-f]{4}){3}-[0-9a-f]{12}$/;

/** Whether the type's values are 64-bit integers. */
export function isLongType(type: PrimitiveType): boolean {
  return LONG_TYPES.includes(type);
}

export function isTimestampType(type: PrimitiveType): boolean {
  return type.startsWith("timestamp");
}

/** Whether the type's values are stored as bytes, and held as text. */
export function isBytesType(type: PrimitiveType): boolean {
  return type === "uuid" || type === "binary" || type.startsWith("fixed");
}

/** Of a timestamp type. */
export function ticksPerDayOf(type: PrimitiveType): bigint {
  return type.endsWith("_ns") ? MICROS_PER_DAY * 1000n : MICROS_PER_DAY;
}

export function bytesToValue(type: PrimitiveType, bytes: Uint8Array): string {
  const hex = asBuffer(bytes).toString("hex");
  return type === "uuid" ? hex.replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-") : hex;
}

export function valueToBytes(value: string): Buffer {
  return Buffer.from(value.replaceAll("-", ""), "hex");
}

/** A test of whether a value is one that the type can hold. */
export function valueTestOf(type: PrimitiveType): (value: unknown) => boolean {
  switch (type) {
    case "string":
      // UTF-8 has no form for half a surrogate pair.
      return (value) => typeof value === "string" && value.isWellFormed();
    case "boolean":
      return (value) => typeof value === "boolean";
    case "float":
    case "double":
      return (value) => typeof value === "number";
    case "int":
    case "date":
      return (value) => typeof value === "number" && (value | 0) === value;
    case "uuid":
      return (value) => typeof value === "string" && UUID.test(value);
    case "binary":
      return (value) => typeof value === "string" && value.length % 2 === 0 && HEX.test(value);
    case "time":
      return (value) => isLong(value) && value >= 0 && value < MICROS_PER_DAY;
    default:
      return isLongType(type) ? isLong : sizedValueTestOf(type);
  }
}

function sizedValueTestOf(type: PrimitiveType): (value: unknown) => boolean {
  if (isFixedType(type)) {
    const digits = 2 * fixedLengthOf(type);
    return (value) => typeof value === "string" && value.length === digits && HEX.test(value);
  }
  if (!isDecimalType(type)) return () => false;
  const highest = decimalLimitOf(type) - 1n;
  const lowest = -highest;
  return (value) => typeof value === "bigint" && value >= lowest && value <= highest;
}

function isLong(value: unknown): value is bigint | number {
  return typeof value === "bigint" ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value);
}

/** The spec's order, for two values of one type. Neither is NaN. */
export function precedes(a: PrimitiveValue, b: PrimitiveValue): boolean {
  if (typeof a === "string" && typeof b === "string") return compareUtf8(a, b) < 0;
  return a < b || (Object.is(a, -0) && Object.is(b, 0));
}

const utf8 = new TextEncoder();

/** The spec's binary single-value serialization: little-endian numbers, big-endian decimals and bare UTF-8. */
export function serializeBound(type: PrimitiveType, value: PrimitiveValue): Uint8Array {
  switch (type) {
    case "string":
      return utf8.encode(String(value));
    case "boolean":
      return Uint8Array.of(value ? 1 : 0);
    case "float":
      return bytesOf(4, (view) => view.setFloat32(0, Number(value), true));
    case "double":
      return bytesOf(8, (view) => view.setFloat64(0, Number(value), true));
    case "int":
    case "date":
      return bytesOf(4, (view) => view.setInt32(0, Number(value), true));
    default:
      if (isLongType(type)) return bytesOf(8, (view) => view.setBigInt64(0, BigInt(value), true));
      return isBytesType(type) ? valueToBytes(String(value)) : toBigEndian(BigInt(value));
  }
}

const strictUtf8 = new TextDecoder("utf-8", { fatal: true, ignoreBOM: true });

/**
 * The inverse of `serializeBound`, also for a bound that was written before its column was widened. Undefined if the
 * bytes are no value of the type, and so bound nothing.
 */
export function deserializeBound(type: PrimitiveType, bytes: Uint8Array): PrimitiveValue | undefined {
  const buffer = asBuffer(bytes);
  const { length } = buffer;
  switch (type) {
    case "string":
      try {
        return strictUtf8.decode(buffer);
      } catch {
        return undefined;
      }
    case "boolean":
      return length === 1 ? buffer[0] !== 0 : undefined;
    case "float":
    case "double":
      return length === 4 ? buffer.readFloatLE() : length === 8 ? buffer.readDoubleLE() : undefined;
    case "int":
    case "date":
      return length === 4 ? buffer.readInt32LE() : undefined;
    default:
      if (isLongType(type)) {
        if (length === 4) return widenInt(type, buffer.readInt32LE());
        return length === 8 ? buffer.readBigInt64LE() : undefined;
      }
      if (isBytesType(type)) return type === "uuid" && length !== 16 ? undefined : bytesToValue(type, buffer);
      return isDecimalType(type) && length > 0 ? fromBigEndian(buffer) : undefined;
  }
}

/** An int as the long, or a date as the timestamp, that its column has since become. */
export function widenInt(type: PrimitiveType, value: number): bigint {
  return BigInt(value) * (isTimestampType(type) ? ticksPerDayOf(type) : 1n);
}

function bytesOf(length: number, write: (view: DataView) => void): Uint8Array {
  const bytes = new Uint8Array(length);
  write(new DataView(bytes.buffer));
  return bytes;
}
