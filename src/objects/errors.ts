import { type ErrorCode, SeracError } from "../base/errors.js";
import type { Version } from "./records.js";

const CODES = {
  AccessDenied: "conflict",
  BucketAlreadyOwnedByYou: "conflict",
  BucketNotEmpty: "conflict",
  EntityTooLarge: "invalid",
  EntityTooSmall: "invalid",
  InvalidArgument: "invalid",
  InvalidBucketName: "invalid",
  InvalidBucketState: "conflict",
  InvalidPart: "invalid",
  InvalidPartNumber: "invalid",
  InvalidPartOrder: "invalid",
  InvalidRange: "invalid",
  InvalidRequest: "invalid",
  InvalidTag: "invalid",
  KeyTooLongError: "invalid",
  MetadataTooLarge: "invalid",
  MethodNotAllowed: "invalid",
  NoSuchBucket: "not_found",
  NoSuchKey: "not_found",
  NoSuchUpload: "not_found",
  NoSuchVersion: "not_found",
  NotModified: "conflict",
  PreconditionFailed: "conflict",
  RequestTimeout: "unavailable",
} as const satisfies Record<string, ErrorCode>;

/** S3's name for the error. */
export type ObjectErrorKind = keyof typeof CODES;

/** A refusal: nothing has changed. */
export class ObjectError extends SeracError {
  readonly kind: ObjectErrorKind;
  /** The delete marker behind NoSuchKey or MethodNotAllowed, or the object behind NotModified or InvalidRange. */
  readonly version: Version | undefined;

  constructor(kind: ObjectErrorKind, message: string, version?: Version) {
    super(CODES[kind], message);
    this.kind = kind;
    this.version = version;
  }
}

export function hasKind(error: unknown, kind: ObjectErrorKind): error is ObjectError {
  return error instanceof ObjectError && error.kind === kind;
}
