// What the parser makes of a condition. Constants are already computed, as far as that needs no clock.
import type { Integer } from "../../base/integers.js";
import type { Condition } from "../predicate.js";
import type { TableReference } from "./table-reference.js";

export interface Field {
  readonly kind: "field";
  readonly at: number;
  readonly name: string;
  readonly isDoubleQuoted: boolean;
}

export interface Interval {
  readonly months: number;
  readonly micros: bigint;
}

export type Constant = { readonly at: number } & (
  | { readonly kind: "null" }
  | { readonly kind: "boolean"; readonly value: boolean }
  /** Decimal text, so that no digit is lost before the field's type is known; or NaN, Infinity or -Infinity. */
  | { readonly kind: "number"; readonly text: string }
  /** `isText` if it was cast to a string type, which stops it from being read as an instant. */
  | { readonly kind: "string"; readonly text: string; readonly isText?: boolean }
  | { readonly kind: "date" | "timestamp"; readonly micros: (nowMs: number) => Integer }
  | ({ readonly kind: "interval" } & Interval)
  | { readonly kind: "array"; readonly items: readonly Constant[] }
);

export type Operand = Field | Constant;
export type Operator = "=" | "<>" | "<" | "<=" | ">" | ">=";

/** Something that is true, false or unknown of a row. */
export type Clause = { readonly at: number } & (
  | { readonly kind: "and" | "or"; readonly clauses: readonly Clause[] }
  | { readonly kind: "not"; readonly clause: Clause }
  /** IS TRUE, IS FALSE or IS UNKNOWN. */
  | { readonly kind: "is"; readonly clause: Clause; readonly truth: boolean | null }
  | Check
);

export type Check = { readonly at: number; readonly subject: Operand } & (
  | { readonly kind: "isNull" }
  /** "some" compares the elements of a list. */
  | { readonly kind: "compare" | "some"; readonly operator: Operator; readonly value: Constant }
  | { readonly kind: "in"; readonly values: readonly Constant[] }
  | { readonly kind: "inTable"; readonly subquery: Subquery }
  | { readonly kind: "like"; readonly condition: Condition }
  /** The values hold no NULL. */
  | { readonly kind: "hasAll" | "hasAny"; readonly values: readonly Constant[] }
);

export interface Subquery {
  readonly at: number;
  readonly column: Field;
  /** Whether the column is cast to a string. */
  readonly asText: boolean;
  readonly table: TableReference;
  /** What may stand before the names of its columns, with a dot. */
  readonly alias: string;
  readonly where?: Clause;
  /** The outermost subqueries of `where`. */
  readonly inner: readonly Subquery[];
}

export type Expression = Operand | Clause;

export const NEGATED = { "=": "<>", "<>": "=", "<": ">=", "<=": ">", ">": "<=", ">=": "<" } as const;
export const MIRRORED = { "=": "=", "<>": "<>", "<": ">", "<=": ">=", ">": "<", ">=": "<=" } as const;

export function isClause(expression: Expression): expression is Clause {
  return "subject" in expression || "clause" in expression || "clauses" in expression;
}
