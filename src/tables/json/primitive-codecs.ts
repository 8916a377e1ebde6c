// How a value of each primitive type is spelt in JSON. An index's declared columns read and compare the same spellings.
import { formatDecimal, parseDecimal } from "../../base/decimals.js";
import { SeracError } from "../../base/errors.js";
import { toInteger } from "../../base/integers.js";
import type { Json } from "../../base/json.js";
import { parseDecimalType } from "../decimal.js";
import { type PrimitiveValue, valueTestOf } from "../primitive-value.js";
import { fixedLengthOf, isFixedType, type PrimitiveType } from "../schema.js";
import { shortestFloat } from "./shortest-float.js";
import { formatDay, formatTimeOfDay, formatTimestamp, parseDay, parseTimeOfDay, parseTimestamp } from "./times.js";

export interface PrimitiveCodec {
  /** What a value must be, for a message. */
  readonly wants: string;
  toJson(value: PrimitiveValue): Json;
  /** Undefined if the type cannot hold the value without loss. */
  toValue(json: Json): PrimitiveValue | undefined;
}

/** A double keeps so many digits of any decimal. */
const EXACT_DIGITS = 15;
const NOT_FINITE = /^([+-]?)(?:(nan)|inf|infinity)$/i;
const UUID_WITHOUT_HYPHENS = /^(\w{8})(\w{4})(\w{4})(\w{4})(\w{12})$/;

const same = (value: PrimitiveValue): Json => value;
const spellNumber = (value: number): Json => (Number.isFinite(value) ? value : String(value));
const fromText =
  (parse: (text: string) => PrimitiveValue | undefined): PrimitiveCodec["toValue"] =>
  (json) =>
    typeof json === "string" ? parse(json) : undefined;

export function primitiveCodecOf(type: PrimitiveType): PrimitiveCodec {
  const codec = uncheckedCodecOf(type);
  const fits = valueTestOf(type);
  return {
    ...codec,
    toValue(json) {
      const value = codec.toValue(json);
      return fits(value) ? value : undefined;
    },
  };
}

/** Its values may lie outside the type's range. */
function uncheckedCodecOf(type: PrimitiveType): PrimitiveCodec {
  switch (type) {
    case "string":
      return { wants: "a string of valid Unicode", toJson: same, toValue: fromText((text) => text) };
    case "boolean":
      return {
        wants: "true or false",
        toJson: same,
        toValue: (json) => (typeof json === "boolean" ? json : undefined),
      };
    case "int":
      return { wants: "a whole number that fits 32 bits", toJson: same, toValue: (json) => Number(toUnits(json, 0)) };
    case "long":
      return {
        wants: "a whole number that fits 64 bits",
        toJson: (value) => toInteger(BigInt(value)),
        toValue: (json) => toUnits(json, 0),
      };
    case "float":
      return {
        wants: 'a number that fits a 32-bit float, or "NaN", "Infinity" or "-Infinity"',
        toJson: (value) => spellNumber(shortestFloat(Number(value))),
        toValue: toFloat,
      };
    case "double":
      return {
        wants: 'a number, or "NaN", "Infinity" or "-Infinity"',
        toJson: (value) => spellNumber(Number(value)),
        toValue: toDouble,
      };
    case "date":
      return {
        wants: 'a date such as "2024-03-01"',
        toJson: (days) => formatDay(Number(days)),
        toValue: fromText(parseDay),
      };
    case "time":
      return {
        wants: 'a time of day such as "09:30:00", to the microsecond at most',
        toJson: (micros) => formatTimeOfDay(Number(micros) * 1000),
        toValue: fromText((text) => toTicks(parseTimeOfDay(text), 1000n)),
      };
    case "timestamp":
    case "timestamptz":
      return timestampCodec(1000n, "to the microsecond at most");
    case "timestamp_ns":
    case "timestamptz_ns":
      return timestampCodec(1n, "in the years 1678 to 2261");
    case "uuid":
      return {
        wants: 'a UUID such as "f79c3e09-677c-4bbd-a479-3f349cb785e7"',
        toJson: same,
        toValue: fromText((text) => text.toLowerCase().replace(UUID_WITHOUT_HYPHENS, "$1-$2-$3-$4-$5")),
      };
    case "binary":
      return bytesCodec("bytes");
    case "unknown":
      return { wants: "null", toJson: () => null, toValue: () => undefined };
    case "variant":
      return refusingCodec(type);
  }
  if (isFixedType(type)) return bytesCodec(`${fixedLengthOf(type)} bytes`);
  const digits = parseDecimalType(type);
  return digits ? decimalCodec(digits.precision, digits.scale) : refusingCodec(type);
}

function refusingCodec(type: PrimitiveType): PrimitiveCodec {
  const refuseType = (): never => {
    throw new SeracError(
      "unsupported",
      `values of the type ${type} can be neither read nor written; leave that column out`,
    );
  };
  return { wants: "null", toJson: refuseType, toValue: refuseType };
}

function timestampCodec(nanosPerTick: bigint, limit: string): PrimitiveCodec {
  return {
    wants: `a time such as "2024-03-01T09:30:00+01:00", ${limit}`,
    toJson: (ticks) => formatTimestamp(BigInt(ticks) * nanosPerTick),
    toValue: fromText((text) => toTicks(parseTimestamp(text), nanosPerTick)),
  };
}

function bytesCodec(what: string): PrimitiveCodec {
  return {
    wants: `${what} in hexadecimal, two digits each`,
    toJson: same,
    toValue: fromText((text) => text.toLowerCase().replace(/^[0\\]x/, "")),
  };
}

function decimalCodec(precision: number, scale: number): PrimitiveCodec {
  return {
    wants: `a number with at most ${precision - scale} digits before the point and ${scale} after it, as a string if it has more than ${EXACT_DIGITS}`,
    toJson: (units) => formatDecimal(BigInt(units), scale),
    toValue: (json) => toUnits(json, scale),
  };
}

function toTicks(nanos: bigint | undefined, nanosPerTick: bigint): bigint | undefined {
  return nanos === undefined || nanos % nanosPerTick !== 0n ? undefined : nanos / nanosPerTick;
}

/** Strings count too, since many clients have no other exact way to send 64 bits. */
function toUnits(json: Json, scale: number): bigint | undefined {
  if (typeof json === "number") {
    // Such a number may have been rounded on its way here.
    if (!Number.isSafeInteger(json) && (Number.isInteger(json) || Number(json.toPrecision(EXACT_DIGITS)) !== json))
      return undefined;
    if (scale === 0) return Number.isInteger(json) ? BigInt(json) : undefined;
  } else if (typeof json !== "string" && typeof json !== "bigint") {
    return undefined;
  }
  const scaled = parseDecimal(String(json), scale);
  return scaled?.isExact ? scaled.units : undefined;
}

function toDouble(json: Json): number | undefined {
  if (typeof json === "number" || typeof json === "bigint") return Number(json);
  const [found, sign, nan] = (typeof json === "string" && NOT_FINITE.exec(json)) || [];
  return found === undefined ? undefined : nan ? NaN : Number(`${sign}Infinity`);
}

function toFloat(json: Json): number | undefined {
  const double = toDouble(json);
  if (double === undefined) return undefined;
  const float = Math.fround(double);
  return Number.isFinite(float) === Number.isFinite(double) ? float : undefined;
}
