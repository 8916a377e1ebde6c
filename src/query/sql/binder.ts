// Compiles SQL's three truth values into the two of a predicate, by asking of each clause either where it is true or
// where it is false. NOT only swaps the question, so the tree has the size of the text.
import { invariant } from "../../base/errors.js";
import { formatInstant } from "../../base/instants.js";
import type { Json } from "../../base/json.js";
import { FieldTally } from "../../vectors/fields/field-kinds.js";
import type { FieldInfo, FieldScope } from "../field-resolver.js";
import { matchesRow } from "../match-row.js";
import { ALWAYS, anyOf, NEVER, not, type Predicate, ROW_KEY } from "../predicate.js";
import { bindCheck, bindMembership, scopeOf } from "./checks.js";
import { locate, refuse } from "./fault.js";
import { conjoin, disjoin } from "./merge.js";
import type { Check, Clause, Constant, Field, Subquery } from "./syntax.js";
import { storedNumber, type Target } from "./typing.js";
import type { ValueSet } from "./value-set.js";

export type Answers = ReadonlyMap<Subquery, ValueSet>;

interface Setting {
  readonly fields: FieldScope;
  readonly nowMs: number;
  readonly answers: Answers;
}

const KEY_INFO: FieldInfo = { declared: "string" };

/** The rows of which the clause has the given truth. */
export function bindClause(clause: Clause, truth: boolean, setting: Setting): Predicate {
  switch (clause.kind) {
    case "and":
    case "or": {
      const operands = clause.clauses.map((inner) => bindClause(inner, truth, setting));
      return (clause.kind === "and") === truth ? conjoin(operands) : disjoin(operands);
    }
    case "not":
      return bindClause(clause.clause, !truth, setting);
    case "is": {
      const where = (inner: boolean): Predicate => bindClause(clause.clause, inner, setting);
      const holds = clause.truth === null ? not(anyOf([where(true), where(false)])) : where(clause.truth);
      return truth ? holds : not(holds);
    }
    default: {
      const { subject } = clause;
      if (subject.kind !== "field") return decide(clause, subject, truth, setting) ? ALWAYS : NEVER;
      const field = setting.fields.fieldNamed(subject.name);
      const info = field === ROW_KEY ? KEY_INFO : resolve(subject, setting.fields);
      return bindTo({ subject, field, info, scope: scopeOf(clause) }, clause, truth, setting);
    }
  }
}

function bindTo(target: Target, check: Check, truth: boolean, { nowMs, answers }: Setting): Predicate {
  if (check.kind !== "inTable") return bindCheck(check, target, truth, nowMs);
  const set = answers.get(check.subquery);
  invariant(set, "a subquery is answered before its condition is bound");
  return bindMembership(check.subquery, set, target, truth);
}

function resolve({ name, at }: Field, fields: FieldScope): FieldInfo {
  try {
    return fields.resolveFilterable(name);
  } catch (error) {
    throw locate(at, error);
  }
}

/** A check of a constant is one of a row that holds the constant, so both follow the same rules. */
function decide(check: Check, subject: Constant, truth: boolean, setting: Setting): boolean {
  if (check.kind === "isNull") return (subject.kind === "null") === truth;
  const metadata = { value: toJson(subject, setting.nowMs) };
  const tally = new FieldTally();
  tally.add(metadata);
  let info: FieldInfo = { kinds: tally.kinds.get("value")! };
  if (subject.kind === "date" || subject.kind === "timestamp") info = { declared: "timestamp" };
  else if (subject.kind === "number" && !Number.isFinite(Number(subject.text))) info = { declared: "double" };
  const predicate = bindTo({ subject, field: "value", info, scope: scopeOf(check) }, check, truth, setting);
  return matchesRow(predicate, { key: "", metadata });
}

function toJson(constant: Constant, nowMs: number): Json {
  switch (constant.kind) {
    case "null":
      return null;
    case "boolean":
      return constant.value;
    case "number":
      return storedNumber(constant.text);
    case "string":
      return constant.text;
    case "date":
    case "timestamp":
      return formatInstant(constant.micros(nowMs));
    case "array":
      return constant.items.map((item) => toJson(item, nowMs));
    case "interval":
      return refuse(constant.at, "an interval cannot be compared; add it to a time");
  }
}
