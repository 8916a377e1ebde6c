// ISO 8601 for all that Iceberg's time types can hold, which is more than the years 1 to 9999 and the microseconds of an index.
import { formatDate, parseDate } from "../../base/instants.js";
import { floorDivide } from "../../base/integers.js";

const NANOS_PER_SECOND = 1_000_000_000n;
const NANOS_PER_DAY = 86_400n * NANOS_PER_SECOND;
/** The calendar repeats after 400 years, so any date is worked out as one of the years 2000 to 2399. */
const DAYS_PER_ERA = 146_097;
const DAY_OF_2000 = 10_957;

const DATE = /^(\d{4}|[+-]\d{4,7})(-\d\d-\d\d)$/;
const TIME = /^([01]\d|2[0-3]):([0-5]\d)(?::([0-5]\d)(?:[.,](\d{1,9}))?)?$/;
const TIMESTAMP = /^([+-]?\d+-\d\d-\d\d)(?:[Tt ]([\d:.,]+) ?(?:[Zz]|UTC|([+-])([01]\d|2[0-3])(?::?([0-5]\d))?)?)?$/;

const padded = (value: number, width: number): string => String(value).padStart(width, "0");

/** A year outside 0 to 9999 has a sign and at least six digits. */
export function formatDay(days: number): string {
  const eras = Math.floor((days - DAY_OF_2000) / DAYS_PER_ERA);
  const text = formatDate(days - eras * DAYS_PER_ERA);
  const year = Number(text.slice(0, 4)) + eras * 400;
  if (year >= 0 && year <= 9999) return padded(year, 4) + text.slice(4);
  return (year < 0 ? "-" : "+") + padded(Math.abs(year), 6) + text.slice(4);
}

/** With no, three, six or nine digits of fraction. */
export function formatTimeOfDay(nanos: number): string {
  const seconds = Math.floor(nanos / 1e9);
  const fraction = nanos % 1e9 === 0 ? "" : `.${padded(nanos % 1e9, 9).replace(/(?:000)+$/, "")}`;
  const [hour, minute] = [Math.floor(seconds / 3600), Math.floor(seconds / 60) % 60];
  return `${padded(hour, 2)}:${padded(minute, 2)}:${padded(seconds % 60, 2)}${fraction}`;
}

/** In UTC. */
export function formatTimestamp(nanos: bigint): string {
  const days = floorDivide(nanos, NANOS_PER_DAY);
  return `${formatDay(Number(days))}T${formatTimeOfDay(Number(nanos - days * NANOS_PER_DAY))}Z`;
}

/** Days since 1970. */
export function parseDay(text: string): number | undefined {
  const [, year, rest] = DATE.exec(text) ?? [];
  if (year === undefined) return undefined;
  const eras = Math.floor((Number(year) - 2000) / 400);
  const days = parseDate(`${Number(year) - eras * 400}${rest}`);
  return days === undefined ? undefined : days + eras * DAYS_PER_ERA;
}

/** Nanoseconds since midnight. */
export function parseTimeOfDay(text: string): bigint | undefined {
  const [, hour, minute, second = "0", fraction = ""] = TIME.exec(text) ?? [];
  if (hour === undefined) return undefined;
  return BigInt(((Number(hour) * 60 + Number(minute)) * 60 + Number(second)) * 1e9 + Number(fraction.padEnd(9, "0")));
}

/** Nanoseconds since 1970. A date alone is its midnight, and a time without a zone is in UTC. */
export function parseTimestamp(text: string): bigint | undefined {
  const [, date = "", time = "00:00", sign, hours = "0", minutes = "0"] = TIMESTAMP.exec(text) ?? [];
  const [days, nanos] = [parseDay(date), parseTimeOfDay(time)];
  if (days === undefined || nanos === undefined) return undefined;
  const offsetSeconds = (sign === "-" ? -60 : 60) * (Number(hours) * 60 + Number(minutes));
  return BigInt(days) * NANOS_PER_DAY + nanos - BigInt(offsetSeconds) * NANOS_PER_SECOND;
}
