import { SeracError } from "../base/errors.js";
import { ENDPOINTS } from "../contract/endpoints.js";
import type { Backend, Call } from "./backend.js";
import { withNarrowing } from "./end-user.js";
import { isStream, streamOf, valueOf } from "./replies.js";
import { Setback, verdictOf, withRetries } from "./retries.js";
import { abortWith, unlessAborted } from "./signals.js";
import { effectOf } from "./traits.js";
import { ConnectionFailure, type Transport } from "./transport.js";
import { encodeRequest } from "./url-parts.js";

export interface HttpSettings {
  readonly url: URL;
  readonly transport: Transport;
  /** Called for each attempt. The names are in lower case. */
  readonly headers?: () => Promise<Record<string, string>>;
  readonly retries: number;
  readonly timeoutMs?: number;
  /** How messages end: a program and a command name their server in different ways. */
  readonly advice: { readonly unreachable: string; readonly notSerac: string };
}

/** Serac's own API on a server. */
export class HttpBackend implements Backend {
  private readonly base: string;

  constructor(private readonly settings: HttpSettings) {
    const { origin, pathname } = settings.url;
    this.base = `${origin}${pathname.replace(/\/+$/, "")}/v1`;
  }

  async perform(call: Call): Promise<unknown> {
    const { retries, timeoutMs, url } = this.settings;
    const effect = effectOf(call.name, call.request);
    const run = (signal: AbortSignal): Promise<unknown> =>
      unlessAborted(signal, () => withRetries({ effect, retries, timeoutMs, signal }, this.attemptOf(call, signal)));
    if (timeoutMs === undefined) return run(call.signal);

    const deadline = new AbortController();
    // It stays tied, for a body that is read later.
    abortWith(call.signal, deadline);
    const message = `${url.origin} gave no answer to ${call.name} within ${timeoutMs} ms`;
    const timer = setTimeout(
      () => deadline.abort(verdictOf(new SeracError("unknown_outcome", message), effect)),
      timeoutMs,
    );
    return run(deadline.signal).finally(() => clearTimeout(timer));
  }

  private attemptOf({ name, request, upload, narrowing }: Call, signal: AbortSignal): () => Promise<unknown> {
    const { transport, headers: headersOf, advice } = this.settings;
    const { path, json } = encodeRequest(name, request);
    const url = this.base + path;
    const asked = { name, route: url.replace(/\?.*/, ""), advice: advice.notSerac };
    return async () => {
      const given = { ...(await headersOf?.()), ...(json && { "content-type": "application/json" }) };
      const headers = narrowing ? withNarrowing(given, narrowing) : given;
      try {
        const reply = await transport({ method: ENDPOINTS[name].method, url, headers, body: json ?? upload, signal });
        if (!isStream(name, reply)) return await valueOf(asked, reply);
        return streamOf(asked, { ...reply, body: this.explaining(reply.body) });
      } catch (error) {
        throw error instanceof ConnectionFailure ? new Setback(this.errorOf(error)) : error;
      }
    };
  }

  private errorOf({ message: reason, mayHaveArrived, cause }: ConnectionFailure): SeracError {
    const { url, advice } = this.settings;
    return mayHaveArrived
      ? new SeracError("unknown_outcome", `the connection to ${url.origin} ended before its answer (${reason})`, {
          cause,
        })
      : new SeracError("unavailable", `cannot reach ${url.origin} (${reason}); ${advice.unreachable}`, { cause });
  }

  /** The caller has had part of the reply, so there is no second attempt. */
  private async *explaining(body: AsyncIterable<Uint8Array>): AsyncGenerator<Uint8Array> {
    try {
      yield* body;
    } catch (error) {
      if (!(error instanceof ConnectionFailure)) throw error;
      const message = `the connection to ${this.settings.url.origin} ended within its answer (${error.message})`;
      throw new SeracError("unavailable", message, { cause: error.cause });
    }
  }
}
