import { hasCode, quote, SeracError } from "../../base/errors.js";
import { formatTableName, joinDotted, type NamespaceName } from "./names.js";
import type { TableRef } from "./requests.js";

export type CatalogProblem = "no_bucket" | "no_namespace" | "no_table" | "exists" | "not_empty";

/** It says more than its code, for protocols that do. Any other "conflict" of the catalog is a stale commit or token. */
export class CatalogError extends SeracError {
  constructor(
    readonly problem: CatalogProblem,
    message: string,
  ) {
    super(problem === "exists" || problem === "not_empty" ? "conflict" : "not_found", message);
  }
}

export function describeNamespace({ bucket, namespace }: NamespaceName): string {
  return `namespace ${quote(`${bucket}/${joinDotted(namespace)}`)}`;
}

export function describeTable(table: TableRef): string {
  return "id" in table ? `the table with id ${quote(table.id)}` : `table ${quote(formatTableName(table))}`;
}

export function noSuchTable(table: TableRef, advice = ""): CatalogError {
  return new CatalogError("no_table", `${describeTable(table)} does not exist${advice}`);
}

/** For `catch`: a bad file that a request brings is the request's fault, and no damage to the store. */
export function blameRequest(error: unknown): never {
  if (!hasCode(error, "corrupt") && !hasCode(error, "unsupported")) throw error;
  throw new SeracError("invalid", `${error.message}; nothing was changed`, {
    cause: error,
    objectKey: error.objectKey,
  });
}
