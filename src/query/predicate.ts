// The tree into which both SQL and the JSON filter are parsed. It has two values: a row passes or it does not. Each
// language spells out its own rules for NULL, missing fields and arrays when it builds the tree.
import { compareTerms, type Reading, type Term } from "../vectors/fields/readings.js";

export type Predicate =
  | { readonly kind: "and" | "or"; readonly operands: readonly Predicate[] }
  | { readonly kind: "not"; readonly operand: Predicate }
  | Test;

/** Stands for the row's key in place of a field's name. It has the reading "string" alone, and the scope "value". */
export const ROW_KEY = null;

/** Passes a row that has a term which meets the condition. So a row with no term fails, and passes the negation. */
export interface Test {
  readonly kind: "test";
  readonly field: string | typeof ROW_KEY;
  readonly reading: Reading;
  /** Whether the term must be that of a value which is no list, of an element of a list, or may be either. */
  readonly scope: "value" | "element" | "either";
  readonly condition: Condition;
}

export interface Limit {
  readonly term: Term;
  readonly inclusive: boolean;
}

export type Condition =
  /** Made by `oneOf`. */
  | { readonly kind: "in"; readonly terms: readonly Term[] }
  | { readonly kind: "range"; readonly low?: Limit; readonly high?: Limit }
  /** A string that begins with `prefix` and, if there is a `matches`, passes it in time linear in its length. */
  | {
      readonly kind: "pattern";
      readonly prefix: string;
      readonly matches?: (text: string) => boolean;
      /** What `matches` was made from: the same source, the same test. */
      readonly source?: string;
    };

export const ALWAYS: Predicate = { kind: "and", operands: [] };
export const NEVER: Predicate = { kind: "or", operands: [] };
export const ANY_TERM: Condition = { kind: "range" };

export function oneOf(terms: readonly Term[]): Condition & { readonly kind: "in" } {
  const sorted = terms.toSorted(compareTerms);
  return { kind: "in", terms: sorted.filter((term, i) => i === 0 || compareTerms(sorted[i - 1]!, term) !== 0) };
}

export function allOf(operands: readonly Predicate[]): Predicate {
  return join("and", operands, NEVER);
}

export function anyOf(operands: readonly Predicate[]): Predicate {
  return join("or", operands, ALWAYS);
}

export function not(operand: Predicate): Predicate {
  if (operand === ALWAYS || operand === NEVER) return operand === ALWAYS ? NEVER : ALWAYS;
  return operand.kind === "not" ? operand.operand : { kind: "not", operand };
}

function join(kind: "and" | "or", given: readonly Predicate[], decisive: Predicate): Predicate {
  if (given.length === 1) return given[0]!;
  if (given.includes(decisive)) return decisive;
  const operands = given.flatMap((operand) => (operand.kind === kind ? operand.operands : operand));
  if (operands.length === 0) return not(decisive);
  return operands.length === 1 ? operands[0]! : { kind, operands };
}

export function testsOf(predicate: Predicate): Test[] {
  if (predicate.kind === "test") return [predicate];
  return predicate.kind === "not" ? testsOf(predicate.operand) : predicate.operands.flatMap(testsOf);
}

export function hasNegation(predicate: Predicate): boolean {
  return predicate.kind === "not" || (predicate.kind !== "test" && predicate.operands.some(hasNegation));
}

/** Whether a term lies before every term that can meet the condition. */
export function isBelow(term: Term, condition: Condition): boolean {
  if (condition.kind === "pattern") return compareTerms(term, condition.prefix) < 0;
  if (condition.kind === "in") return condition.terms.length === 0 || compareTerms(term, condition.terms[0]!) < 0;
  const { low } = condition;
  return low !== undefined && (compareTerms(term, low.term) || (low.inclusive ? 1 : -1)) < 0;
}

/** Whether a term lies after every term that can meet the condition. */
export function isAbove(term: Term, condition: Condition): boolean {
  if (condition.kind === "pattern") return !isBelow(term, condition) && !String(term).startsWith(condition.prefix);
  if (condition.kind === "in") return condition.terms.length === 0 || compareTerms(term, condition.terms.at(-1)!) > 0;
  const { high } = condition;
  return high !== undefined && (compareTerms(term, high.term) || (high.inclusive ? -1 : 1)) > 0;
}

export function withKeys(keys: readonly string[]): Predicate {
  return { kind: "test", field: ROW_KEY, reading: "string", scope: "value", condition: oneOf(keys) };
}
