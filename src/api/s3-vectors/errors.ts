import { type ErrorCode, messageOf, SeracError } from "../../base/errors.js";
import type { AwsError } from "../aws-errors.js";
import { InvalidFields } from "../aws-json/invalid-fields.js";
import { Unproven } from "../auth/unproven.js";
import { refusalStatusOf } from "../refusal.js";
import { internalMessage } from "../request-id.js";

const VALIDATION = { status: 400, name: "ValidationException" };
const INTERNAL = { status: 500, name: "InternalServerException" };
const UNAVAILABLE = { status: 503, name: "ServiceUnavailableException" };

const KINDS: Readonly<Record<ErrorCode, Pick<AwsError, "status" | "name">>> = {
  invalid: VALIDATION,
  forbidden: { status: 403, name: "AccessDeniedException" },
  not_found: { status: 404, name: "NotFoundException" },
  conflict: { status: 409, name: "ConflictException" },
  unavailable: UNAVAILABLE,
  unknown_outcome: UNAVAILABLE,
  corrupt: INTERNAL,
  // The engine says this of stored formats and of backends, which no change to the request can mend.
  unsupported: INTERNAL,
};

export function awsErrorOf(error: unknown, requestId?: string): AwsError {
  const message = messageOf(error);
  if (error instanceof InvalidFields) return { ...VALIDATION, message, fieldList: error.fieldList };
  if (error instanceof Unproven) return error.aws;
  if (error instanceof SeracError) return { ...KINDS[error.code], message };
  switch (refusalStatusOf(error)) {
    case undefined:
      return { ...INTERNAL, message: internalMessage(requestId) };
    case 403:
      return { status: 403, name: "AccessDeniedException", message };
    case 404:
      return { status: 404, name: "UnknownOperationException", message };
    case 408:
      return { status: 408, name: "RequestTimeoutException", message };
    case 429:
      return { status: 429, name: "TooManyRequestsException", message };
    default:
      return { ...VALIDATION, message };
  }
}
