// What one condition of the JSON filter means. It holds if it holds for the value or, where that is an array, for any
// element. It fails for a missing field and for a value of another type, so its negation holds there.
import { parseDecimal } from "../base/decimals.js";
import { quote, SeracError } from "../base/errors.js";
import { parseInstant } from "../base/instants.js";
import { toInteger } from "../base/integers.js";
import { codecOf, digitsOf, type ScalarType, scalarTypeOf, SPECIAL_DOUBLES } from "../vectors/fields/column-types.js";
import { KIND } from "../vectors/fields/field-kinds.js";
import type { Reading, Term } from "../vectors/fields/readings.js";
import type { FieldInfo } from "./field-resolver.js";
import { ANY_TERM, anyOf, type Condition, oneOf, type Predicate } from "./predicate.js";

export type Scalar = string | number | bigint | boolean;
export type Comparison = "<" | "<=" | ">" | ">=";

export type FieldTest = { readonly field: string } & (
  | { readonly kind: "exists" }
  | { readonly kind: "in"; readonly values: readonly Scalar[] }
  | { readonly kind: "compare"; readonly comparison: Comparison; readonly bound: number | bigint }
  | { readonly kind: "startsWith"; readonly prefix: string }
);

interface Operand {
  readonly reading: Reading;
  readonly term: Term;
  /** The operand lies a little above the term, between two values of a decimal column. */
  readonly isRounded?: boolean;
}

export function bindFieldTest(test: FieldTest, info: FieldInfo): Predicate {
  const { field } = test;
  // Two ends of a range can be looked up as one only if no row has several terms.
  const scope = mayHoldElements(info) ? "either" : "value";
  const where = (reading: Reading, condition: Condition): Predicate => {
    const { declared } = info;
    if (declared && reading !== "shape" && !fits(reading, condition, scalarTypeOf(declared))) {
      const wants = codecOf(scalarTypeOf(declared)).wants;
      throw new SeracError(
        "invalid",
        `Invalid filter: field ${quote(field)} is declared ${declared}, so compare it with ${wants}`,
      );
    }
    return { kind: "test", field, reading, scope, condition };
  };
  switch (test.kind) {
    case "exists":
      return info.presence ?? where("shape", ANY_TERM);
    case "startsWith":
      return where("string", { kind: "pattern", prefix: test.prefix });
    case "compare": {
      const { reading, term, isRounded } = operandOf(test.bound, info);
      const isLow = test.comparison.startsWith(">");
      const limit = { term, inclusive: isRounded ? !isLow : test.comparison.endsWith("=") };
      return where(reading, isLow ? { kind: "range", low: limit } : { kind: "range", high: limit });
    }
    case "in": {
      const operands = test.values.map((value) => operandOf(value, info)).filter(({ isRounded }) => !isRounded);
      const readings = [...new Set(operands.map(({ reading }) => reading))];
      const termsOf = (reading: Reading): Term[] =>
        operands.filter((each) => each.reading === reading).map(({ term }) => term);
      return anyOf(readings.map((reading) => where(reading, oneOf(termsOf(reading)))));
    }
  }
}

function mayHoldElements({ declared, kinds }: FieldInfo): boolean {
  return declared ? scalarTypeOf(declared) !== declared : !kinds || (kinds[0] & KIND.list) !== 0;
}

function fits(reading: Reading, condition: Condition, type: ScalarType): boolean {
  if (type === "date" || type === "timestamp") return reading === "instant" || condition.kind === "pattern";
  return reading === (type === "long" ? "number" : digitsOf(type) ? "decimal" : type);
}

/** A declared column respells its values, so an operand is read as the column would read it. */
function operandOf(value: Scalar, { declared }: FieldInfo): Operand {
  if (typeof value === "boolean") return { reading: "boolean", term: Number(value) };
  const type = declared && scalarTypeOf(declared);
  const digits = type && digitsOf(type);
  const scaled = digits && parseDecimal(String(value), digits.scale);
  if (scaled) return { reading: "decimal", term: toInteger(scaled.units), isRounded: !scaled.isExact };
  if (type === "double" && (typeof value !== "string" || SPECIAL_DOUBLES.includes(value)))
    return { reading: "double", term: Number(value) };
  if (typeof value !== "string") return { reading: "number", term: value };
  const instant = type === "date" || type === "timestamp" ? parseInstant(value) : undefined;
  return instant === undefined ? { reading: "string", term: value } : { reading: "instant", term: instant };
}
