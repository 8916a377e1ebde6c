// Joins predicates so that a field is looked up once where that is possible.
import { compareTerms, type Term } from "../../vectors/fields/readings.js";
import { LIMITS } from "../../vectors/limits.js";
import { allOf, anyOf, type Limit, NEVER, oneOf, type Predicate, type Test } from "../predicate.js";

/** AND, with the ranges of one value made one: statistics can rule out a window that neither of its ends does. */
export function conjoin(given: readonly Predicate[]): Predicate {
  const isRange = (test: Test): boolean => test.scope === "value" && test.condition.kind === "range";
  return mergeAlike(allOf(given), "and", isRange, (tests) => {
    let low: Limit | undefined;
    let high: Limit | undefined;
    for (const { condition } of tests) {
      if (condition.kind === "range") [low, high] = [tighter(low, condition.low, 1), tighter(high, condition.high, -1)];
    }
    if (low && high && (compareTerms(low.term, high.term) || (low.inclusive && high.inclusive ? -1 : 1)) > 0)
      return NEVER;
    return { ...tests[0]!, condition: { kind: "range", ...(low && { low }), ...(high && { high }) } };
  });
}

/** OR, with the equalities of one field made one set. */
export function disjoin(given: readonly Predicate[]): Predicate {
  const termsOf = ({ condition }: Test): readonly Term[] => (condition.kind === "in" ? condition.terms : []);
  return mergeAlike(
    anyOf(given),
    "or",
    // Sorting the answers of subqueries together would cost more than it saves.
    ({ condition }) => condition.kind === "in" && condition.terms.length <= LIMITS.filterValues,
    (tests) => ({ ...tests[0]!, condition: oneOf(tests.flatMap(termsOf)) }),
  );
}

function tighter(a: Limit | undefined, b: Limit | undefined, inward: 1 | -1): Limit | undefined {
  if (!a || !b) return a ?? b;
  return (compareTerms(a.term, b.term) * inward || (a.inclusive ? -1 : 1)) > 0 ? a : b;
}

function mergeAlike(
  joined: Predicate,
  kind: "and" | "or",
  canMerge: (test: Test) => boolean,
  merge: (tests: readonly Test[]) => Predicate,
): Predicate {
  if (joined.kind !== kind) return joined;
  const groups: Test[][] = [];
  const others: Predicate[] = [];
  for (const operand of joined.operands) {
    if (operand.kind === "test" && canMerge(operand)) {
      const { field, reading, scope } = operand;
      const group = groups.find(
        ([test]) => test!.field === field && test!.reading === reading && test!.scope === scope,
      );
      if (group) group.push(operand);
      else groups.push([operand]);
    } else {
      others.push(operand);
    }
  }
  if (groups.length + others.length === joined.operands.length) return joined;
  const operands = [...groups.map((tests) => (tests.length > 1 ? merge(tests) : tests[0]!)), ...others];
  return kind === "and" ? allOf(operands) : anyOf(operands);
}
