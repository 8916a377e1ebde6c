// How single values are spelt as metadata.
import { isUtf8 } from "node:buffer";
import { formatDecimal } from "../../base/decimals.js";
import { quote } from "../../base/errors.js";
import { formatDate, formatInstant } from "../../base/instants.js";
import { floorDivide } from "../../base/integers.js";
import { type Json, type JsonObject, stringifyJson } from "../../base/json.js";
import { setProperty } from "../../tables/json/cell-to-json.js";
import { type ColumnType, isListType, parseColumnType } from "../../vectors/fields/column-types.js";
import { UnfitValue } from "./failures.js";

/** The days since 1970 of 0001-01-01 and 9999-12-31. */
const FIRST_DAY = -719_162;
const LAST_DAY = 2_932_896;
const JULIAN_DAY_OF_1970 = 2_440_588;
const NANOS_PER_SECOND = 1_000_000_000n;
const NANOS_PER_DAY = 86_400n * NANOS_PER_SECOND;
const MAX_DECIMAL_DIGITS = 76;

export function doubleToJson(value: number): Json {
  return Number.isFinite(value) ? value : String(value);
}

/** The shortest decimal that rounds to the same float32, so that a stored 0.1 equals the 0.1 of a predicate. */
export function float32ToJson(value: number): Json {
  if (!Number.isFinite(value) || value === 0) return doubleToJson(value);
  // Except among the subnormals, a decimal of fewer than six digits is also the nearest one of six.
  for (let digits = Math.abs(value) < 2 ** -126 ? 1 : 6; ; digits++) {
    const short = Number(value.toPrecision(digits));
    if (Math.fround(short) === value) return short;
  }
}

function checkDay(days: number): number {
  if (days >= FIRST_DAY && days <= LAST_DAY) return days;
  throw new UnfitValue(`its date, ${days} days from 1970, is outside the years 0001 to 9999`);
}

export function dateToJson(days: number): string {
  return formatDate(checkDay(days));
}

/** By Arrow's TimeUnit. */
const NANOS_PER_TICK = [NANOS_PER_SECOND, 1_000_000n, 1000n, 1n];

export function nanosPerTick(unit: number): bigint {
  const nanos = NANOS_PER_TICK[unit];
  if (!nanos) throw new Error(`its schema has the time unit ${unit}`);
  return nanos;
}

/** A time that is no whole microsecond keeps all nine digits. */
export function timestampToJson(nanos: bigint): string {
  checkDay(Number(floorDivide(nanos, NANOS_PER_DAY)));
  if (nanos % 1000n === 0n) return formatInstant(nanos / 1000n);
  const seconds = floorDivide(nanos, NANOS_PER_SECOND);
  const fraction = String(nanos - seconds * NANOS_PER_SECOND).padStart(9, "0");
  return `${formatInstant(seconds * 1_000_000n).slice(0, -1)}.${fraction}Z`;
}

/** Parquet's old timestamp: the nanoseconds of the day, then its Julian number. */
export function int96ToJson(bytes: Buffer): string {
  return timestampToJson(BigInt(bytes.readInt32LE(8) - JULIAN_DAY_OF_1970) * NANOS_PER_DAY + bytes.readBigInt64LE(0));
}

/** Such as `09:30:00.250`. */
export function timeOfDayToJson(nanos: bigint): string {
  if (nanos < 0n || nanos > NANOS_PER_DAY) throw new UnfitValue(`its time, ${nanos} ns, is not within a day`);
  return nanos === NANOS_PER_DAY ? "24:00:00" : timestampToJson(nanos).slice("1970-01-01T".length, -1);
}

/** In ISO 8601's form, such as `P1M2DT0.5S`. Each part has its own sign. */
export function durationToJson(months: number, days: number, nanos: bigint): string {
  const calendar = `${months ? `${months}M` : ""}${days ? `${days}D` : ""}`;
  const seconds = formatDecimal(nanos, 9).replace(/\.?0*$/, "");
  return calendar && nanos === 0n ? `P${calendar}` : `P${calendar}T${seconds}S`;
}

export function decimalOf(precision: number, scale: number): { type?: ColumnType; toJson(units: bigint): string } {
  if (!(Math.abs(scale) <= MAX_DECIMAL_DIGITS)) throw new Error(`a decimal has the scale ${scale}`);
  const zeros = Math.max(0, -scale);
  const factor = 10n ** BigInt(zeros);
  return {
    type: parseColumnType(`decimal(${Math.max(precision + zeros, scale)},${scale + zeros})`),
    toJson: (units) => formatDecimal(units * factor, scale + zeros),
  };
}

export function uuidToJson(bytes: Buffer): string {
  return bytes.toString("hex").replace(/^(.{8})(.{4})(.{4})(.{4})/, "$1-$2-$3-$4-");
}

export function textOf(bytes: Buffer): string {
  const text = bytes.toString();
  if (text.includes("\ufffd") && !isUtf8(bytes)) throw new UnfitValue("its text is not valid UTF-8");
  return text;
}

export function listTypeOf(element: ColumnType | undefined): ColumnType | undefined {
  return element === undefined || isListType(element) ? undefined : parseColumnType(`list<${element}>`);
}

/** Leaves a null out. */
export function setField(object: JsonObject, name: string, value: Json): void {
  if (value !== null) setProperty(object, name, value);
}

/** A key that is not a string goes by its JSON. */
export function mapToJson(entries: readonly (readonly Json[])[], keepsNulls = false): JsonObject {
  const object: JsonObject = {};
  for (const [key = null, value = null] of entries) {
    const name = typeof key === "string" ? key : stringifyJson(key);
    if (Object.hasOwn(object, name)) throw new UnfitValue(`its map has the key ${quote(name)} twice`);
    if (value !== null || keepsNulls) setProperty(object, name, value);
  }
  return object;
}
