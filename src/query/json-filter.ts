// S3 Vectors' filter language, with MongoDB's rules where AWS documents none.
import { quote, SeracError } from "../base/errors.js";
import { isJsonObject, type Json, parseJson, stringifyJson } from "../base/json.js";
import { LIMITS } from "../vectors/limits.js";
import { bindFieldTest, type Comparison, type FieldTest, type Scalar } from "./json-conditions.js";
import type { FieldResolver } from "./field-resolver.js";
import { anyOf, not, type Predicate } from "./predicate.js";
import { conjoin } from "./sql/merge.js";

/** A filter that is well formed, before the index's fields are known. */
export type Filter =
  | { readonly kind: "and" | "or"; readonly operands: readonly Filter[] }
  | { readonly kind: "not"; readonly operand: Filter }
  | FieldTest;

const COMPARISONS = new Map<string, Comparison>([
  ["$lt", "<"],
  ["$lte", "<="],
  ["$gt", ">"],
  ["$gte", ">="],
]);
const OPERATORS = "$eq, $ne, $gt, $gte, $lt, $lte, $in, $nin, $exists and $startsWith";

/** What is left of a filter's limits. */
interface Allowance {
  values: number;
  conditions: number;
}

export function parseJsonFilter(filter: Json): Filter {
  return parseObject(filter, 1, { values: LIMITS.filterValues, conditions: LIMITS.filterConditions });
}

/** Rows that are written later may hold kinds of values that `fields` has not seen. */
export function bindJsonFilter(filter: Filter, fields: FieldResolver, judgesLaterRows = false): Predicate {
  if ("field" in filter) {
    const info = fields.resolveFilterable(filter.field);
    return bindFieldTest(filter, judgesLaterRows ? { ...info, kinds: undefined } : info);
  }
  const bind = (operand: Filter): Predicate => bindJsonFilter(operand, fields, judgesLaterRows);
  if (filter.kind === "not") return not(bind(filter.operand));
  return (filter.kind === "and" ? conjoin : anyOf)(filter.operands.map(bind));
}

function refuse(problem: string): never {
  throw new SeracError("invalid", `Invalid filter: ${problem}`);
}

function describe(value: Json | undefined): string {
  if (Array.isArray(value)) return value.length === 0 ? "an empty array" : "an array";
  if (typeof value === "string") return quote(value);
  if (isJsonObject(value)) return Object.keys(value).length === 0 ? "an empty object" : "an object";
  return String(value);
}

function every(operands: Filter[]): Filter {
  return operands.length === 1 ? operands[0]! : { kind: "and", operands };
}

function parseObject(filter: Json, depth: number, left: Allowance): Filter {
  if (depth > LIMITS.filterDepth) refuse(`it is nested more than ${LIMITS.filterDepth} levels deep`);
  if (!isJsonObject(filter) || Object.keys(filter).length === 0) {
    refuse(`expected an object with a condition, such as {"genre": "drama"}, not ${describe(filter)}`);
  }
  return every(
    Object.entries(filter).map(([name, value]): Filter => {
      if (name === "$and" || name === "$or") {
        if (!Array.isArray(value) || value.length === 0)
          refuse(`${name} needs an array of one or more filters, not ${describe(value)}`);
        return {
          kind: name === "$and" ? "and" : "or",
          operands: value.map((item) => parseObject(item, depth + 1, left)),
        };
      }
      if (name.startsWith("$")) refuse(`${quote(name)} stands where a field, $and or $or is expected`);
      const tests = isJsonObject(value) ? Object.entries(value) : [["$eq", value] as const];
      if (tests.length === 0) refuse(`field ${quote(name)} has no operator; the operators are ${OPERATORS}`);
      return every(tests.map(([operator, operand]) => parseTest(name, operator, operand, left)));
    }),
  );
}

function parseTest(field: string, operator: string, operand: Json, left: Allowance): Filter {
  if (--left.conditions < 0) refuse(`it has more than ${LIMITS.filterConditions} conditions`);
  const needs = (what: string, found = operand): never =>
    refuse(`${operator} on field ${quote(field)} needs ${what}, not ${describe(found)}`);
  const scalar = (value: Json): Scalar => toScalar(value) ?? needs("a string, number or boolean", value);
  const comparison = COMPARISONS.get(operator);
  if (comparison) {
    const bound = toScalar(operand);
    return typeof bound === "number" || typeof bound === "bigint"
      ? { kind: "compare", field, comparison, bound }
      : needs("a number");
  }
  const negatedIf = (negated: boolean, test: Filter): Filter => (negated ? { kind: "not", operand: test } : test);
  switch (operator) {
    case "$eq":
    case "$ne":
      return negatedIf(operator === "$ne", { kind: "in", field, values: [scalar(operand)] });
    case "$in":
    case "$nin":
      if (!Array.isArray(operand) || operand.length === 0) return needs("an array of one or more values");
      if ((left.values -= operand.length) < 0)
        refuse(`its $in and $nin lists hold more than ${LIMITS.filterValues} values`);
      return negatedIf(operator === "$nin", { kind: "in", field, values: operand.map(scalar) });
    case "$exists":
      return typeof operand === "boolean" ? negatedIf(!operand, { kind: "exists", field }) : needs("true or false");
    case "$startsWith":
      return typeof operand === "string" ? { kind: "startsWith", field, prefix: operand } : needs("a string");
    default:
      return refuse(`unknown operator ${quote(operator)} on field ${quote(field)}; the operators are ${OPERATORS}`);
  }
}

function toScalar(value: Json | undefined): Scalar | undefined {
  if (typeof value === "string" || typeof value === "boolean") return value;
  if (typeof value === "number" && Math.abs(value) <= Number.MAX_SAFE_INTEGER) return value;
  if (typeof value !== "number" && typeof value !== "bigint") return undefined;
  // Stored numbers have been through JSON text, which decides whether a large one is a number or a bigint.
  const stored = parseJson(stringifyJson(value));
  return typeof stored === "number" || typeof stored === "bigint" ? stored : undefined;
}
