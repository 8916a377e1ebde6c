// What Parquet's physical types mean under their annotations, old ("converted") and new ("logical").
import type { SchemaElement } from "hyparquet";
import { toInteger } from "../../../base/integers.js";
import type { Json } from "../../../base/json.js";
import { fromBigEndian } from "../../../tables/decimal.js";
import type { ColumnType } from "../../../vectors/fields/column-types.js";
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
import type { Stored } from "./encodings.js";

export interface Scalar {
  readonly type?: ColumnType;
  // As a method it may take just the kind of value that its column's physical type is decoded to.
  toJson(value: Stored): Json;
}

export interface ScalarContext {
  readonly meter: Meter;
  readonly isListElement: boolean;
  /** The unit, if the writer's Arrow schema calls the column a duration. Parquet has no such type. */
  readonly durationDigits: TimeDigits | undefined;
}

const UNIT_DIGITS: Readonly<Record<string, TimeDigits>> = { MILLIS: 3, MICROS: 6, NANOS: 9 };
const JULIAN_DAY_OF_1970 = 2_440_588;
const MAX_DECIMAL_BYTES = 32;

/** One name for both forms, such as `TIMESTAMP_MILLIS` or `UINT_8`. Empty if there is neither. */
export function annotationOf({ logical_type: logical, converted_type: converted }: SchemaElement): string {
  if (!logical) return converted === "UTF8" ? "STRING" : (converted ?? "");
  if (logical.type === "INTEGER") return `${logical.isSigned ? "INT" : "UINT"}_${logical.bitWidth}`;
  if (logical.type === "TIME" || logical.type === "TIMESTAMP") return `${logical.type}_${logical.unit}`;
  return logical.type ?? "unknown";
}

/** Undefined if metadata cannot hold the column's values. */
export function scalarOf(element: SchemaElement, context: ScalarContext): Scalar | undefined {
  const annotation = annotationOf(element);
  if (annotation === "NULL") return { toJson: () => null };
  if (annotation === "DECIMAL") return decimalScalar(element);
  const floatToJson = context.isListElement ? doubleToJson : float32ToJson;
  switch (element.type) {
    case "BOOLEAN":
      return { type: "boolean", toJson: (value: boolean) => value };
    case "FLOAT":
      return { type: "double", toJson: floatToJson };
    case "DOUBLE":
      return { type: "double", toJson: doubleToJson };
    case "INT32":
    case "INT64":
      return integerScalar(annotation, element.type === "INT64", context.durationDigits);
    case "INT96":
      return { type: "timestamp", toJson: int96ToJson };
    case "BYTE_ARRAY":
      return ["STRING", "ENUM", "JSON"].includes(annotation) ? textScalar(context.meter) : undefined;
    case "FIXED_LEN_BYTE_ARRAY":
      return fixedScalar(`${annotation} ${element.type_length}`, floatToJson);
    case undefined:
      return undefined;
  }
}

function fixedScalar(annotationAndWidth: string, floatToJson: (value: number) => Json): Scalar | undefined {
  switch (annotationAndWidth) {
    case "UUID 16":
      return { type: "string", toJson: uuidToJson };
    case "FLOAT16 2":
      return { type: "double", toJson: (bytes: Buffer) => floatToJson(halfToNumber(bytes.readUInt16LE(0))) };
    case "INTERVAL 12":
      return { type: "string", toJson: intervalToJson };
    default:
      return undefined;
  }
}

function textScalar(meter: Meter): Scalar {
  return {
    type: "string",
    toJson(bytes: Buffer) {
      meter.add(bytes.length);
      return textOf(bytes);
    },
  };
}

function integerScalar(annotation: string, isLong: boolean, duration: TimeDigits | undefined): Scalar | undefined {
  const [kind, detail = ""] = annotation.split("_");
  const digits = duration ?? UNIT_DIGITS[detail];
  if (digits !== undefined) {
    const nanosOf = (ticks: number | bigint): bigint => toNanos(BigInt(ticks), digits);
    if (kind === "TIMESTAMP") return { type: "timestamp", toJson: (ticks: bigint) => timestampToJson(nanosOf(ticks)) };
    if (kind === "TIME") return { type: "string", toJson: (ticks: number | bigint) => timeOfDayToJson(nanosOf(ticks)) };
    return { type: "string", toJson: (ticks: bigint) => durationToJson(0, 0, nanosOf(ticks)) };
  }
  if (kind === "DATE" && !isLong) return { type: "date", toJson: dateToJson };
  if (kind === "UINT" && isLong) return { toJson: (value: bigint) => toInteger(BigInt.asUintN(64, value)) };
  if (kind === "UINT") return { type: "long", toJson: (value: number) => value >>> 0 };
  if (kind !== "INT" && kind !== "") return undefined;
  return { type: "long", toJson: isLong ? toInteger : (value: number) => value };
}

function decimalScalar({ logical_type: logical, precision = 0, scale = 0 }: SchemaElement): Scalar {
  const digits = logical?.type === "DECIMAL" ? logical : { precision, scale };
  const { type, toJson } = decimalOf(digits.precision, digits.scale);
  return {
    type,
    toJson(value) {
      if (typeof value !== "object") return toJson(BigInt(value));
      if (value.length > MAX_DECIMAL_BYTES) throw new Error(`a decimal has ${value.length} bytes`);
      return toJson(fromBigEndian(value));
    },
  };
}

/** The nanoseconds of the day, then its Julian number. Most of its years do not fit 64 bits of nanoseconds. */
function int96ToJson(bytes: Buffer): Json {
  const days = bytes.readInt32LE(8) - JULIAN_DAY_OF_1970;
  return timestampToJson(toNanos(BigInt(days * 86_400), 0) + bytes.readBigInt64LE(0));
}

function intervalToJson(bytes: Buffer): Json {
  return durationToJson(bytes.readUInt32LE(0), bytes.readUInt32LE(4), toNanos(BigInt(bytes.readUInt32LE(8)), 3));
}
