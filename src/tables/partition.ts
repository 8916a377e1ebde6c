import { MS_PER_DAY } from "../base/instants.js";
import { isDecimalType, toBigEndian } from "./decimal.js";
import { murmur3 } from "./murmur3.js";
import {
  isBytesType,
  isLongType,
  isTimestampType,
  type PrimitiveValue,
  ticksPerDayOf,
  valueToBytes,
} from "./primitive-value.js";
import { isOpaqueType, type PrimitiveType } from "./schema.js";

/** In a table that another engine wrote it may be any text: see `isTransform`. */
export type Transform =
  "identity" | "void" | "year" | "month" | "day" | "hour" | `bucket[${number}]` | `truncate[${number}]`;

export interface PartitionField {
  readonly "source-id": number;
  readonly "field-id": number;
  readonly name: string;
  readonly transform: Transform;
}

/** Safe in JSON: a long, a timestamptz or an unscaled decimal is a string of decimal digits. */
export type PartitionValue = string | number | boolean | null;

const TRANSFORM = /^(?:identity|void|year|month|day|hour|(?:bucket|truncate)\[([1-9]\d*)\])$/;
const MAX_PARAMETER = 2 ** 31 - 1;

/** The number of buckets, or the width, is from 1 to 2^31 - 1. */
export function isTransform(text: string): text is Transform {
  const match = TRANSFORM.exec(text);
  return match !== null && Number(match[1] ?? 1) <= MAX_PARAMETER;
}

/** What the spec allows. */
export function isValidSource(transform: Transform, type: PrimitiveType): boolean {
  if (!isTransform(transform)) return false;
  if (transform === "void") return true;
  if (isOpaqueType(type)) return false;
  switch (transform) {
    case "identity":
      return true;
    case "year":
    case "month":
    case "day":
      return type === "date" || isTimestampType(type);
    case "hour":
      return isTimestampType(type);
    default:
      if (isBucket(transform)) return !["boolean", "float", "double", "unknown"].includes(type);
      return ["int", "long", "string", "binary"].includes(type) || isDecimalType(type);
  }
}

/** What Serac partitions by: no floating point, where engines disagree about NaN and -0, and nothing void. */
export function acceptsType(transform: Transform, type: PrimitiveType): boolean {
  return transform !== "void" && type !== "float" && type !== "double" && isValidSource(transform, type);
}

export function resultTypeOf(transform: Transform, type: PrimitiveType): PrimitiveType {
  if (!isTransform(transform)) return "unknown";
  if (transform === "identity" || transform === "void" || transform.startsWith("truncate")) return type;
  return transform === "day" ? "date" : "int";
}

/** Whether the type's partition values are strings of digits. */
export function isWideType(type: PrimitiveType): boolean {
  return isLongType(type) || isDecimalType(type);
}

/**
 * `cell` is a value of `type`, which the transform accepts. The result is exact, so truncating one of the type's lowest
 * values may give one below its range: `stageSnapshot` lists such a file as unpartitioned.
 */
export function partitionValueOf(
  transform: Transform,
  type: PrimitiveType,
  cell: PrimitiveValue | null,
): PartitionValue {
  if (cell === null) return null;
  switch (transform) {
    case "void":
      return null;
    case "identity":
      return typeof cell === "bigint" || isWideType(type) ? String(cell) : cell;
    case "year":
      return Math.floor(monthOf(dayOf(type, cell)) / 12);
    case "month":
      return monthOf(dayOf(type, cell));
    case "day":
      return dayOf(type, cell);
    case "hour":
      return hourOf(type, cell);
    default: {
      const parameter = Number(transform.slice(transform.indexOf("[") + 1, -1));
      return isBucket(transform) ? (hashOf(type, cell) & 0x7fffffff) % parameter : truncate(type, cell, parameter);
    }
  }
}

function isBucket(transform: Transform): boolean {
  return transform.startsWith("bucket");
}

const DAYS_PER_400_YEARS = 146_097;

function hourOf(type: PrimitiveType, ticks: PrimitiveValue): number {
  const ticksPerHour = ticksPerDayOf(type) / 24n;
  return Number(roundDown(BigInt(ticks), ticksPerHour) / ticksPerHour);
}

function dayOf(type: PrimitiveType, cell: PrimitiveValue): number {
  return type === "date" ? Number(cell) : Math.floor(hourOf(type, cell) / 24);
}

/** The calendar repeats every 400 years, which brings any day within the range of a Date. */
function monthOf(day: number): number {
  const cycles = Math.floor(day / DAYS_PER_400_YEARS);
  const date = new Date((day - cycles * DAYS_PER_400_YEARS) * MS_PER_DAY);
  return (cycles * 400 + date.getUTCFullYear() - 1970) * 12 + date.getUTCMonth();
}

function roundDown(value: bigint, multiple: bigint): bigint {
  const remainder = value % multiple;
  return value - (remainder < 0n ? remainder + multiple : remainder);
}

function truncate(type: PrimitiveType, cell: PrimitiveValue, width: number): PartitionValue {
  if (type === "binary") return String(cell).slice(0, 2 * width);
  if (typeof cell === "string") {
    let end = 0;
    for (let kept = 0; kept < width && end < cell.length; kept++) end += cell.codePointAt(end)! > 0xffff ? 2 : 1;
    return cell.slice(0, end);
  }
  const rounded = roundDown(BigInt(cell), BigInt(width));
  return type === "int" ? Number(rounded) : String(rounded);
}

// Spares an allocation for each row.
const scratch = Buffer.alloc(1024);
const scratchView = new DataView(scratch.buffer, scratch.byteOffset);
const MAX_UTF8_BYTES_PER_UNIT = 3;

function hashOf(type: PrimitiveType, cell: PrimitiveValue): number {
  if (typeof cell === "string") {
    if (isBytesType(type)) return murmur3(valueToBytes(cell));
    const fits = cell.length * MAX_UTF8_BYTES_PER_UNIT <= scratch.length;
    return fits ? murmur3(scratch, scratch.write(cell)) : murmur3(Buffer.from(cell));
  }
  if (isDecimalType(type)) return murmur3(toBigEndian(BigInt(cell)));
  // Ints and dates hash as longs, and nanoseconds as microseconds.
  scratchView.setBigInt64(0, type.endsWith("_ns") ? roundDown(BigInt(cell), 1000n) / 1000n : BigInt(cell), true);
  return murmur3(scratch, 8);
}
