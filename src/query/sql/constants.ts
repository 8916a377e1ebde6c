// Making constants from literals and parameters, and computing with them.
import { formatDecimal, parseDecimal } from "../../base/decimals.js";
import { quote } from "../../base/errors.js";
import type { Json } from "../../base/json.js";
import { refuse } from "./fault.js";
import type { Constant } from "./syntax.js";
import { addInterval, MICROS_PER_DAY, parseInterval, parseTimestamp, startOfDay } from "./times.js";

export type CastType =
  | { readonly kind: "string" | "boolean" | "double" | "float" | "date" | "timestamp" | "interval" }
  /** Integers are decimals with no scale. The units lie in [-limit, limit). */
  | { readonly kind: "exact"; readonly scale: number; readonly limit: bigint };

const integerOf = (bits: number): CastType => ({ kind: "exact", scale: 0, limit: 1n << BigInt(bits - 1) });

export function decimalOf(precision: number, scale: number): CastType {
  return { kind: "exact", scale, limit: 10n ** BigInt(precision) };
}

export const CAST_TYPES = new Map<string, CastType>(
  (
    [
      ["varchar text string", { kind: "string" }],
      ["boolean bool", { kind: "boolean" }],
      ["tinyint", integerOf(8)],
      ["smallint int2", integerOf(16)],
      ["integer int int4", integerOf(32)],
      ["bigint long int8", integerOf(64)],
      ["hugeint", integerOf(128)],
      ["decimal numeric", decimalOf(18, 3)],
      ["double float8", { kind: "double" }],
      ["float real float4", { kind: "float" }],
      ["date", { kind: "date" }],
      ["timestamp timestamptz datetime", { kind: "timestamp" }],
      ["interval", { kind: "interval" }],
    ] as const
  ).flatMap(([names, type]) => names.split(" ").map((name) => [name, type] as const)),
);

const SHORT_NUMBER = /^-?\d{1,20}(?:\.\d{1,20})?$/;
const NOT_FINITE = /^([+-]?)(?:(nan)|inf|infinity)$/i;
const BOOLEANS = new Map(["false", "true", "f", "t", "no", "yes", "0", "1"].map((text, i) => [text, i % 2 === 1]));
const SHOWN_DIGITS = 40;

export function describe(constant: Constant): string {
  switch (constant.kind) {
    case "null":
      return "NULL";
    case "boolean":
      return `the boolean ${constant.value}`;
    case "number":
      return `the number ${constant.text.slice(0, SHOWN_DIGITS)}${constant.text.length > SHOWN_DIGITS ? "…" : ""}`;
    case "string":
      return `the string ${quote(constant.text)}`;
    case "date":
    case "timestamp":
      return `a ${constant.kind}`;
    default:
      return `an ${constant.kind}`;
  }
}

/** NaN or an infinity, in any of SQL's spellings. */
export function parseNotFinite(text: string): number | undefined {
  const [found, sign, nan] = NOT_FINITE.exec(text) ?? [];
  return found === undefined ? undefined : nan ? NaN : Number(`${sign}Infinity`);
}

export function isDecimal(text: string): boolean {
  return SHORT_NUMBER.test(text) || (Number.isFinite(Number(text)) && parseDecimal(text, 0) !== undefined);
}

export function numberOf(text: string, at: number): Constant {
  return isDecimal(text) ? { kind: "number", at, text } : refuse(at, "this number is too large, too small or too long");
}

export function fromParameter(name: string, value: Json, at: number, isElement = false): Constant {
  if (value === null) return { kind: "null", at };
  if (typeof value === "string") return { kind: "string", at, text: value };
  if (typeof value === "boolean") return { kind: "boolean", at, value };
  if (typeof value === "number") return { kind: "number", at, text: String(value) };
  if (typeof value === "bigint") return numberOf(String(value), at);
  if (Array.isArray(value) && !isElement)
    return { kind: "array", at, items: Array.from(value, (item) => fromParameter(name, item, at, true)) };
  return refuse(at, `parameter ${quote(name)} must be a string, number, boolean or null, or an array of those`);
}

export function cast(constant: Constant, type: CastType, typeName: string): Constant {
  if (constant.kind === "null") return constant;
  return convert(constant, type) ?? refuse(constant.at, `cannot cast ${describe(constant)} to ${typeName}`);
}

