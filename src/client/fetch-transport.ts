import { messageOf } from "../base/errors.js";
import { bytesOf, chunksOf } from "./byte-streams.js";
import { ConnectionFailure, type Transport } from "./transport.js";

export type Fetch = (url: string, init: RequestInit) => Promise<Response>;

interface Dispatcher {
  dispatch(options: object, handler: object): boolean;
}

/** Node's names for the failures that come before a byte of the request is sent. A browser names none. */
const NOT_CONNECTED =
  /^(ECONNREFUSED|ENOTFOUND|EAI_AGAIN|UND_ERR_CONNECT_TIMEOUT|ERR_SSL_WRONG_VERSION_NUMBER|bad port)$|CERT|^UNABLE_TO_/;

/**
 * Node's fetch gives up on a server that is silent for five minutes, and `optimize` may be. This hands each request to
 * the process's own dispatcher, proxy and all, without that limit. Other runtimes ignore it.
 */
const PATIENT: Dispatcher = {
  dispatch(options, handler) {
    // There is a dispatcher for each generation of handlers.
    const generations = "onRequestStart" in handler ? [2, 1] : [1];
    const dispatchers = generations.map((n) => Reflect.get(globalThis, Symbol.for(`undici.globalDispatcher.${n}`)));
    const dispatcher: Dispatcher = dispatchers.find(Boolean);
    return dispatcher.dispatch({ ...options, headersTimeout: 0, bodyTimeout: 0 }, handler);
  },
};

/** A redirect would turn a POST into a GET, which on some routes is another operation. */
const NO_REDIRECT: RequestInit = { redirect: "manual" };
/** With any other settings, Node keeps all of a body in memory. With these, a redirect looks like a lost connection. */
const NO_COPY: RequestInit = { redirect: "error", window: null };
const LARGE_BYTES = 16 * 1024 * 1024;

const patientFetch: Fetch = (url, init) => fetch(url, Object.assign(init, { dispatcher: PATIENT }));

export function fetchTransport(send: Fetch = patientFetch): Transport {
  return async ({ url, method, headers, body: payload, signal }) => {
    const body = typeof payload === "object" ? (payload.blob ?? (await bytesOf(payload.read()))) : payload;
    const isLarge = typeof payload === "object" && payload.size > LARGE_BYTES;
    const response = await send(url, { method, headers, body, signal, ...(isLarge ? NO_COPY : NO_REDIRECT) }).catch(
      fail,
    );
    return {
      status: response.status,
      header: (name) => response.headers.get(name) ?? undefined,
      body: bodyOf(response),
    };
  };
}

async function* bodyOf({ body }: Response): AsyncGenerator<Uint8Array> {
  try {
    yield* chunksOf(body);
  } catch (error) {
    fail(error);
  }
}

function fail(error: unknown): never {
  const cause = error instanceof Error && error.cause !== undefined ? error.cause : error;
  const { code, syscall, errors }: Record<string, unknown> = Object(cause);
  const reason = typeof code === "string" ? code : messageOf(cause);
  // A host with several addresses fails with an error for each.
  const neverConnected = syscall === "connect" || Array.isArray(errors) || NOT_CONNECTED.test(reason);
  throw new ConnectionFailure(reason, !neverConnected, error);
}
