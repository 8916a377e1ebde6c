import { SeracError } from "../../base/errors.js";
import type { FieldProblem } from "../aws-errors.js";

/** A refusal that can point at the members of the request that caused it. */
export class InvalidFields extends SeracError {
  readonly fieldList: readonly FieldProblem[];

  constructor(fieldList: readonly FieldProblem[]) {
    super("invalid", fieldList.map(({ path, message }) => `${path || "the request body"} ${message}`).join("; "));
    this.fieldList = fieldList;
  }
}

/** `path` is a JSON pointer, as AWS writes it, and `message` continues the sentence that it begins. */
export function refuseField(path: string, message: string): never {
  throw new InvalidFields([{ path, message }]);
}
