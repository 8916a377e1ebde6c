import { valueOf } from "../vectors/columns.js";
import type { Metadata } from "../vectors/row.js";
import { type Scalar, scalarsOf } from "../vectors/segment/postings.js";
import { compares, type FieldTest, type Predicate } from "./predicate.js";

/** Evaluates a predicate on one row. */
export function matchesRow(predicate: Predicate, metadata: Metadata | undefined): boolean {
  switch (predicate.kind) {
    case "and":
      return predicate.operands.every((operand) => matchesRow(operand, metadata));
    case "or":
      return predicate.operands.some((operand) => matchesRow(operand, metadata));
    case "not":
      return !matchesRow(predicate.operand, metadata);
    default: {
      const value = valueOf(metadata, predicate.field);
      if (value === undefined || predicate.kind === "exists") return value !== undefined;
      return typeof value === "object"
        ? scalarsOf(value).some((item) => passes(predicate, item))
        : passes(predicate, value);
    }
  }
}

function passes(test: Exclude<FieldTest, { kind: "exists" }>, value: Scalar): boolean {
  switch (test.kind) {
    case "in":
      return test.values.has(value);
    case "compare":
      return (typeof value === "number" || typeof value === "bigint") && compares(value, test.comparison, test.bound);
    case "startsWith":
      return typeof value === "string" && value.startsWith(test.prefix);
  }
}
