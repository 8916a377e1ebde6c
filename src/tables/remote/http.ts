// One request to another catalog, with a timeout, a bound on the reply, and retries.
import { SeracError } from "../../base/errors.js";
import { backOff, type Runtime } from "../../base/runtime.js";
import { systemCodeOf } from "../../base/system-code.js";

export interface HttpRequest {
  readonly url: string;
  readonly headers: Readonly<Record<string, string>>;
  /** Makes it a POST. */
  readonly body?: string;
  readonly maxBytes: number;
}

export interface HttpReply {
  readonly status: number;
  readonly headers: Headers;
  readonly text: string;
}

export interface Peer {
  /** The subject of a message, such as `catalog "glue"`. */
  readonly label: string;
  readonly timeoutMs: number;
  readonly runtime: Runtime;
  /** Ends every request when the node closes. */
  readonly signal: AbortSignal;
}

const MAX_TRIES = 5;
/** Each has already cost a whole timeout. */
const MAX_SILENCES = 2;
const MAX_RETRY_AFTER_MS = 5_000;
const PASSING = new Set([408, 429, 500, 502, 503, 504]);

class NoReply extends Error {
  constructor(
    message: string,
    readonly isSilence: boolean,
  ) {
    super(message);
  }
}

/** Gives the last reply, whatever its status. Only for requests that may be repeated. */
export async function send(peer: Peer, request: HttpRequest): Promise<HttpReply> {
  for (let tries = 1, silences = 0; ; tries++) {
    let waitMs = 0;
    try {
      const reply = await attempt(peer, request);
      waitMs = 1000 * Number(reply.headers.get("retry-after")) || 0;
      if (!PASSING.has(reply.status) || tries === MAX_TRIES || waitMs > MAX_RETRY_AFTER_MS) return reply;
    } catch (error) {
      if (!(error instanceof NoReply)) throw error;
      if (error.isSilence) silences++;
      if (tries === MAX_TRIES || silences === MAX_SILENCES || peer.signal.aborted) {
        throw new SeracError("unavailable", `${peer.label} at ${new URL(request.url).origin} ${error.message}`);
      }
    }
    await (waitMs > 0 ? peer.runtime.clock.sleep(waitMs) : backOff(peer.runtime, tries));
  }
}

async function attempt(peer: Peer, { url, headers, body, maxBytes }: HttpRequest): Promise<HttpReply> {
  const { label, timeoutMs, runtime, signal } = peer;
  const request = new AbortController();
  const abort = (): void => request.abort();
  const stopWatching = runtime.clock.schedule(timeoutMs, abort);
  signal.addEventListener("abort", abort);
  try {
    signal.throwIfAborted();
    const response = await fetch(url, {
      method: body === undefined ? "GET" : "POST",
      headers: { accept: "application/json", ...headers },
      body,
      // Following one would take the credentials to a place that the operator did not choose.
      redirect: "manual",
      signal: request.signal,
    });
    const chunks: Uint8Array[] = [];
    let bytes = 0;
    for await (const chunk of response.body ?? []) {
      bytes += chunk.length;
      if (bytes > maxBytes) throw new SeracError("unsupported", `${label} sent a reply of more than ${maxBytes} bytes`);
      chunks.push(chunk);
    }
    return { status: response.status, headers: response.headers, text: Buffer.concat(chunks).toString() };
  } catch (error) {
    if (error instanceof SeracError) throw error;
    if (signal.aborted) throw new NoReply("was not waited for, because this node is stopping", false);
    if (request.signal.aborted) throw new NoReply(`did not answer within ${timeoutMs / 1000} s`, true);
    throw new NoReply(`cannot be reached (${systemCodeOf(error)})`, false);
  } finally {
    stopWatching();
    signal.removeEventListener("abort", abort);
    abort();
  }
}
