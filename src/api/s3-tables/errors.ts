import { type ErrorCode, messageOf, SeracError } from "../../base/errors.js";
import type { AwsError } from "../aws-errors.js";
import { Unproven } from "../auth/unproven.js";
import { refusalStatusOf } from "../refusal.js";
import { internalMessage } from "../request-id.js";

const BAD_REQUEST = { status: 400, name: "BadRequestException" };
const INTERNAL = { status: 500, name: "InternalServerErrorException" };

const KINDS: Readonly<Record<ErrorCode, Pick<AwsError, "status" | "name">>> = {
  invalid: BAD_REQUEST,
  forbidden: { status: 403, name: "AccessDeniedException" },
  not_found: { status: 404, name: "NotFoundException" },
  conflict: { status: 409, name: "ConflictException" },
  unavailable: { status: 503, name: "ServiceUnavailableException" },
  unknown_outcome: INTERNAL,
  corrupt: INTERNAL,
  // Here it is said of a table that the client defined or wrote.
  unsupported: BAD_REQUEST,
};

export function tablesErrorOf(error: unknown, requestId?: string): AwsError {
  const message = messageOf(error);
  if (error instanceof Unproven) return error.aws;
  if (error instanceof SeracError) return { ...KINDS[error.code], message };
  switch (refusalStatusOf(error)) {
    case undefined:
      return { ...INTERNAL, message: internalMessage(requestId) };
    case 403:
      return { status: 403, name: "ForbiddenException", message };
    case 404:
      return { status: 404, name: "UnknownOperationException", message };
    case 429:
      return { status: 429, name: "TooManyRequestsException", message };
    default:
      return { ...BAD_REQUEST, message };
  }
}
