// Timestamps and intervals as SQL writes them. The calendar is that of UTC.
import { parseDecimal } from "../../base/decimals.js";
import { quote } from "../../base/errors.js";
import { MS_PER_DAY, parseInstant } from "../../base/instants.js";
import { floorDivide, type Integer, toInteger } from "../../base/integers.js";
import { refuse } from "./fault.js";
import type { Interval } from "./syntax.js";

export const MICROS_PER_DAY = BigInt(MS_PER_DAY) * 1000n;
const FIRST_MICROS = BigInt(parseInstant("0001-01-01")!);
const END_MICROS = BigInt(parseInstant("9999-12-31")!) + MICROS_PER_DAY;

const UNITS = new Map<string, Interval>(
  (
    [
      ["millennium millennia", 12_000, 0n],
      ["century centuries", 1200, 0n],
      ["decade decades", 120, 0n],
      ["year years yr yrs y", 12, 0n],
      ["quarter quarters", 3, 0n],
      ["month months mon mons", 1, 0n],
      ["week weeks w", 0, 7n * MICROS_PER_DAY],
      ["day days d", 0, MICROS_PER_DAY],
      ["hour hours hr hrs h", 0, 3_600_000_000n],
      ["minute minutes min mins m", 0, 60_000_000n],
      ["second seconds sec secs s", 0, 1_000_000n],
      ["millisecond milliseconds msec msecs ms", 0, 1000n],
      ["microsecond microseconds usec usecs us", 0, 1n],
    ] as const
  ).flatMap(([names, months, micros]) => names.split(" ").map((name) => [name, { months, micros }] as const)),
);

const MAX_INTERVAL_LENGTH = 200;
const INTERVAL_PART = /\s*(?:([+-]?)(\d+):([0-5]\d)(?::([0-5]\d(?:\.\d+)?))?|([+-]?\d+(?:\.\d+)?)\s*([a-z]+))/y;
const FRACTION_DIGITS = 9;
const ONE = 10n ** BigInt(FRACTION_DIGITS);

export function isUnit(word: string): boolean {
  return UNITS.has(word);
}

/** Reads `90 days`, `1 year -2 months`, `1.5h`, `1 day 02:30:00` or `3 weeks ago`. */
export function parseInterval(text: string, at: number): Interval {
  const fail = (): never =>
    refuse(at, `${quote(text)} is no interval; write one such as '90 days' or '1 year 2 months'`);
  if (text.length > MAX_INTERVAL_LENGTH) fail();
  const plain = text.trim().toLowerCase();
  const parts = plain.endsWith(" ago") ? plain.slice(0, -" ago".length).trimEnd() : plain;
  let months = 0;
  let micros = 0n;
  const add = (amount: string, name: string): void => {
    const unit = UNITS.get(name) ?? fail();
    const isWhole = !amount.includes(".");
    const [count, per] = isWhole ? [BigInt(amount), 1n] : [parseDecimal(amount, FRACTION_DIGITS)!.units, ONE];
    if (unit.months === 0) micros += (count * unit.micros) / per;
    else if ((count * BigInt(unit.months)) % per === 0n) months += Number((count * BigInt(unit.months)) / per);
    else refuse(at, `the interval ${quote(text)} has a fraction of a month; write that part in days`);
  };
  INTERVAL_PART.lastIndex = 0;
  do {
    const [, sign, hours, minutes, seconds = "0", amount, unit] = INTERVAL_PART.exec(parts) ?? fail();
    if (amount && unit) {
      add(amount, unit);
    } else {
      add(`${sign}${hours}`, "h");
      add(`${sign}${minutes}`, "m");
      add(`${sign}${seconds}`, "s");
    }
  } while (INTERVAL_PART.lastIndex < parts.length);
  return parts === plain ? { months, micros } : { months: -months, micros: -micros };
}

/** Months come first, and a day that the new month lacks becomes its last. */
export function addInterval(instant: Integer, { months, micros }: Interval, at: number): Integer {
  const fail = (): never => refuse(at, "the result lies outside the years 1 to 9999");
  let sum = BigInt(instant) + micros;
  if (months !== 0) {
    const date = new Date(Number(floorDivide(BigInt(instant), 1000n)));
    const [before, day] = [date.getTime(), date.getUTCDate()];
    date.setUTCMonth(date.getUTCMonth() + months + 1, 0);
    if (Number.isNaN(date.setUTCDate(Math.min(day, date.getUTCDate())))) fail();
    sum += BigInt(date.getTime() - before) * 1000n;
  }
  return sum >= FIRST_MICROS && sum < END_MICROS ? toInteger(sum) : fail();
}

export function startOfDay(instant: Integer): Integer {
  return toInteger(floorDivide(BigInt(instant), MICROS_PER_DAY) * MICROS_PER_DAY);
}

const NAMED_ZONE = /^(\d{4}-\d\d-\d\d(?:[Tt ][\d:.]{5,18})?) ([A-Za-z][\w/+-]{1,40})$/;
const OFFSET = /GMT(?:([+-])(\d\d):(\d\d)(?::(\d\d))?)?$/;
/** Holds only zones that exist, of which there are some hundreds. */
const zoneFormats = new Map<string, Intl.DateTimeFormat>();

/** Reads ISO 8601, or a local time and the name of its zone. */
export function parseTimestamp(text: string, at: number): Integer {
  const instant = parseInstant(text);
  if (instant !== undefined) return instant;
  const [, time = "", zone = ""] = NAMED_ZONE.exec(text) ?? [];
  const local =
    parseInstant(time) ??
    refuse(at, `${quote(text)} is no date or time; write one such as '2024-03-01' or '2024-03-01T09:30:00+01:00'`);
  const format = formatOf(zone, at);
  const localMs = Number(floorDivide(BigInt(local), 1000n));
  // As in DuckDB, a time that occurs twice is the later one, and a skipped one has the offset from before the change.
  const later = offsetMsAt(format, localMs + MS_PER_DAY);
  const offsetMs = offsetMsAt(format, localMs - later) === later ? later : offsetMsAt(format, localMs - MS_PER_DAY);
  return addInterval(local, { months: 0, micros: BigInt(-offsetMs * 1000) }, at);
}

function formatOf(zone: string, at: number): Intl.DateTimeFormat {
  const timeZone = zone.toLowerCase();
  try {
    if (!zoneFormats.has(timeZone))
      zoneFormats.set(timeZone, new Intl.DateTimeFormat("en-US", { timeZone, timeZoneName: "longOffset" }));
  } catch {
    refuse(at, `${quote(zone)} is no time zone; write a name such as Europe/Paris, or an offset such as +01:00`);
  }
  return zoneFormats.get(timeZone)!;
}

function offsetMsAt(format: Intl.DateTimeFormat, ms: number): number {
  const [, sign, hours = 0, minutes = 0, seconds = 0] = OFFSET.exec(format.format(ms)) ?? [];
  return (sign === "-" ? -1000 : 1000) * (Number(hours) * 3600 + Number(minutes) * 60 + Number(seconds));
}
