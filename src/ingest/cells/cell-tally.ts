// What the cells of one column have in common.
import { quote } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import type { DateOrder, DecimalMark } from "../options.js";
import { describePlace, type Place } from "../source.js";
import { readDate } from "./dates.js";
import { INFINITY, isFaithful, isInteger, loosened, numberOf, plainNumber, SHORT_INTEGER } from "./numbers.js";
import { arrayOf, NULL_SPELLING } from "./read-cell.js";

export type CellKind = "number" | "date" | "boolean" | "array" | "text";

export interface Sighting {
  readonly text: string;
  readonly place: Place;
}

export function cite({ text, place }: Sighting): string {
  return `${quote(text)} at ${describePlace(place)}`;
}

/** Which of two conventions a column's cells allow. */
export class Evidence<Choice extends string> {
  /** The first cell that can be read in this way only. */
  readonly only = new Map<Choice, Sighting>();
  /** The first cell that has another value in each way. */
  ambiguous: Sighting | undefined;

  constructor(private readonly choices: readonly [Choice, Choice]) {}

  add(readings: Readonly<Record<Choice, string | undefined>>, sighting: Sighting): void {
    const [one, other] = this.choices;
    if (readings[one] === readings[other]) return;
    const choice = readings[one] === undefined ? other : readings[other] === undefined ? one : undefined;
    if (choice === undefined) this.ambiguous ??= sighting;
    else if (!this.only.has(choice)) this.only.set(choice, sighting);
  }
}

/** After so many cells of text, and no more of other kinds, a column's cells are no longer looked into. */
const SURELY_TEXT = 200;
const WHOLE_NUMBER = /^(?:0|-?[1-9]\d*)(?:\.0)?$/;

export function isNumberOrDate(cell: string): boolean {
  const text = cell.trim();
  return (plainNumber(text, "point") ?? plainNumber(text, "comma") ?? readDate(text)) !== undefined;
}

export class CellTally {
  /** Those that are not null. */
  cells = 0;
  readonly kinds = new Map<CellKind, { count: number; readonly first: Sighting }>();
  readonly decimals = new Evidence<DecimalMark>(["point", "comma"]);
  readonly dateOrders = new Evidence<DateOrder>(["dmy", "mdy"]);
  hasNullSpelling = false;
  hasFraction = false;
  hasInfinity = false;
  hasBigInteger = false;
  hasTime = false;
  /** No two spellings here could be one number. */
  hasOnlyWholeNumbers = true;
  private isSurelyText = false;
  private unfaithful: Sighting | undefined;
  /** The first negative number as accountants write it. */
  private bookkeeping: Sighting | undefined;
  private hasPlainNumber = false;

  constructor(private readonly onArray: (array: Json[]) => void) {}

  /** The first number or date that may be something else, or would lose digits: 02134, 3/14/17, (12) among its like. */
  get doubtful(): Sighting | undefined {
    return this.unfaithful ?? (this.hasPlainNumber ? undefined : this.bookkeeping);
  }

  /** Undefined for a null. */
  add(cell: string, place: Place): CellKind | undefined {
    const sighting = { text: cell.trim(), place };
    const kind = this.isSurelyText ? "text" : this.kindOf(sighting);
    if (kind === undefined) {
      this.hasNullSpelling = true;
      return undefined;
    }
    this.cells++;
    let seen = this.kinds.get(kind);
    if (!seen) this.kinds.set(kind, (seen = { count: 0, first: sighting }));
    seen.count++;
    this.isSurelyText ||= kind === "text" && seen.count >= SURELY_TEXT && seen.count * 2 > this.cells;
    return kind;
  }

  /** Whether most cells have a type, and some are text. */
  hasFewStrays(): boolean {
    const texts = this.kinds.get("text")?.count ?? 0;
    return texts > 0 && texts * 2 <= this.cells;
  }

  private kindOf(sighting: Sighting): CellKind | undefined {
    const { text } = sighting;
    if (SHORT_INTEGER.test(text)) {
      this.hasPlainNumber = true;
      return "number";
    }
    if (NULL_SPELLING.test(text)) return undefined;
    if (/^(?:true|false)$/i.test(text)) return "boolean";
    if (this.addNumber(sighting)) return "number";
    const date = readDate(text);
    if (date) {
      this.dateOrders.add(date.readings, sighting);
      this.hasTime ||= date.hasTime;
      if (date.hasShortYear) this.unfaithful ??= sighting;
      return "date";
    }
    const array = arrayOf(text);
    if (array) this.onArray(array);
    return array ? "array" : "text";
  }

  private addNumber(sighting: Sighting): boolean {
    const { text } = sighting;
    this.hasOnlyWholeNumbers &&= WHOLE_NUMBER.test(text);
    if (INFINITY.test(text)) return (this.hasInfinity = this.hasFraction = true);
    const loose = loosened(text);
    const readings = { point: plainNumber(loose, "point"), comma: plainNumber(loose, "comma") };
    const plain = readings.point ?? readings.comma;
    if (plain === undefined) return false;
    this.decimals.add(readings, sighting);
    // An ambiguous cell has a fraction under one of the marks, which `hasFractionUnder` accounts for.
    this.hasFraction ||= !isInteger(plain) && !isInteger(readings.comma ?? plain);
    this.hasBigInteger ||= typeof numberOf(plain) === "bigint";
    if (!isFaithful(loose, plain)) this.unfaithful ??= sighting;
    if (/[)-]$/.test(text)) this.bookkeeping ??= sighting;
    else this.hasPlainNumber = true;
    return true;
  }

  hasFractionUnder(mark: DecimalMark): boolean {
    const { ambiguous } = this.decimals;
    return this.hasFraction || (ambiguous !== undefined && !isInteger(plainNumber(loosened(ambiguous.text), mark)!));
  }
}
