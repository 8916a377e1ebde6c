export type FailureKind =
  /** The same request may succeed soon. */
  | "transient"
  /** The endpoint may have turned down these texts, or so many of them at once. */
  | "refused"
  /** Nothing will succeed until the operator acts. */
  | "lasting";

/**
 * Why a request failed, as the end of a sentence about the endpoint. Servers echo keys and texts, so no word of an
 * answer gets in here, and there is no `cause`.
 */
export class EndpointFailure extends Error {
  constructor(
    readonly kind: FailureKind,
    message: string,
    readonly retryAfterMs = 0,
  ) {
    super(message);
  }
}
