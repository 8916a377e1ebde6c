// Builds clauses from their operands, so that each has a subject on one side and only constants on the other.
import { quote } from "../../base/errors.js";
import type { Allowance } from "./allowance.js";
import { describe } from "./constants.js";
import { refuse } from "./fault.js";
import { compileLike } from "./like.js";
import {
  type Clause,
  type Constant,
  type Expression,
  isClause,
  MIRRORED,
  NEGATED,
  type Operand,
  type Operator,
} from "./syntax.js";

export function toOperand(expression: Expression): Operand {
  if (!isClause(expression)) return expression;
  return refuse(expression.at, "a condition cannot be used as a value; test it with IS TRUE or IS FALSE");
}

export function toConstant(expression: Expression): Constant {
  const operand = toOperand(expression);
  if (operand.kind !== "field") return operand;
  const name = quote(operand.name);
  return refuse(
    operand.at,
    operand.isDoubleQuoted
      ? `${name} in double quotes names a field, and a value is needed here; strings take single quotes`
      : `comparing with another field (${name}) is not supported; write a constant, and a string in single quotes`,
  );
}

/** A field or a constant that stands alone is compared with TRUE. */
export function toClause(expression: Expression, allowance: Allowance): Clause {
  if (isClause(expression)) return expression;
  const { at, kind } = expression;
  if (kind !== "field" && kind !== "boolean" && kind !== "null")
    refuse(at, `expected a condition, such as year = 2024, not ${describe(expression)}`);
  allowance.spendConditions(1, at);
  return comparison(expression, "=", { kind: "boolean", at, value: true });
}

export function negatedIf(isNegated: boolean, clause: Clause): Clause {
  return isNegated ? { kind: "not", at: clause.at, clause } : clause;
}

export function comparison(left: Expression, operator: Operator, right: Expression): Clause {
  const { at } = left;
  if (right.kind === "field" && left.kind !== "field")
    return { kind: "compare", at, subject: right, operator: MIRRORED[operator], value: toConstant(left) };
  return { kind: "compare", at, subject: toOperand(left), operator, value: toConstant(right) };
}

/** IS NOT DISTINCT FROM. */
export function sameness(left: Expression, right: Expression): Clause {
  const { at } = left;
  if (left.kind === "null" || right.kind === "null")
    return { kind: "isNull", at, subject: toOperand(left.kind === "null" ? right : left) };
  return { kind: "is", at, clause: comparison(left, "=", right), truth: true };
}

/** An array among the items stands for its elements. */
export function membership(subject: Expression, items: readonly Expression[], allowance: Allowance): Clause {
  const values: Constant[] = [];
  for (const item of items) {
    const constant = toConstant(item);
    const elements = constant.kind === "array" ? constant.items : [constant];
    allowance.spendValues(elements.length, item.at);
    for (const element of elements) values.push(element);
  }
  return { kind: "in", at: subject.at, subject: toOperand(subject), values };
}

/** `left = ANY(list)` and its like. ALL is true where the opposite ANY is false. */
export function quantified(
  left: Expression,
  written: Operator,
  isAll: boolean,
  list: Expression,
  allowance: Allowance,
): Clause {
  const operator = isAll ? NEGATED[written] : written;
  if (left.kind !== "field" || list.kind === "field") {
    const [subject, value] = [toOperand(list), toConstant(left)];
    return negatedIf(isAll, { kind: "some", at: left.at, subject, operator: MIRRORED[operator], value });
  }
  if (operator !== "=") refuse(list.at, "an array of constants takes only = ANY and <> ALL; compare with one value");
  return negatedIf(isAll, membership(left, list.kind === "null" ? [] : [list], allowance));
}

/** NULLs among the wanted values are passed over, as in DuckDB. */
export function containment(
  kind: "hasAll" | "hasAny",
  list: Expression,
  wanted: Expression,
  allowance: Allowance,
): Clause {
  if (wanted.kind === "field" && list.kind !== "field") {
    if (kind === "hasAny") return containment(kind, wanted, list, allowance);
    refuse(wanted.at, "testing that a field lies within an array is not supported; write IN, or && for a list");
  }
  const array = toConstant(wanted);
  if (array.kind === "null") return comparison(list, "=", array);
  if (array.kind !== "array") refuse(array.at, `expected an array, such as ['a', 'b'], not ${describe(array)}`);
  const values = array.items.filter((item) => item.kind !== "null");
  allowance.spendValues(array.items.length, array.at);
  if (kind === "hasAll") allowance.spendConditions(Math.max(values.length - 1, 0), array.at);
  return { kind, at: list.at, subject: toOperand(list), values };
}

export function listContains(list: Expression, item: Expression, allowance: Allowance): Clause {
  if (item.kind === "field" && list.kind === "array")
    refuse(item.at, "looking for a field in an array of constants is written field IN (…)");
  const value = toConstant(item);
  const wanted: Constant = value.kind === "null" ? value : { kind: "array", at: value.at, items: [value] };
  return containment("hasAny", list, wanted, allowance);
}

export function likeness(
  left: Expression,
  right: Expression,
  escape: Expression | undefined,
  ignoresCase: boolean,
  allowance: Allowance,
): Clause {
  const pattern = toConstant(right);
  const mark = escape && toConstant(escape);
  if (pattern.kind === "null" || mark?.kind === "null") return comparison(left, "=", { kind: "null", at: pattern.at });
  if (pattern.kind !== "string") refuse(pattern.at, `a pattern must be a string, not ${describe(pattern)}`);
  if (mark && (mark.kind !== "string" || !/^.?$/su.test(mark.text)))
    refuse(mark.at, `ESCAPE needs one character, not ${describe(mark)}`);
  allowance.spendPattern(pattern.text.length, pattern.at);
  const condition = compileLike(pattern.text, mark?.text ?? "", ignoresCase, pattern.at);
  return { kind: "like", at: left.at, subject: toOperand(left), condition };
}
