import { MS_PER_DAY } from "../base/instants.js";
import { isDecimalType, toBigEndian } from "./decimal.js";
import { murmur3 } from "./murmur3.js";
import type { PrimitiveValue } from "./primitive-value.js";
import type { PrimitiveType } from "./schema.js";

export type Transform = "identity" | "year" | "month" | "day" | "hour" | `bucket[${number}]` | `truncate[${number}]`;

export interface PartitionField {
  readonly "source-id": number;
  readonly "field-id": number;
  readonly name: string;
  readonly transform: Transform;
}

/** Safe in JSON: a long, a timestamptz or an unscaled decimal is a string of decimal digits. */
export type PartitionValue = string | number | boolean | null;

const TRANSFORM = /^(?:identity|year|month|day|hour|(?:bucket|truncate)\[([1-9]\d*)\])$/;
const MAX_PARAMETER = 2 ** 31 - 1;

/** The number of buckets, or the width, is from 1 to 2^31 - 1. */
export function isTransform(text: string): text is Transform {
  const match = TRANSFORM.exec(text);
  return match !== null && Number(match[1] ?? 1) <= MAX_PARAMETER;
}

/** As in the spec, except for identity on floating point, where engines disagree about NaN and -0. */
export function acceptsType(transform: Transform, type: PrimitiveType): boolean {
  if (!isTransform(transform) || type === "float" || type === "double") return false;
  switch (transform) {
    case "identity":
      return true;
    case "year":
    case "month":
    case "day":
      return type === "date" || type === "timestamptz";
    case "hour":
      return type === "timestamptz";
    default:
      return type !== "boolean" && (isBucket(transform) || (type !== "date" && type !== "timestamptz"));
  }
}

export function resultTypeOf(transform: Transform, type: PrimitiveType): PrimitiveType {
  if (transform === "identity" || transform.startsWith("truncate")) return type;
  return transform === "day" ? "date" : "int";
}

/** Whether the type's partition values are strings of digits. */
export function isWideType(type: PrimitiveType): boolean {
  return type === "long" || type === "timestamptz" || isDecimalType(type);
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
    case "identity":
      return typeof cell === "bigint" || isWideType(type) ? String(cell) : cell;
    case "year":
      return Math.floor(monthOf(dayOf(type, cell)) / 12);
    case "month":
      return monthOf(dayOf(type, cell));
    case "day":
      return dayOf(type, cell);
    case "hour":
      return hourOf(cell);
    default: {
      const parameter = Number(transform.slice(transform.indexOf("[") + 1, -1));
      return isBucket(transform) ? (hashOf(type, cell) & 0x7fffffff) % parameter : truncate(type, cell, parameter);
    }
  }
}

function isBucket(transform: Transform): boolean {
  return transform.startsWith("bucket");
}

const MICROS_PER_HOUR = 3_600_000_000n;
const DAYS_PER_400_YEARS = 146_097;

function hourOf(micros: PrimitiveValue): number {
  return Number(roundDown(BigInt(micros), MICROS_PER_HOUR) / MICROS_PER_HOUR);
}

function dayOf(type: PrimitiveType, cell: PrimitiveValue): number {
  return type === "date" ? Number(cell) : Math.floor(hourOf(cell) / 24);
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
    const fits = cell.length * MAX_UTF8_BYTES_PER_UNIT <= scratch.length;
    return fits ? murmur3(scratch, scratch.write(cell)) : murmur3(Buffer.from(cell));
  }
  if (isDecimalType(type)) return murmur3(toBigEndian(BigInt(cell)));
  // Ints and dates hash as longs.
  scratchView.setBigInt64(0, BigInt(cell), true);
  return murmur3(scratch, 8);
}
