import { z } from "zod";
import { quote, SeracError } from "../../base/errors.js";
import { longShape } from "../metadata-shapes.js";
import type { TableMetadata } from "../table-metadata.js";

export const requirementShape = z.discriminatedUnion("type", [
  z.object({ type: z.literal("assert-create") }),
  z.object({ type: z.literal("assert-table-uuid"), uuid: z.string() }),
  // Without a snapshot, the ref must not exist.
  z.object({ type: z.literal("assert-ref-snapshot-id"), ref: z.string(), "snapshot-id": longShape.nullish() }),
  z.object({ type: z.literal("assert-last-assigned-field-id"), "last-assigned-field-id": z.int() }),
  z.object({ type: z.literal("assert-current-schema-id"), "current-schema-id": z.int() }),
  z.object({ type: z.literal("assert-last-assigned-partition-id"), "last-assigned-partition-id": z.int() }),
  z.object({ type: z.literal("assert-default-spec-id"), "default-spec-id": z.int() }),
  z.object({ type: z.literal("assert-default-sort-order-id"), "default-sort-order-id": z.int() }),
]);

/** As in the REST spec. */
export type TableRequirement = z.output<typeof requirementShape>;

/** A commit that was worked out on an earlier state of its table. */
export function stale(problem: string): SeracError {
  return new SeracError(
    "conflict",
    `the commit is stale and was not applied: ${problem}; load the table and try again`,
  );
}

export function checkRequirements(metadata: TableMetadata, requirements: readonly TableRequirement[]): void {
  for (const requirement of requirements) {
    const problem = problemWith(metadata, requirement);
    if (problem) throw stale(problem);
  }
}

function problemWith(metadata: TableMetadata, required: TableRequirement): string | undefined {
  switch (required.type) {
    case "assert-create":
      return "the table already exists";
    case "assert-table-uuid":
      return mismatch("UUID", metadata["table-uuid"].toLowerCase(), required.uuid.toLowerCase());
    case "assert-ref-snapshot-id":
      return refProblem(metadata, required.ref, required["snapshot-id"] ?? undefined);
    case "assert-last-assigned-field-id":
      return mismatch("last assigned field id", metadata["last-column-id"], required["last-assigned-field-id"]);
    case "assert-current-schema-id":
      return mismatch("current schema", metadata["current-schema-id"], required["current-schema-id"]);
    case "assert-last-assigned-partition-id":
      return mismatch("last partition id", metadata["last-partition-id"], required["last-assigned-partition-id"]);
    case "assert-default-spec-id":
      return mismatch("default partition spec", metadata["default-spec-id"], required["default-spec-id"]);
    case "assert-default-sort-order-id":
      return mismatch("default sort order", metadata["default-sort-order-id"], required["default-sort-order-id"]);
  }
}

function mismatch<T extends string | number>(what: string, found: T, expected: T): string | undefined {
  return found === expected ? undefined : `the table's ${what} is ${found}, not ${String(expected).slice(0, 80)}`;
}

function refProblem({ refs }: TableMetadata, name: string, expected: bigint | undefined): string | undefined {
  const ref = refs[name];
  if (ref?.["snapshot-id"] === expected) return undefined;
  if (!ref) return `there is no branch or tag ${quote(name)}, which it expects at snapshot ${expected}`;
  const found = `${ref.type} ${quote(name)} is at snapshot ${ref["snapshot-id"]}`;
  return expected === undefined ? `${found}, and it expects none` : `${found}, not ${expected}`;
}
