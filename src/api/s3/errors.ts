import { type ErrorCode, messageOf, SeracError } from "../../base/errors.js";
import { ObjectError } from "../../objects/errors.js";
import { NULL_VERSION } from "../../objects/records.js";
import { Unproven } from "../auth/unproven.js";
import { RETRY_AFTER_SECONDS } from "../aws-errors.js";
import { refusalStatusOf } from "../refusal.js";
import { internalMessage } from "../request-id.js";
import { httpTime, validatorHeaders } from "./object-headers.js";
import type { Answer } from "./operation.js";
import { type ResponseHeaders, S3Error, type S3ErrorCode } from "./s3-error.js";
import { writeXml } from "./write-xml.js";

/** For the errors that have no S3 name of their own. */
const CODES: Readonly<Record<ErrorCode, S3ErrorCode>> = {
  invalid: "InvalidRequest",
  forbidden: "AccessDenied",
  not_found: "NoSuchKey",
  conflict: "OperationAborted",
  unavailable: "SlowDown",
  unknown_outcome: "InternalError",
  corrupt: "InternalError",
  unsupported: "InternalError",
};

export function errorAnswerOf(thrown: unknown, requestId: string): Answer & { status: number } {
  const { status, code, message, headers } = s3ErrorOf(thrown, requestId);
  return {
    status,
    headers: { ...headers, "retry-after": status === 503 ? RETRY_AFTER_SECONDS : undefined },
    xml: status === 304 ? undefined : writeXml("Error", { Code: code, Message: message, RequestId: requestId }),
  };
}

function s3ErrorOf(error: unknown, requestId: string): S3Error {
  const message = messageOf(error);
  if (error instanceof S3Error) return error;
  if (error instanceof Unproven) return new S3Error(error.s3Code, message);
  if (error instanceof ObjectError) return new S3Error(error.kind, message, headersOf(error));
  if (error instanceof SeracError) return new S3Error(CODES[error.code], message);
  switch (refusalStatusOf(error)) {
    case undefined:
      return new S3Error("InternalError", internalMessage(requestId));
    case 403:
      return new S3Error("AccessDenied", message);
    // Every path has a route, so it is the method that has none.
    case 404:
      return new S3Error("MethodNotAllowed", message);
    // S3 has no 429, and a client that gets one in answer to a HEAD, which has no body, may not try again.
    case 429:
      return new S3Error("SlowDown", message);
    default:
      return new S3Error("InvalidRequest", message);
  }
}

function headersOf({ kind, version }: ObjectError): ResponseHeaders {
  if (!version) return {};
  if (version.deleteMarker) {
    const marker = { "x-amz-delete-marker": "true", "x-amz-version-id": version.versionId };
    if (kind !== "MethodNotAllowed") return marker;
    return { ...marker, allow: "DELETE", "last-modified": httpTime(version.modifiedAtMs) };
  }
  if (kind === "InvalidRange") return { "content-range": `bytes */${version.size}` };
  if (kind !== "NotModified") return {};
  const { versionId } = version;
  return { ...validatorHeaders(version), "x-amz-version-id": versionId === NULL_VERSION ? undefined : versionId };
}
