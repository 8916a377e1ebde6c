// Translates a predicate into what a table's plan can prune by. Every row that passes the one meets the other.
import { floorDivide } from "../../base/integers.js";
import { decimalLimitOf, isDecimalType } from "../../tables/decimal.js";
import type { FlatField } from "../../tables/json/flat-fields.js";
import { primitiveCodecOf } from "../../tables/json/primitive-codecs.js";
import { ANY_FILE, type Bound, type FileFilter } from "../../tables/pinned-table.js";
import { type PrimitiveValue, valueTestOf } from "../../tables/primitive-value.js";
import type { PrimitiveType } from "../../tables/schema.js";
import { SHAPE, type Term } from "../../vectors/fields/readings.js";
import { termTestOf } from "../match-row.js";
import type { Condition, Limit, Predicate, Test } from "../predicate.js";
import { MICROS_PER_DAY, readingFor } from "./cell-terms.js";

interface Column {
  readonly fieldId: number;
  readonly type: PrimitiveType;
}

interface Range {
  readonly low?: Limit;
  readonly high?: Limit;
}

const NO_FILE: FileFilter = { kind: "or", operands: [] };
/** So many values fall into every bucket anyway. A larger set becomes a few ranges. */
const MAX_LISTED_VALUES = 10_000;
const MAX_RANGES = 64;

export function toFileFilter(predicate: Predicate, fieldOf: (test: Test) => FlatField, truth = true): FileFilter {
  if (predicate.kind === "not") return toFileFilter(predicate.operand, fieldOf, !truth);
  if (predicate.kind !== "test") {
    const operands = predicate.operands.map((operand) => toFileFilter(operand, fieldOf, truth));
    return join((predicate.kind === "and") === truth ? "and" : "or", operands);
  }
  const { id: fieldId, type } = fieldOf(predicate);
  const { reading, scope, condition } = predicate;
  if (typeof type !== "string" || scope === "element" || !readingFor(type)) return ANY_FILE;
  const [isNull, notNull] = [{ kind: "null", fieldId } as const, { kind: "notNull", fieldId } as const];
  if (reading === "shape" && termTestOf(condition)(SHAPE.scalar)) return truth ? notNull : isNull;
  if (reading !== readingFor(type)) return truth ? notNull : ANY_FILE;
  if (truth) return meeting({ fieldId, type }, condition);
  const gaps = gapsOf(condition)?.map((gap) => within({ fieldId, type }, gap));
  return gaps ? join("or", [isNull, ...gaps]) : ANY_FILE;
}

function join(kind: "and" | "or", given: readonly FileFilter[]): FileFilter {
  const [neutral, decisive] = kind === "and" ? [ANY_FILE, NO_FILE] : [NO_FILE, ANY_FILE];
  if (given.includes(decisive)) return decisive;
  const operands = given.filter((operand) => operand !== neutral);
  return operands.length > 1 ? { kind, operands } : (operands[0] ?? neutral);
}

/** The ranges of the terms that fail a condition. Undefined if they are many, or are no ranges. */
function gapsOf(condition: Condition): Range[] | undefined {
  if (condition.kind === "pattern") return undefined;
  if (condition.kind === "range") {
    const { low, high } = condition;
    const flip = ({ term, inclusive }: Limit): Limit => ({ term, inclusive: !inclusive });
    return [...(low ? [{ high: flip(low) }] : []), ...(high ? [{ low: flip(high) }] : [])];
  }
  if (condition.terms.length >= MAX_RANGES) return undefined;
  const limits = condition.terms.map((term) => ({ term, inclusive: false }));
  return [...limits, undefined].map((high, at) => ({ low: limits[at - 1], high }));
}

function meeting(column: Column, condition: Condition): FileFilter {
  const { fieldId, type } = column;
  if (condition.kind === "range") return within(column, condition);
  if (condition.kind === "pattern") {
    const { prefix } = condition;
    return type === "string" && prefix !== "" ? { kind: "prefix", fieldId, prefix } : { kind: "notNull", fieldId };
  }
  const { terms } = condition;
  // One term stands for a thousand values of nanoseconds.
  if (terms.length > MAX_LISTED_VALUES || type.endsWith("_ns")) {
    const step = Math.ceil(terms.length / MAX_RANGES);
    const limitAt = (at: number): Limit => ({ term: terms[Math.min(at, terms.length - 1)]!, inclusive: true });
    const ranges: FileFilter[] = [];
    for (let at = 0; at < terms.length; at += step)
      ranges.push(within(column, { low: limitAt(at), high: limitAt(at + step - 1) }));
    return join("or", ranges);
  }
  const values = terms.map(valueReaderOf(type)).filter((value) => value !== undefined);
  return join("or", [
    values.length > 0 ? { kind: "in", fieldId, values } : NO_FILE,
    Number.isNaN(terms.at(-1)) ? { kind: "nan", fieldId } : NO_FILE,
  ]);
}

