import { type ErrorCode, SeracError } from "../../base/errors.js";
import { internalMessage } from "../request-id.js";

export interface ErrorReply {
  readonly status: number;
  readonly error: { readonly code: ErrorCode | "internal"; readonly message: string };
}

const STATUSES: Readonly<Record<ErrorCode, number>> = {
  invalid: 400,
  forbidden: 403,
  not_found: 404,
  conflict: 409,
  unavailable: 503,
  unknown_outcome: 500,
  corrupt: 500,
  unsupported: 501,
};

// The table has these keys and no others.
export const ERROR_CODES = Object.keys(STATUSES) as ErrorCode[];

export function errorReplyOf(error: unknown, requestId?: string): ErrorReply {
  // The HTTP layer marks its own refusals, such as an oversized body, with a status.
  const status = error instanceof Error && "statusCode" in error ? Number(error.statusCode) : NaN;
  if (error instanceof Error && status >= 400 && status < 500) {
    if (status === 429) return { status, error: { code: "unavailable", message: error.message } };
    return {
      status,
      error: { code: status === 401 || status === 403 ? "forbidden" : "invalid", message: error.message },
    };
  }
  if (error instanceof SeracError) {
    return { status: STATUSES[error.code], error: { code: error.code, message: error.message } };
  }
  return { status: 500, error: { code: "internal", message: internalMessage(requestId) } };
}
