import type { Scalar } from "../vectors/segment/postings.js";

export type Comparison = "<" | "<=" | ">" | ">=";

/**
 * A condition on a row's metadata. A test of a field holds if it holds for the value or, where that is an array, for any
 * element. It fails for a missing field and for a value of another type, so its negation holds there.
 */
export type Predicate =
  | { readonly kind: "and" | "or"; readonly operands: readonly Predicate[] }
  | { readonly kind: "not"; readonly operand: Predicate }
  | FieldTest;

export type FieldTest =
  | { readonly kind: "exists"; readonly field: string }
  | { readonly kind: "in"; readonly field: string; readonly values: ReadonlySet<Scalar> }
  | {
      readonly kind: "compare";
      readonly field: string;
      readonly comparison: Comparison;
      readonly bound: number | bigint;
    }
  | { readonly kind: "startsWith"; readonly field: string; readonly prefix: string };

export function fieldsOf(predicate: Predicate): string[] {
  if ("field" in predicate) return [predicate.field];
  return predicate.kind === "not" ? fieldsOf(predicate.operand) : [...new Set(predicate.operands.flatMap(fieldsOf))];
}

export function compares(value: number | bigint, comparison: Comparison, bound: number | bigint): boolean {
  switch (comparison) {
    case "<":
      return value < bound;
    case "<=":
      return value <= bound;
    case ">":
      return value > bound;
    case ">=":
      return value >= bound;
  }
}
