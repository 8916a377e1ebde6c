// Decides, from what a field holds and what a constant is, through which reading the two are compared.
import { parseDecimal } from "../../base/decimals.js";
import { quote } from "../../base/errors.js";
import { parseInstant } from "../../base/instants.js";
import { toInteger } from "../../base/integers.js";
import { type ColumnType, digitsOf, isListType, scalarTypeOf } from "../../vectors/fields/column-types.js";
import { KIND } from "../../vectors/fields/field-kinds.js";
import type { Reading, Term } from "../../vectors/fields/readings.js";
import type { FieldInfo } from "../field-resolver.js";
import { ROW_KEY, type Test } from "../predicate.js";
import { describe, isDecimal, parseNotFinite } from "./constants.js";
import { refuse } from "./fault.js";
import type { Constant, Operand } from "./syntax.js";
import { parseTimestamp } from "./times.js";

/** What a check looks at: a value, or the elements of a list. */
export interface Target {
  readonly subject: Operand;
  readonly field: Test["field"];
  readonly info: FieldInfo;
  readonly scope: "value" | "element";
}

/** A constant among the terms of a reading. */
export interface Comparand {
  readonly reading: Reading;
  readonly term: Term;
  /** If not, no row equals the constant, and none lies between `term` and it. */
  readonly isExact: boolean;
  /** A string that is read as an instant. It also differs from every string that is no instant. */
  readonly isString?: boolean;
}

const LOOKS_LIKE_DATE = /^\d{4}-\d\d?-\d\d?(?:$|[Tt ]\d)/;
const PLAIN_INTEGER = /^(-?\d{1,40})(?:\.0*)?$/;
const KIND_NAMES = [
  [KIND.string, "strings"],
  [KIND.number, "numbers"],
  [KIND.boolean, "booleans"],
  [KIND.object, "objects"],
  [KIND.list, "lists"],
] as const;

const exactly = (reading: Reading, term: Term): Comparand => ({ reading, term, isExact: true });

/** `isOrdered` for <, > and their like. The constant is not NULL. `what` names it in a refusal, if it stands for more. */
export function comparandOf(
  target: Target,
  constant: Constant,
  isOrdered: boolean,
  nowMs: number,
  what?: string,
): Comparand {
  if (constant.kind === "array") refuse(constant.at, "an array cannot be compared; write IN, or @> or && for a list");
  if (constant.kind === "interval") refuse(constant.at, "an interval cannot be compared; write now() - interval '…'");
  const { declared } = target.info;
  const comparand = declared ? asDeclared(declared, constant, nowMs) : asUndeclared(constant, isOrdered, nowMs);
  if (comparand && canRead(target, comparand.isString && !isOrdered ? "string" : comparand.reading)) return comparand;
  return refuseMismatch(target, what ?? describe(constant), constant.at, comparand?.reading === "instant");
}

export function checkHoldsText(target: Target): void {
  const { declared } = target.info;
  if ((declared && declared !== "string") || !canRead(target, "string"))
    refuseMismatch(target, "a LIKE pattern", target.subject.at, false);
}

export function checkHoldsLists(target: Target): void {
  const { declared, kinds } = target.info;
  if (declared ? isListType(declared) : !kinds?.[0] || kinds[0] & KIND.list) return;
  refuse(target.subject.at, `${describeTarget(target, false)}, and containment needs a list; write = or IN`);
}

/** The number that a row would hold if this one were put: JSON keeps plain integers whole, and rounds the rest. */
export function storedNumber(text: string): number | bigint {
  const number = Number(text);
  if (Math.abs(number) <= Number.MAX_SAFE_INTEGER) return number;
  const digits = PLAIN_INTEGER.exec(text) ?? PLAIN_INTEGER.exec(String(number));
  return digits ? BigInt(digits[1]!) : number;
}

export function declaredReading(declared: ColumnType): Reading {
  const type = scalarTypeOf(declared);
  if (type === "string" || type === "boolean" || type === "double") return type;
  if (type === "date" || type === "timestamp") return "instant";
  return type === "long" ? "number" : "decimal";
}

