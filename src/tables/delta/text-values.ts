// Values as a Delta log spells them in text: partition values, and dates and times among the statistics.
import { parseDecimal } from "../../base/decimals.js";
import { parseDate, parseInstant } from "../../base/instants.js";
import { parseDecimalType } from "../decimal.js";
import { type PrimitiveValue, valueTestOf } from "../primitive-value.js";
import type { PrimitiveType } from "../schema.js";

const INTEGER = /^[+-]?\d{1,19}$/;
const FINITE = /^[+-]?(?:\d+\.?\d*|\.\d+)(?:e[+-]?\d+)?$/i;
const INFINITE = /^([+-]?)inf(?:inity)?$/i;
/** delta-rs writes each byte as such an escape, where Spark writes the bytes as text. */
const ESCAPED_BYTES = /^(?:\\u00[0-9a-f]{2})+$/i;

/** Undefined if the text is no value of the type. A time without a zone is taken to be in UTC. */
export function parseTextValue(type: PrimitiveType, text: string): PrimitiveValue | undefined {
  const value = convert(type, text);
  return valueTestOf(type)(value) ? value : undefined;
}

function convert(type: PrimitiveType, text: string): PrimitiveValue | undefined {
  switch (type) {
    case "string":
      return text;
    case "boolean":
      return /^(?:true|false)$/i.test(text) ? text.toLowerCase() === "true" : undefined;
    case "int":
      return INTEGER.test(text) ? Number(text) : undefined;
    case "long":
      return INTEGER.test(text) ? BigInt(text) : undefined;
    case "float":
    case "double": {
      const number = parseFloating(text);
      return type === "float" && number !== undefined ? Math.fround(number) : number;
    }
    case "date":
      return parseDate(text);
    case "timestamp":
    case "timestamptz": {
      const micros = parseInstant(text);
      return micros === undefined ? undefined : BigInt(micros);
    }
    case "binary":
      return ESCAPED_BYTES.test(text)
        ? text.replaceAll(/\\u00/gi, "").toLowerCase()
        : Buffer.from(text).toString("hex");
    default: {
      const digits = parseDecimalType(type);
      const scaled = digits && parseDecimal(text, digits.scale);
      return scaled?.isExact ? scaled.units : undefined;
    }
  }
}

function parseFloating(text: string): number | undefined {
  const sign = INFINITE.exec(text)?.[1];
  if (sign !== undefined) return sign === "-" ? -Infinity : Infinity;
  return FINITE.test(text) || /^nan$/i.test(text) ? Number(text) : undefined;
}
