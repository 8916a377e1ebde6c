import { compareUtf8 } from "../base/utf8-order.js";
import { decimalLimitOf, toBigEndian } from "./decimal.js";
import type { PrimitiveType } from "./schema.js";

/**
 * A date is days since 1970-01-01. A timestamptz is microseconds since then; like a long, it is a bigint or a safe
 * integer. A decimal is its unscaled bigint.
 */
export type PrimitiveValue = string | number | boolean | bigint;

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
    case "long":
    case "timestamptz":
      return (value) => (typeof value === "bigint" ? BigInt.asIntN(64, value) === value : Number.isSafeInteger(value));
    default: {
      const highest = decimalLimitOf(type) - 1n;
      const lowest = -highest;
      return (value) => typeof value === "bigint" && value >= lowest && value <= highest;
    }
  }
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
    case "long":
    case "timestamptz":
      return bytesOf(8, (view) => view.setBigInt64(0, BigInt(value), true));
    default:
      return toBigEndian(BigInt(value));
  }
}

function bytesOf(length: number, write: (view: DataView) => void): Uint8Array {
  const bytes = new Uint8Array(length);
  write(new DataView(bytes.buffer));
  return bytes;
}