function asDeclared(declared: ColumnType, constant: Constant, nowMs: number): Comparand | undefined {
  const reading = declaredReading(declared);
  const scale = reading === "decimal" ? digitsOf(scalarTypeOf(declared))!.scale : 0;
  switch (constant.kind) {
    case "boolean":
      return reading === "boolean" ? exactly(reading, Number(constant.value)) : undefined;
    case "date":
    case "timestamp":
      return reading === "instant" || reading === "string" ? exactly("instant", constant.micros(nowMs)) : undefined;
    case "number":
      if (reading === "double") return exactly(reading, Number(constant.text));
      return reading === "number" || reading === "decimal" ? scaled(reading, constant.text, scale) : undefined;
    case "string": {
      const { text, at } = constant;
      if (reading === "string") return exactly(reading, text);
      if (reading === "instant") return /^\d/.test(text) ? exactly(reading, parseTimestamp(text, at)) : undefined;
      // Rows give decimals, NaN and the infinities as strings, so those must work as parameters.
      if (reading === "decimal") return isDecimal(text) ? scaled(reading, text, scale) : undefined;
      const special = reading === "double" ? parseNotFinite(text) : undefined;
      return special === undefined ? undefined : exactly(reading, special);
    }
    default:
      return undefined;
  }
}

function asUndeclared(constant: Constant, isOrdered: boolean, nowMs: number): Comparand | undefined {
  switch (constant.kind) {
    case "boolean":
      return exactly("boolean", Number(constant.value));
    case "date":
    case "timestamp":
      return exactly("instant", constant.micros(nowMs));
    case "number": {
      const { text } = constant;
      return Number.isFinite(Number(text)) ? exactly("number", storedNumber(text)) : beyondAll("number", text);
    }
    case "string": {
      const { text, isText, at } = constant;
      const term = isText ? undefined : parseInstant(text);
      if (term !== undefined) return { reading: "instant", term, isExact: true, isString: true };
      if (isOrdered && !isText && LOOKS_LIKE_DATE.test(text))
        refuse(at, `${quote(text)} is no ISO date or time; correct it, or cast it to timestamptz or varchar`);
      return exactly("string", text);
    }
    default:
      return undefined;
  }
}

function scaled(reading: Reading, text: string, scale: number): Comparand {
  if (scale === 0 && /^-?\d{1,15}$/.test(text)) return exactly(reading, Number(text));
  const parsed = parseDecimal(text, scale);
  return parsed ? { reading, term: toInteger(parsed.units), isExact: parsed.isExact } : beyondAll(reading, text);
}

/** For NaN and the infinities, where no row can hold them. */
function beyondAll(reading: Reading, text: string): Comparand {
  return { reading, term: text.startsWith("-") ? -Infinity : Infinity, isExact: false };
}

function canRead({ field, info: { declared, kinds }, scope }: Target, reading: Reading): boolean {
  if (field === ROW_KEY) return reading === "string";
  if (declared) return isListType(declared) === (scope === "element");
  const held = kinds?.[scope === "value" ? 0 : 1];
  return !held || reading === "double" || reading === "decimal" || reading === "shape" || (held & KIND[reading]) !== 0;
}

function refuseMismatch(target: Target, constant: string, at: number, needsInstants: boolean): never {
  const { declared, kinds } = target.info;
  const isList = target.scope === "value" && (declared ? isListType(declared) : (kinds?.[0] ?? 0) & KIND.list);
  const instead = isList ? "; to look in a list, write 'a' = ANY(field) or field && ['a', 'b']" : "";
  return refuse(at, `${describeTarget(target, needsInstants)}, and cannot be compared with ${constant}${instead}`);
}

function describeTarget({ subject, field, info }: Target, needsInstants: boolean): string {
  const { declared, kinds, tableType } = info;
  if (subject.kind !== "field") return `one side is ${describe(subject)}`;
  if (field === ROW_KEY) return "the key is a string";
  if (tableType) return `column ${quote(field)} has the type ${tableType}`;
  if (declared) return `field ${quote(field)} is declared ${declared}`;
  const [values = 0, elements = 0] = kinds ?? [];
  const list = (bits: number, lists: string): string =>
    KIND_NAMES.filter(([bit]) => bits & bit)
      .map(([bit, name]) => {
        if (bit === KIND.list) return lists;
        return bit === KIND.string && needsInstants && !(bits & KIND.instant) ? "strings, none in ISO date form" : name;
      })
      .join(" and ");
  return `field ${quote(field)} holds ${list(values, elements ? `lists of ${list(elements, "lists")}` : "lists")}`;
}
