import { SeracError, messageOf } from "../../base/errors.js";
import { errnoOf } from "../system-error.js";

/** What a failed attempt says about the request, which decides whether it may be sent again. */
export type Verdict =
  /** Not applied, and the same request would fail again. */
  | "rejected"
  /** Not applied, and may succeed later. */
  | "deferred"
  /** May have been applied, or may yet be. */
  | "uncertain";

export interface Failure {
  readonly verdict: Verdict;
  readonly status?: number;
  /** S3's error code, when S3 answered. */
  readonly name: string;
  readonly cause: unknown;
}

/** The connection was never made, so no byte of the request left this machine. */
const NEVER_CONNECTED = new Set(["ECONNREFUSED", "ENOTFOUND", "EAI_AGAIN"]);
const BAD_CERTIFICATE = /CERT|^UNABLE_TO_VERIFY_LEAF_SIGNATURE$/;

/**
 * Answers with which S3 itself turns a request away for now. Any other 5xx is uncertain: a proxy also sends 503 when it
 * loses the reply, and MinIO's SlowDownWrite means that some of its drives took the write.
 */
const TURNED_AWAY = new Set(["SlowDown", "ConditionalRequestConflict", "OperationAborted", "RequestTimeout"]);

/** Proxies send these when they stop waiting for the server behind them. */
const GAVE_UP = new Set([408, 499]);

interface SdkError extends Error {
  readonly $metadata?: { readonly httpStatusCode?: number; readonly clockSkewCorrected?: boolean };
}

export function classify(cause: unknown): Failure {
  const error: SdkError = cause instanceof Error ? cause : new Error(String(cause));
  return { verdict: verdictOf(error), status: error.$metadata?.httpStatusCode, name: error.name, cause };
}

function verdictOf(error: SdkError): Verdict {
  const status = error.$metadata?.httpStatusCode;
  if (status === undefined) {
    const errno = errnoOf(error) ?? "";
    if (error.name === "CredentialsProviderError" || BAD_CERTIFICATE.test(errno)) return "rejected";
    return NEVER_CONNECTED.has(errno) ? "deferred" : "uncertain";
  }
  if (TURNED_AWAY.has(error.name) || status === 429 || error.$metadata?.clockSkewCorrected) return "deferred";
  if (status === 501 || (status >= 300 && status < 500 && !GAVE_UP.has(status))) return "rejected";
  return "uncertain";
}

/** `what` is such as `read s3://bucket/key`. A fault of the store is never "not_found": that would blame the request. */
export function explain(what: string, failure: Failure): SeracError {
  const { status, name, cause } = failure;
  const detail = [status, status === undefined ? errnoOf(cause) : name, messageOf(cause)].filter(Boolean).join(" ");
  const code = status === 501 ? "unsupported" : "unavailable";
  return new SeracError(code, `cannot ${what}: ${adviceFor(failure)} (${detail})`, { cause });
}

function adviceFor({ verdict, status, name }: Failure): string {
  if (name === "NoSuchBucket") return "the bucket does not exist; create it, or correct the store's location";
  if (name === "CredentialsProviderError") {
    return "no AWS credentials were found; set AWS_ACCESS_KEY_ID and AWS_SECRET_ACCESS_KEY, or AWS_PROFILE";
  }
  if (status === 301 || name === "AuthorizationHeaderMalformed") {
    return "the bucket is in another region; set AWS_REGION to that one";
  }
  if (status === 401 || status === 403) {
    return "access is denied; check the credentials, and that they may get, put, delete and list objects";
  }
  if (status === 501) return "the server lacks a feature that Serac needs; use one with conditional writes";
  if (verdict === "rejected") return "the request was rejected; check the endpoint and the bucket's settings";
  return status === undefined
    ? "the server did not answer; check the endpoint and the network"
    : "the server is busy or failing; try again later";
}
