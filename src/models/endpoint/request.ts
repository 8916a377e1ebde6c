import { MIB } from "../../base/bytes.js";
import type { Clock } from "../../base/clock.js";
import type { Runtime } from "../../base/runtime.js";
import { systemCodeOf } from "../../base/system-code.js";
import { type Answer, failureIn, malformed, vectorsIn } from "./answer.js";
import { EndpointFailure } from "./failure.js";

export interface Endpoint {
  readonly url: URL;
  /** They hold the key. */
  readonly headers: Readonly<Record<string, string>>;
  /** What a request's body holds besides the texts. */
  readonly fields: object;
  readonly dimension: number;
  readonly timeoutMs: number;
}

export interface RequestOptions {
  readonly runtime: Runtime;
  readonly signal: AbortSignal;
  /** No try starts later than this after the first. */
  readonly patienceMs: number;
}

const MAX_TRIES = 6;
const FIRST_BACKOFF_MS = 500;
/** The longest that a wait outlasts its call. */
const NAP_MS = 250;
/** Room for indented JSON, and for enough dimensions that a wrong number of them can be reported as such. */
const MAX_BYTES_PER_VALUE = 48;
const ROOMY_DIMENSION = 4_096;

/** Fails with an `EndpointFailure`, or with the signal's reason. */
export async function requestVectors(
  endpoint: Endpoint,
  input: readonly string[],
  options: RequestOptions,
): Promise<Float32Array[]> {
  const {
    runtime: { clock, random },
    signal,
    patienceMs,
  } = options;
  const deadline = clock.now() + patienceMs;
  for (let tries = 1; ; tries++) {
    try {
      const answer = await post(endpoint, input, clock, signal);
      if (answer.status >= 300) throw failureIn(answer, clock.now());
      return vectorsIn(answer, input.length, endpoint.dimension);
    } catch (failure) {
      signal.throwIfAborted();
      if (!(failure instanceof EndpointFailure) || failure.kind !== "transient") throw failure;
      const { message, retryAfterMs } = failure;
      const waitMs = Math.max(retryAfterMs, (FIRST_BACKOFF_MS * 2 ** (tries - 1) * (1 + random())) / 2);
      if (tries === MAX_TRIES || clock.now() + waitMs > deadline) {
        const when = retryAfterMs > 0 ? `in ${Math.ceil(retryAfterMs / 1000)} s` : "later";
        throw new EndpointFailure("transient", `${message}${tries > 1 ? ` (${tries} tries)` : ""}; try again ${when}`);
      }
      for (let leftMs = waitMs; leftMs > 0 && !signal.aborted; leftMs -= NAP_MS)
        await clock.sleep(Math.min(leftMs, NAP_MS));
    }
  }
}

async function post(endpoint: Endpoint, input: readonly string[], clock: Clock, signal: AbortSignal): Promise<Answer> {
  signal.throwIfAborted();
  const { fields, dimension, timeoutMs } = endpoint;
  const request = new AbortController();
  const abort = (): void => request.abort();
  const stopWatching = clock.schedule(timeoutMs, abort);
  signal.addEventListener("abort", abort);
  try {
    const response = await postJson(endpoint, { ...fields, input }, { signal: request.signal });
    const maxBytes = MIB + input.length * Math.max(dimension, ROOMY_DIMENSION) * MAX_BYTES_PER_VALUE;
    return { status: response.status, headers: response.headers, body: await bodyOf(response, maxBytes, malformed) };
  } catch (error) {
    if (error instanceof EndpointFailure) throw error;
    const problem = request.signal.aborted
      ? `did not answer within ${timeoutMs / 1000} s`
      : `cannot be reached (${systemCodeOf(error)})`;
    throw new EndpointFailure("transient", problem);
  } finally {
    stopWatching();
    signal.removeEventListener("abort", abort);
    abort();
  }
}

export function postJson(
  { url, headers }: Pick<Endpoint, "url" | "headers">,
  body: object,
  { accept = "application/json", signal }: { accept?: string; signal: AbortSignal },
): Promise<Response> {
  return fetch(url, {
    method: "POST",
    headers: { ...headers, "content-type": "application/json", accept },
    body: JSON.stringify(body),
    // Following one would send the texts, and perhaps the key, to a place that the operator did not choose.
    redirect: "manual",
    signal,
  });
}

export async function bodyOf(response: Response, maxBytes: number, failure: (what: string) => Error): Promise<string> {
  const reader = response.body?.getReader();
  const chunks: Uint8Array[] = [];
  let bytes = 0;
  for (let next; reader && !(next = await reader.read()).done;) {
    bytes += next.value.length;
    if (bytes > maxBytes) throw failure(`more than ${maxBytes} bytes`);
    chunks.push(next.value);
  }
  return Buffer.concat(chunks).toString();
}
