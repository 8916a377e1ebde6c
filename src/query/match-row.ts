import { bisect } from "../base/bisect.js";
import type { Json } from "../base/json.js";
import { valueOf } from "../vectors/columns.js";
import { compareTerms, hasElements, readTerm, type Term } from "../vectors/fields/readings.js";
import type { Metadata } from "../vectors/row.js";
import { type Condition, isAbove, isBelow, type Predicate, ROW_KEY, type Test } from "./predicate.js";

/** Evaluates a predicate on one row. */
export function matchesRow(predicate: Predicate, row: { key: string; metadata?: Metadata }): boolean {
  switch (predicate.kind) {
    case "and":
      return predicate.operands.every((operand) => matchesRow(operand, row));
    case "or":
      return predicate.operands.some((operand) => matchesRow(operand, row));
    case "not":
      return !matchesRow(predicate.operand, row);
    case "test": {
      const { field, reading, scope } = predicate;
      const value = field === ROW_KEY ? row.key : valueOf(row.metadata, field);
      if (value === undefined) return false;
      if (hasElements(reading, value)) return scope !== "value" && value.some((item) => passes(predicate, item));
      return scope !== "element" && passes(predicate, value);
    }
  }
}

function passes({ reading, condition }: Test, value: Json): boolean {
  const term = readTerm(reading, value);
  return term !== undefined && meets(term, condition);
}

export function termTestOf(condition: Condition): (term: Term) => boolean {
  return (term) => meets(term, condition);
}

function meets(term: Term, condition: Condition): boolean {
  if (condition.kind === "in") {
    const { terms } = condition;
    const next = terms[bisect(terms.length, (i) => compareTerms(terms[i]!, term) < 0)];
    return next !== undefined && compareTerms(next, term) === 0;
  }
  if (isBelow(term, condition) || isAbove(term, condition)) return false;
  return condition.kind === "range" || (condition.matches?.(String(term)) ?? true);
}
