// What one column of the input holds, over all of its rows.
import { parseInstant } from "../base/instants.js";
import type { Json } from "../base/json.js";
import { type ColumnType, isListType, type ScalarType, scalarTypeOf } from "../vectors/fields/column-types.js";
import { CellTally } from "./cells/cell-tally.js";
import type { InputRecord } from "./formats/input-record.js";

/** "mixed" if no type fits all the values. */
export type FoundType = ColumnType | "mixed";

/** From the narrowest to the widest. */
const WIDENINGS: readonly (readonly ScalarType[])[] = [
  ["long", "double"],
  ["date", "timestamp", "string"],
];

const TIME_TYPES: readonly ScalarType[] = ["date", "timestamp"];

export class Profile {
  /** The cells that CSV files have in this column. */
  readonly cells = new CellTally((array) => (this.arrayType = widen(this.arrayType, this.typeOfArray(array))));
  /** Of the cells that are JSON arrays. */
  arrayType: FoundType | undefined;
  /** Of the values that are not cells. */
  valueType: FoundType | undefined;
  /** Some value comes with no type of its file's, as all of JSON's do. */
  hasUntypedValues = false;
  /** Some integer would lose digits as a double. */
  hasBigInteger = false;
  textLength = 0;
  hasSeveralWords = false;
  /** Of the first array of numbers. */
  vectorLength: number | undefined;
  /** How many arrays of numbers have each length. */
  readonly vectorLengths = new Map<number, number>();

  /** `isDeclared` by the user, who thereby has its strings read as cells, in any format. */
  constructor(private readonly isDeclared: boolean) {}

  add(name: string, value: NonNullable<Json>, record: InputRecord): void {
    const isCell = typeof value === "string" && record.separator !== undefined;
    const kind = typeof value === "string" && (isCell || this.isDeclared) ? this.cells.add(value, record) : "text";
    let type: FoundType | undefined;
    if (!isCell) {
      const given = record.types?.get(name);
      const found = this.typeOf(value);
      // A file's list may hold nulls, which a declared one may not.
      if (Array.isArray(value) && value.includes(null)) type = "mixed";
      // So may its times lie outside the years 1 to 9999, and those are strings.
      else type = given && TIME_TYPES.includes(scalarTypeOf(given)) ? widen(given, found) : (given ?? found);
      this.hasUntypedValues ||= given === undefined;
      this.valueType = widen(this.valueType, type);
    }
    if (typeof value !== "string" || (isCell ? kind !== "text" : type !== "string")) return;
    this.textLength += value.length;
    this.hasSeveralWords ||= /\S\s\S|[^\p{ASCII}]{4}/u.test(value);
  }

  /** Undefined for an empty array. */
  private typeOf(value: Json): FoundType | undefined {
    if (typeof value === "number") return Number.isSafeInteger(value) ? "long" : "double";
    if (typeof value === "boolean") return "boolean";
    if (typeof value === "string") {
      return parseInstant(value) === undefined ? "string" : value.includes(":") ? "timestamp" : "date";
    }
    if (typeof value !== "bigint") return Array.isArray(value) ? this.typeOfArray(value) : "mixed";
    this.hasBigInteger = true;
    return BigInt.asIntN(64, value) === value ? "long" : "mixed";
  }

  private typeOfArray(array: readonly Json[]): FoundType | undefined {
    let element: FoundType | undefined;
    for (const item of array) element = widen(element, typeof item === "object" ? "mixed" : this.typeOf(item));
    if (element === "long" || element === "double") {
      this.vectorLength ??= array.length;
      this.vectorLengths.set(array.length, (this.vectorLengths.get(array.length) ?? 0) + 1);
    }
    return element === undefined || element === "mixed" ? element : `list<${scalarTypeOf(element)}>`;
  }
}

/** The narrowest type that fits the values of both. */
export function widen(a: FoundType | undefined, b: FoundType | undefined): FoundType | undefined {
  if (a === b || a === undefined || b === undefined) return a ?? b;
  if (a === "mixed" || b === "mixed" || isListType(a) !== isListType(b)) return "mixed";
  const [x, y] = [scalarTypeOf(a), scalarTypeOf(b)];
  const order = WIDENINGS.find((types) => types.includes(x) && types.includes(y));
  return order ? (order.indexOf(x) > order.indexOf(y) ? a : b) : "mixed";
}