/** Gives the only value that can have a term. Undefined if none can, and for NaN. */
function valueReaderOf(type: PrimitiveType): (term: Term) => PrimitiveValue | undefined {
  const reading = readingFor(type);
  if (reading === "string") return primitiveCodecOf(type).toValue;
  if (reading === "boolean") return Boolean;
  if (reading === "double") return (term) => (Number.isNaN(term) ? undefined : toFloating(type, term));
  const fits = valueTestOf(type);
  return (term) => {
    const whole = toWhole(term);
    const value = toCellValue(type, type === "date" ? whole / MICROS_PER_DAY : whole);
    return fits(value) ? value : undefined;
  };
}

function within(column: Column, range: Range): FileFilter {
  const { fieldId, type } = column;
  const reading = readingFor(type);
  if (reading === "double") return withinFloating(column, range);
  if (reading === "boolean") {
    const terms = [0, 1].filter(termTestOf({ kind: "range", ...range }));
    return meeting(column, { kind: "in", terms });
  }
  if (reading !== "string") return withinWhole(column, range);
  const { toValue, toJson } = primitiveCodecOf(type);
  // Only a text in the type's own spelling is known to lie among the texts as its value does among the values.
  const toBound = (limit: Limit | undefined): Bound | undefined => {
    const value = limit && toValue(limit.term);
    return limit && value !== undefined && toJson(value) === limit.term
      ? { value, inclusive: limit.inclusive }
      : undefined;
  };
  return rangeOf(fieldId, toBound(range.low), toBound(range.high));
}

function rangeOf(fieldId: number, low: Bound | undefined, high: Bound | undefined): FileFilter {
  return low || high
    ? { kind: "range", fieldId, ...(low && { low }), ...(high && { high }) }
    : { kind: "notNull", fieldId };
}

/** A condition puts NaN above every number, while a file's bounds leave it out. */
function withinFloating({ fieldId, type }: Column, range: Range): FileFilter {
  const nan: FileFilter = termTestOf({ kind: "range", ...range })(NaN) ? { kind: "nan", fieldId } : NO_FILE;
  if (Number.isNaN(range.low?.term)) return nan;
  const toBound = (limit: Limit | undefined): Bound | undefined =>
    limit && !Number.isNaN(limit.term)
      ? { value: toFloating(type, limit.term), inclusive: limit.inclusive || type === "float" }
      : undefined;
  return join("or", [rangeOf(fieldId, toBound(range.low), toBound(range.high)), nan]);
}

function withinWhole({ fieldId, type }: Column, { low, high }: Range): FileFilter {
  const limit = isDecimalType(type) ? decimalLimitOf(type) : 1n << (type === "int" || type === "date" ? 31n : 63n);
  const [min, max] = [isDecimalType(type) ? 1n - limit : -limit, limit - 1n];
  const firstValueFrom = (term: bigint): bigint => {
    if (type === "date") return -floorDivide(-term, MICROS_PER_DAY);
    return type.endsWith("_ns") ? term * 1000n : term;
  };
  const first = low ? firstValueFrom(toWhole(low.term) + (low.inclusive ? 0n : 1n)) : min;
  const last = high ? firstValueFrom(toWhole(high.term) + (high.inclusive ? 1n : 0n)) - 1n : max;
  if (first > last || first > max || last < min) return NO_FILE;
  const toBound = (value: bigint): Bound => ({ value: toCellValue(type, value), inclusive: true });
  return rangeOf(fieldId, first > min ? toBound(first) : undefined, last < max ? toBound(last) : undefined);
}

function toFloating(type: PrimitiveType, term: Term): number {
  return type === "float" ? Math.fround(Number(term)) : Number(term);
}

/** The terms of whole types are whole numbers, or an infinity that stands for "beyond them all". */
function toWhole(term: Term): bigint {
  return BigInt(term === Infinity || term === -Infinity ? Math.sign(term) * Number.MAX_VALUE : term);
}

function toCellValue(type: PrimitiveType, value: bigint): PrimitiveValue {
  return type === "int" || type === "date" ? Number(value) : value;
}
