// ISO 8601 dates and times of the years 0001 to 9999, as microseconds since 1970 in UTC.
import { floorDivide, type Integer, toInteger } from "./integers.js";

export const MS_PER_DAY = 86_400_000;

const ISO =
  /^(\d{4})-(\d\d)-(\d\d)(?:[Tt ](\d\d):(\d\d)(?::(\d\d)(?:[.,](\d{1,9}))?)? ?(?:[Zz]|UTC|([+-])(\d\d)(?::?(\d\d))?)?)?$/;
const FIRST_MS = Date.parse("0001-01-01T00:00:00Z");
const LAST_MS = Date.parse("9999-12-31T23:59:59.999Z");
/** The calendar repeats after 400 years. `Date.UTC` would read the years below 100 as 19xx. */
const MS_PER_400_YEARS = 146_097 * MS_PER_DAY;

/** A date alone is its midnight, and a time without a zone is in UTC. Digits past the microsecond are cut off. */
export function parseInstant(text: string): Integer | undefined {
  const parts = text.length >= 10 && text[4] === "-" ? ISO.exec(text) : null;
  if (!parts) return undefined;
  const at = (group: number): number => Number(parts[group] ?? 0);
  const [year, month, day] = [at(1) + 400, at(2), at(3)];
  const midnight = Date.UTC(year, month - 1, day);
  if (month < 1 || month > 12 || day < 1 || midnight >= Date.UTC(year, month, 1)) return undefined;
  if (at(4) > 23 || at(5) > 59 || at(6) > 59 || at(9) > 23 || at(10) > 59) return undefined;

  const offsetMinutes = (parts[8] === "-" ? -1 : 1) * (at(9) * 60 + at(10));
  const ms = midnight - MS_PER_400_YEARS + ((at(4) * 60 + at(5) - offsetMinutes) * 60 + at(6)) * 1000;
  if (ms < FIRST_MS || ms > LAST_MS) return undefined;
  const fraction = parts[7] ? Number(parts[7].padEnd(6, "0").slice(0, 6)) : 0;
  return Math.abs(ms) < 9e12 ? ms * 1000 + fraction : toInteger(BigInt(ms) * 1000n + BigInt(fraction));
}

/** In UTC, with no, three or six digits of fraction. */
export function formatInstant(micros: Integer): string {
  const ms = floorDivide(BigInt(micros), 1000n);
  const rest = BigInt(micros) - ms * 1000n;
  const text = new Date(Number(ms)).toISOString();
  return rest === 0n ? text.replace(".000Z", "Z") : `${text.slice(0, -1)}${String(rest).padStart(3, "0")}Z`;
}

/** The days since 1970 of a `YYYY-MM-DD`. */
export function parseDate(text: string): number | undefined {
  const micros = text.length === 10 ? parseInstant(text) : undefined;
  return micros === undefined ? undefined : Math.round(Number(micros) / 1000 / MS_PER_DAY);
}

export function formatDate(days: number): string {
  return new Date(days * MS_PER_DAY).toISOString().slice(0, -"T00:00:00.000Z".length);
}