function convert(constant: Constant, type: CastType): Constant | undefined {
  const { at } = constant;
  if (type.kind === "date" || type.kind === "timestamp") return toInstant(constant, type.kind);
  if (type.kind === "interval") {
    if (constant.kind === "string") return { kind: "interval", at, ...parseInterval(constant.text, at) };
    return constant.kind === "interval" ? constant : undefined;
  }
  const given = constant.kind === "boolean" ? String(constant.value) : "text" in constant ? constant.text : undefined;
  if (given === undefined) return undefined;
  if (type.kind === "string") return { kind: "string", at, text: given, isText: true };
  const text = given.trim();
  if (type.kind === "boolean") {
    const value = constant.kind === "number" ? Number(text) !== 0 : BOOLEANS.get(text.toLowerCase());
    return value === undefined ? undefined : { kind: "boolean", at, value };
  }
  if (type.kind === "exact") {
    // Halves round away from zero.
    const tenths = parseDecimal(text.replace(/^-(?=[\d.])/, ""), type.scale + 1)?.units;
    if (tenths === undefined) return undefined;
    const units = ((tenths + 5n) / 10n) * (text.startsWith("-") ? -1n : 1n);
    const fits = units >= -type.limit && units < type.limit;
    return fits ? { kind: "number", at, text: formatDecimal(units, type.scale) } : undefined;
  }
  const number = isDecimal(text) ? Number(text) : parseNotFinite(text);
  if (number === undefined) return undefined;
  return { kind: "number", at, text: String(type.kind === "float" ? Math.fround(number) : number) };
}

function toInstant(constant: Constant, kind: "date" | "timestamp"): Constant | undefined {
  const { at } = constant;
  if (constant.kind === "string") {
    const instant = parseTimestamp(constant.text, at);
    // The date of a string is the one written in it, whatever its zone.
    const micros = kind === "date" ? parseTimestamp(constant.text.slice(0, "YYYY-MM-DD".length), at) : instant;
    return { kind, at, micros: () => micros };
  }
  if (!("micros" in constant) || constant.kind === "interval") return undefined;
  const { micros } = constant;
  return { kind, at, micros: kind === "date" ? (nowMs) => startOfDay(micros(nowMs)) : micros };
}

export function negate(constant: Constant, at: number): Constant {
  if (constant.kind === "null") return constant;
  if (constant.kind === "interval") return { kind: "interval", at, months: -constant.months, micros: -constant.micros };
  if (constant.kind !== "number") return refuse(at, `cannot negate ${describe(constant)}`);
  const { text } = constant;
  return { kind: "number", at, text: text === "NaN" ? text : text.startsWith("-") ? text.slice(1) : `-${text}` };
}

/** `at` is the offset of the operator. */
export function add(left: Constant, operator: "+" | "-", right: Constant, at: number): Constant {
  if (left.kind === "null" || right.kind === "null") return { kind: "null", at: left.at };
  const signed = (step: Constant): Constant => (operator === "-" ? negate(step, at) : step);
  if (left.kind === "date" && right.kind === "number" && /^-?\d+$/.test(right.text)) {
    const days: Constant = { kind: "interval", at, months: 0, micros: BigInt(right.text) * MICROS_PER_DAY };
    return cast(add(left, operator, days, at), { kind: "date" }, "date");
  }
  if (left.kind === "interval" && right.kind !== "interval" && operator === "+") return add(right, operator, left, at);
  const step = right.kind === "interval" ? signed(right) : right;
  if (step.kind === "interval") {
    if (left.kind === "interval")
      return { ...left, months: left.months + step.months, micros: left.micros + step.micros };
    const start = toInstant(left, "timestamp");
    if (start?.kind === "timestamp") return { ...start, micros: (nowMs) => addInterval(start.micros(nowMs), step, at) };
  }
  return refuse(
    at,
    left.kind === "number" && right.kind === "number"
      ? "arithmetic on numbers is not supported; write the result, and put a date in quotes, as in '2024-03-01'"
      : `cannot compute ${describe(left)} ${operator} ${describe(right)}; write a time ${operator} interval '90 days'`,
  );
}
