// What the log says of the values in a data file. Writers round and cut bounds, so each is widened to stay a bound.
import { parseDecimal } from "../../base/decimals.js";
import { isJsonObject, type Json, type JsonObject, parseJson } from "../../base/json.js";
import { parseDecimalType } from "../decimal.js";
import type { PrimitiveValue } from "../primitive-value.js";
import type { ValueRange } from "../scan/value-range.js";
import type { PrimitiveType } from "../schema.js";
import { parseTextValue } from "./text-values.js";

/** -1 for a lower bound, and 1 for an upper one. */
type Side = -1 | 1;

/** Bounds of timestamps are cut to milliseconds. */
const MICROS_CUT = 1000n;
/** Some writers pass a decimal through a double, which is right to one part in this. */
const DOUBLE_PRECISION = 10n ** 14n;
/** What Spark adds to a string that it has cut, so that it stays an upper bound. */
const TIE_BREAKER = /[\x7f\ufffd\u{10ffff}]$/u;

/** Statistics are optional, so malformed ones count as none. */
export function parseStatistics(text: string | null | undefined): JsonObject {
  try {
    const statistics = parseJson(text ?? "{}");
    return isJsonObject(statistics) ? statistics : {};
  } catch {
    return {};
  }
}

/** Deleted rows included. */
export function recordCountOf(text: string | null | undefined): number | undefined {
  // Writers put it first, which saves parsing the rest.
  const first = /^\{"numRecords":(\d{1,15})[,}]/.exec(text ?? "")?.[1];
  const count = first === undefined ? parseStatistics(text).numRecords : Number(first);
  return typeof count === "number" && count >= 0 ? count : undefined;
}

/** `path` has the field's physical names. */
export function rangeIn(statistics: JsonObject, path: readonly string[], type: PrimitiveType): ValueRange {
  const at = (section: string): Json | undefined =>
    path.reduce<Json | undefined>(
      (within, name) => (isJsonObject(within) && Object.hasOwn(within, name) ? within[name] : undefined),
      statistics[section],
    );
  const nulls = at("nullCount");
  const mayHaveValue = typeof nulls !== "number" || nulls !== statistics.numRecords;
  return {
    lower: boundOf(type, at("minValues"), -1),
    upper: boundOf(type, at("maxValues"), 1),
    // Writers differ on whether a null struct counts as a null of its fields.
    mayHaveNull: nulls !== 0 || path.length > 1,
    mayHaveNan: mayHaveValue && (type === "float" || type === "double"),
    mayHaveValue,
  };
}

function boundOf(type: PrimitiveType, json: Json | undefined, side: Side): PrimitiveValue | undefined {
  if (json === undefined || typeof json === "object" || type === "binary") return undefined;
  if (type === "string") {
    if (typeof json !== "string" || !json.isWellFormed()) return undefined;
    return side < 0 ? json : `${json.replace(TIE_BREAKER, "")}\u{10ffff}`;
  }
  const scale = parseDecimalType(type)?.scale;
  if (scale !== undefined) {
    const units = parseDecimal(String(json), scale)?.units;
    if (units === undefined) return undefined;
    return units + BigInt(side) * (1n + (units < 0n ? -units : units) / DOUBLE_PRECISION);
  }
  const value = parseTextValue(type, String(json));
  if (typeof value === "bigint" && type !== "long") return value + BigInt(side) * MICROS_CUT;
  // The column may have been a float when the bound was written.
  if (typeof value === "number" && type === "double")
    return (side < 0 ? Math.min : Math.max)(value, Math.fround(value));
  return value;
}
