import type { JsonObject } from "../../base/json.js";
import { LIMITS } from "../../vectors/limits.js";
import type { FieldScope } from "../field-resolver.js";
import type { Predicate } from "../predicate.js";
import { bindClause } from "./binder.js";
import { locatingFaults, refuse } from "./fault.js";
import { parseCondition } from "./parser.js";

/**
 * Parses an SQL condition, and finds the faults of its syntax and parameters. The function that it returns finds those
 * of types, and gives the predicate that passes the rows of which the condition is true. See docs/where.md.
 */
export function parseWhere(text: string, params: JsonObject): (fields: FieldScope, nowMs: number) => Predicate {
  const clause = locatingFaults(text, () => {
    if (text.length > LIMITS.whereLength)
      refuse(LIMITS.whereLength, `it has ${text.length} characters; the limit is ${LIMITS.whereLength}`);
    return parseCondition(text, params);
  });
  return (fields, nowMs) => locatingFaults(text, () => bindClause(clause, true, fields, nowMs));
}
