// The error model of the REST spec. Clients choose their exception by the status, and some by the type.
import { type ErrorCode, SeracError } from "../../base/errors.js";
import { CatalogError, type CatalogProblem } from "../../tables/catalog/errors.js";
import { refusalStatusOf } from "../refusal.js";
import { errorReplyOf } from "../v1/errors.js";

type Kind = readonly [code: number, type: string];

export interface ErrorModel {
  readonly message: string;
  readonly type: string;
  readonly code: number;
}

/** One that only this protocol has. */
export class RestError extends Error {
  constructor(
    readonly code: number,
    readonly type: string,
    message: string,
  ) {
    super(message);
  }
}

const BY_PROBLEM: Readonly<Record<CatalogProblem, Kind>> = {
  // A warehouse without a table bucket is an empty one.
  no_bucket: [404, "NoSuchNamespaceException"],
  no_namespace: [404, "NoSuchNamespaceException"],
  no_table: [404, "NoSuchTableException"],
  exists: [409, "AlreadyExistsException"],
  not_empty: [409, "NamespaceNotEmptyException"],
};

const INTERNAL: Kind = [500, "InternalServerError"];

const BY_CODE: Readonly<Record<ErrorCode, Kind>> = {
  invalid: [400, "BadRequestException"],
  forbidden: [403, "ForbiddenException"],
  not_found: [404, "NoSuchTableException"],
  conflict: [409, "CommitFailedException"],
  unavailable: [503, "ServiceUnavailableException"],
  unknown_outcome: [500, "CommitStateUnknownException"],
  corrupt: INTERNAL,
  unsupported: [406, "UnsupportedOperationException"],
};

export function errorModelOf(error: unknown, requestId?: string): ErrorModel {
  if (error instanceof RestError) return { message: error.message, type: error.type, code: error.code };
  const [code, type] = kindOf(error);
  return { message: errorReplyOf(error, requestId).error.message, type, code };
}

function kindOf(error: unknown): Kind {
  if (error instanceof CatalogError) return BY_PROBLEM[error.problem];
  if (error instanceof SeracError) return BY_CODE[error.code];
  const status = refusalStatusOf(error);
  if (status === 401) return [status, "NotAuthorizedException"];
  if (status === 429) return [status, "TooManyRequestsException"];
  return status === undefined ? INTERNAL : [status, status === 403 ? "ForbiddenException" : "BadRequestException"];
}
