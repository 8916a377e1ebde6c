import { floorDivide } from "../../../base/integers.js";
import { fromBigEndian, isDecimalType, parseDecimalType } from "../../decimal.js";
import { bytesToValue, isBytesType, isTimestampType, type PrimitiveValue, widenInt } from "../../primitive-value.js";
import { fixedLengthOf, isFixedType, type PrimitiveType } from "../../schema.js";
import type { Leaf } from "./file-metadata.js";

/** A value of one of Parquet's physical types. */
export type Stored = boolean | number | bigint | Uint8Array;
export type Converter = (stored: Stored) => PrimitiveValue;

/** A page of such values needs no pass of its own. */
export const AS_STORED: Converter = (stored) => stored as PrimitiveValue; // It is never chosen for bytes.

const JULIAN_DAY_OF_1970 = 2_440_588n;
const NANOS_PER_DAY = 86_400_000_000_000n;
const utf8 = new TextDecoder("utf-8", { ignoreBOM: true });

// Each is chosen for the physical types whose values it casts to.
const ofBytes = (convert: (bytes: Uint8Array) => PrimitiveValue): Converter => convert as Converter;
const ofInteger =
  (convert: (value: bigint) => PrimitiveValue): Converter =>
  (stored) =>
    convert(BigInt(stored as number | bigint));

/** Undefined if the column's values are not of the type, nor of one that it can be widened from. */
export function converterFor(leaf: Leaf, type: PrimitiveType): Converter | undefined {
  const { physical, meaning } = leaf;
  // Such a column holds only nulls.
  if (meaning.kind === "null") return AS_STORED;
  if (isDecimalType(type)) return toDecimal(leaf, parseDecimalType(type)!.scale);
  if (isTimestampType(type) || type === "time") return toTicks(leaf, type);
  if (type === "string" || isBytesType(type)) return toText(leaf, type);
  if (type === "date") return physical === "INT32" && ["date", "plain"].includes(meaning.kind) ? AS_STORED : undefined;
  if (meaning.kind === "unsigned") return fromUnsigned(leaf, type);
  if (meaning.kind !== "plain") return undefined;
  if (physical === "INT32" && type === "long") return ofInteger((value) => value);
  return SAME_VALUES[physical]?.includes(type) ? AS_STORED : undefined;
}

const SAME_VALUES: Partial<Record<Leaf["physical"], PrimitiveType[]>> = {
  BOOLEAN: ["boolean"],
  INT32: ["int", "double"],
  INT64: ["long"],
  FLOAT: ["float", "double"],
  DOUBLE: ["double"],
};

function fromUnsigned({ physical }: Leaf, type: PrimitiveType): Converter | undefined {
  if (physical === "INT32" && type === "long") return ofInteger((value) => BigInt.asUintN(32, value));
  if (physical !== (type === "int" ? "INT32" : type === "long" ? "INT64" : undefined)) return undefined;
  return (stored) => {
    if (Number(stored) < 0) throw new Error(`an unsigned value is too large for the type ${type}`);
    return AS_STORED(stored);
  };
}

function toDecimal({ physical, meaning }: Leaf, scale: number): Converter | undefined {
  const isInteger = physical === "INT32" || physical === "INT64";
  const isWhole = isInteger && (meaning.kind === "plain" || meaning.kind === "unsigned");
  const storedScale = meaning.kind === "decimal" ? meaning.scale : isWhole ? 0 : NaN;
  if (!(storedScale >= 0 && storedScale <= scale)) return undefined;
  const factor = 10n ** BigInt(scale - storedScale);
  if (meaning.kind === "unsigned")
    return ofInteger((value) => BigInt.asUintN(physical === "INT32" ? 32 : 64, value) * factor);
  if (isInteger) return ofInteger((value) => value * factor);
  return physical.endsWith("BYTE_ARRAY") ? ofBytes((bytes) => fromBigEndian(bytes) * factor) : undefined;
}

function toTicks({ physical, meaning }: Leaf, type: PrimitiveType): Converter | undefined {
  const wanted = type.endsWith("_ns") ? 1n : 1000n;
  const inRange = (ticks: bigint): bigint => {
    if (BigInt.asIntN(64, ticks) !== ticks) throw new Error(`a value is beyond the range of the type ${type}`);
    return ticks;
  };
  if (physical === "INT96" && type !== "time") {
    // A Julian day, above the nanoseconds within it.
    return ofInteger((value) =>
      inRange(floorDivide(((value >> 64n) - JULIAN_DAY_OF_1970) * NANOS_PER_DAY + BigInt.asIntN(64, value), wanted)),
    );
  }
  if (physical !== "INT32" && physical !== "INT64") return undefined;
  if (meaning.kind === "date" && type !== "time") return (days) => inRange(widenInt(type, Number(days)));
  if (meaning.kind === "plain") return physical === "INT64" ? AS_STORED : undefined;
  if (!("nanosPerTick" in meaning) || (meaning.kind === "time") !== (type === "time")) return undefined;
  const { nanosPerTick } = meaning;
  if (nanosPerTick === wanted && physical === "INT64") return AS_STORED;
  return ofInteger((ticks) => inRange(floorDivide(ticks * nanosPerTick, wanted)));
}

function toText({ physical, fixedLength, meaning }: Leaf, type: PrimitiveType): Converter | undefined {
  if (!physical.endsWith("BYTE_ARRAY") || meaning.kind !== "plain") return undefined;
  if (type === "string") return physical === "BYTE_ARRAY" ? ofBytes((bytes) => utf8.decode(bytes)) : undefined;
  const length = type === "uuid" ? 16 : isFixedType(type) ? fixedLengthOf(type) : undefined;
  if (length !== undefined && physical !== "BYTE_ARRAY" && fixedLength !== length) return undefined;
  return ofBytes((bytes) => {
    if (bytes.length !== (length ?? bytes.length))
      throw new Error(`a value of the type ${type} has ${bytes.length} bytes`);
    return bytesToValue(type, bytes);
  });
}

export function describeStored({ physical, fixedLength, meaning }: Leaf): string {
  const stored = physical === "FIXED_LEN_BYTE_ARRAY" ? `${physical}(${fixedLength})` : physical;
  if (meaning.kind === "decimal") return `${stored} (decimal of scale ${meaning.scale})`;
  return meaning.kind === "plain" ? stored : `${stored} (${meaning.kind})`;
}
