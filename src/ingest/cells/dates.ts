// Dates and times as people write them.
import { parseInstant } from "../../base/instants.js";
import type { DateOrder } from "../options.js";

export interface WrittenDate {
  /** In ISO form, under each order that makes it a real date. */
  readonly readings: Readonly<Record<DateOrder, string | undefined>>;
  readonly hasTime: boolean;
  /** Its century is a guess. */
  readonly hasShortYear: boolean;
}

const MONTHS = "january february march april may june july august september october november december".split(" ");
const WEEKDAY = /^(?:mon|tue|wed|thu|fri|sat|sun)[a-z]*\.?,? /i;
const TIME =
  /(?:T|,? +(?:at )?)(\d{1,2}):(\d\d)(?::(\d\d)([.,]\d{1,9})?)?\s?([ap]m)? ?(?:Z|UTC|GMT)?([+-]\d\d(?::?\d\d)?)?$/i;
const YEAR_FIRST = /^(\d{4})([-/.])(\d\d?)\2(\d\d?)$/;
const YEAR_LAST = /^(\d\d?)([-/.]) ?(\d\d?)\2 ?(\d{4}|\d\d)$/;
const DAY_THEN_NAME = /^(\d\d?)(?:st|nd|rd|th|\.)?[- /]?([a-z]{3,9})\.?,?[- /]?(\d{4}|\d\d)$/i;
const NAME_THEN_DAY = /^([a-z]{3,9})\.?[- /](\d\d?)(?:st|nd|rd|th)?(?:, ?|[- /])(\d{4}|\d\d)$/i;
const MAX_LENGTH = 64;
/** As in POSIX, 69 is 1969 and 68 is 2068. */
const FIRST_SHORT_YEAR = 69;
/** Spreadsheets count days from 30 December 1899. */
const SERIAL_OF_1970 = 25_569;
const SECONDS_PER_DAY = 86_400;

export function readDate(text: string): WrittenDate | undefined {
  if (text.length > MAX_LENGTH) return undefined;
  if (parseInstant(text) !== undefined) {
    return { readings: { dmy: text, mdy: text }, hasTime: text.includes(":"), hasShortYear: false };
  }
  const clock = TIME.exec(text);
  const time = clock ? timeOf(clock) : "";
  const parts = partsOf(text.slice(0, clock?.index).replace(WEEKDAY, ""));
  if (!parts || time === undefined) return undefined;
  const { year, month, day, canSwap } = parts;
  const century = year.length > 2 ? "" : Number(year) >= FIRST_SHORT_YEAR ? "19" : "20";
  const isoOf = (...monthAndDay: string[]): string | undefined => {
    const iso = [century + year, ...monthAndDay.map((part) => part.padStart(2, "0"))].join("-") + time;
    return parseInstant(iso) === undefined ? undefined : iso;
  };
  const dmy = isoOf(month, day);
  const mdy = canSwap ? isoOf(day, month) : dmy;
  return (dmy ?? mdy) ? { readings: { dmy, mdy }, hasTime: time !== "", hasShortYear: century !== "" } : undefined;
}

/** For a column declared as dates: 20170314, or a spreadsheet's 42808.5. */
export function dateOfNumber(plain: string): string | undefined {
  if (/^\d{8}$/.test(plain)) return plain.replace(/(....)(..)(..)/, "$1-$2-$3");
  if (!/^\d{5}(\.\d+)?$/.test(plain)) return undefined;
  return new Date(Math.round((Number(plain) - SERIAL_OF_1970) * SECONDS_PER_DAY) * 1000).toISOString();
}

/** With `canSwap`, the day and the month may be the other way round. */
function partsOf(date: string): { year: string; month: string; day: string; canSwap?: boolean } | undefined {
  let match;
  if ((match = YEAR_FIRST.exec(date))) return { year: match[1]!, month: match[3]!, day: match[4]! };
  if ((match = YEAR_LAST.exec(date))) return { year: match[4]!, month: match[3]!, day: match[1]!, canSwap: true };
  if ((match = DAY_THEN_NAME.exec(date))) return { year: match[3]!, month: monthOf(match[2]!), day: match[1]! };
  if ((match = NAME_THEN_DAY.exec(date))) return { year: match[3]!, month: monthOf(match[1]!), day: match[2]! };
  return undefined;
}

/** "0", which no date has, for a word that is no month. */
function monthOf(word: string): string {
  return String(MONTHS.findIndex((month) => month.startsWith(word.toLowerCase())) + 1);
}

function timeOf([, hours, minutes, seconds = "00", fraction = "", half, offset = ""]: string[]): string | undefined {
  if (half && Number(hours) > 12) return undefined;
  const hour = half ? (Number(hours) % 12) + (half.toLowerCase() === "pm" ? 12 : 0) : Number(hours);
  return `T${String(hour).padStart(2, "0")}:${minutes}:${seconds}${fraction}${offset}`;
}
