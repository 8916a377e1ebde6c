/** What went wrong, sorted by what the caller should do. Each protocol maps these to its own names at the edge. */
export type ErrorCode =
  /** The request is wrong. Nothing changed; fix it. */
  | "invalid"
  /** The caller is unknown, or its key does not allow this. Nothing changed. */
  | "forbidden"
  /** The bucket, index or other thing that the request names does not exist. */
  | "not_found"
  /** The request contradicts the present state: the name is taken, the bucket is not empty. */
  | "conflict"
  /** Try again later. Nothing changed. */
  | "unavailable"
  /** A write may or may not have been applied. Repeat it if it is idempotent, or read to find out. */
  | "unknown_outcome"
  /** A stored object is damaged or missing. The message names it. */
  | "corrupt"
  /** A format, feature or backend that this release cannot use. */
  | "unsupported";

export class SeracError extends Error {
  override readonly name = "SeracError";
  readonly code: ErrorCode;
  /** The stored object that is damaged, missing or of an unknown format. */
  readonly objectKey: string | undefined;
  /** Of the reply that a client got, if it got one. */
  declare readonly httpStatus?: number;

  constructor(
    code: ErrorCode,
    message: string,
    options?: { cause?: unknown; objectKey?: string; httpStatus?: number },
  ) {
    super(message, options);
    this.code = code;
    this.objectKey = options?.objectKey;
    if (options?.httpStatus !== undefined) this.httpStatus = options.httpStatus;
  }
}

export function hasCode(error: unknown, code: ErrorCode): error is SeracError {
  return error instanceof SeracError && error.code === code;
}

/** For `catch`: turns one kind of error into undefined. */
export function unless(code: ErrorCode): (error: unknown) => undefined {
  return (error) => {
    if (!hasCode(error, code)) throw error;
  };
}

export function messageOf(error: unknown): string {
  return error instanceof Error ? error.message : String(error);
}

/** Turns down a wrong request. */
export function refuse(message: string): never {
  throw new SeracError("invalid", message);
}

export function corrupt(objectKey: string, problem: string, cause?: unknown): SeracError {
  return new SeracError("corrupt", `stored object "${objectKey}" ${problem}`, { cause, objectKey });
}

/** Refuses a stored object whose format this release does not know. */
export function checkFormatVersion(objectKey: string, found: unknown, supported: number): void {
  if (found === supported) return;
  throw new SeracError(
    "unsupported",
    `stored object "${objectKey}" has format version ${String(found)}; this release reads version ${supported}`,
    { objectKey },
  );
}

const QUOTED_LENGTH = 120;

/** A user's text as it appears in a message: quoted, escaped, and cut short. */
export function quote(text: string): string {
  return JSON.stringify(text.length > QUOTED_LENGTH ? `${text.slice(0, QUOTED_LENGTH)}…` : text);
}

/** States an invariant. A failure is a bug in Serac, never a user's mistake. */
export function invariant(holds: unknown, what: string): asserts holds {
  if (!holds) throw new Error(`invariant broken: ${what}`);
}
