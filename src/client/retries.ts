import { SeracError } from "../base/errors.js";
import { unlessAborted } from "./signals.js";
import type { Effect } from "./traits.js";

const FIRST_PAUSE_MS = 250;
const LONGEST_PAUSE_MS = 8000;
/** A server that asks for more patience than this is not waited for. */
const LONGEST_RETRY_AFTER_MS = 60_000;

/** A failure that another attempt may not meet. Its code tells whether this one may have been applied. */
export class Setback extends Error {
  constructor(
    readonly error: SeracError,
    readonly retryAfter?: string,
  ) {
    super(error.message);
  }
}

export interface Attempts {
  readonly effect: Effect;
  readonly retries: number;
  /** No pause runs past it, so that the caller hears of the last failure rather than of the time. */
  readonly timeoutMs?: number;
  /** Ends a pause, with its reason. */
  readonly signal: AbortSignal;
}

export async function withRetries<Reply>(
  { effect, retries, timeoutMs = Infinity, signal }: Attempts,
  attempt: () => Promise<Reply>,
): Promise<Reply> {
  const deadlineMs = Date.now() + timeoutMs;
  let doubt: SeracError | undefined;
  for (let failures = 0; ; failures++) {
    try {
      return await attempt();
    } catch (thrown) {
      const error = thrown instanceof Setback ? thrown.error : thrown;
      const isUnknown = error instanceof SeracError && error.code === "unknown_outcome";
      const mayRepeat = thrown instanceof Setback && failures < retries && !(isUnknown && effect === "once");
      const pauseMs = mayRepeat ? pauseAfter(failures, thrown.retryAfter) : undefined;
      if (pauseMs === undefined || Date.now() + pauseMs >= deadlineMs) throw verdictOf(error, effect, doubt);
      if (isUnknown) doubt = error;
      await pause(pauseMs, signal);
    }
  }
}

/** "unavailable" promises that nothing changed. That holds for every read, and for no write that was ever in doubt. */
export function verdictOf(last: unknown, effect: Effect, doubt?: SeracError): unknown {
  if (!(last instanceof SeracError)) return last;
  const { code, message, cause, httpStatus } = last;
  if (effect === "read") {
    return code === "unknown_outcome" ? new SeracError("unavailable", message, { cause, httpStatus }) : last;
  }
  // A fault in the request itself would have stopped the earlier attempt too. A token that has expired since would not.
  const isOfLastAttempt =
    code === "unavailable" || code === "forbidden" || (code === "invalid" && httpStatus !== 400 && httpStatus !== 413);
  if (!isOfLastAttempt || !doubt) return last;
  const both = `${message}; an earlier attempt may have been applied: ${doubt.message}`;
  return new SeracError("unknown_outcome", both, { cause, httpStatus });
}

/** Half of a pause is left to chance, so that clients that failed together do not return together. */
export function pauseAfter(failures: number, retryAfter = ""): number | undefined {
  const askedMs = /^\d+(\.\d+)?$/.test(retryAfter) ? Number(retryAfter) * 1000 : Date.parse(retryAfter) - Date.now();
  if (askedMs > LONGEST_RETRY_AFTER_MS) return undefined;
  const halfMs = Math.min(FIRST_PAUSE_MS * 2 ** failures, LONGEST_PAUSE_MS) / 2;
  return Math.max(halfMs, askedMs || 0) + Math.random() * halfMs;
}

function pause(ms: number, signal: AbortSignal): Promise<void> {
  let timer: ReturnType<typeof setTimeout> | undefined;
  const elapsed = (): Promise<void> => new Promise((resolve) => (timer = setTimeout(resolve, ms)));
  return unlessAborted(signal, elapsed).finally(() => clearTimeout(timer));
}
