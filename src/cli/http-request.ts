// One exchange with a server. It uses node:http because fetch gives up after five minutes, and optimize may not.
import * as http from "node:http";
import * as https from "node:https";
import { Readable } from "node:stream";
import { text as readText } from "node:stream/consumers";
import { messageOf, SeracError } from "../base/errors.js";
import { errnoOf } from "../storage/system-error.js";

interface StreamedPayload {
  readonly size: number;
  read(): AsyncIterable<Uint8Array>;
  readonly signal?: AbortSignal;
}

/** A string is JSON. */
export type Payload = string | StreamedPayload;

const CONNECT_TIMEOUT_MS = 10_000;

/** The path is sent as it is. As part of a URL, a tag named ".." would lead to another route. */
export function send(
  method: string,
  url: URL,
  path: string,
  payload?: Payload,
): Promise<{ status: number; text: string }> {
  const isSecure = url.protocol === "https:";
  const streamed = typeof payload === "object" ? payload : undefined;
  const headers = streamed
    ? { "content-length": streamed.size }
    : payload
      ? { "content-type": "application/json" }
      : {};
  return new Promise((resolve, reject) => {
    let isConnected = false;
    const fail = (cause: unknown): void => reject(failureOf(url, isConnected, cause));
    // A connection of its own: a kept one may be closed just as it is used again.
    const options = { method, path, headers, agent: false, signal: streamed?.signal };
    const request = (isSecure ? https : http).request(url, options, (response) => {
      readText(response).then((text) => {
        resolve({ status: response.statusCode ?? 0, text });
        // The server may have had no need of the rest.
        if (!request.writableFinished) request.destroy();
      }, fail);
    });
    const timer = setTimeout(() => request.destroy(new Error("timed out")), CONNECT_TIMEOUT_MS).unref();
    request.on("socket", (socket) => {
      socket.once(isSecure ? "secureConnect" : "connect", () => {
        isConnected = true;
        clearTimeout(timer);
        socket.setKeepAlive(true, CONNECT_TIMEOUT_MS);
      });
    });
    request.on("error", fail);
    if (!streamed) return void request.end(payload);
    // A body that fails leaves the request short of its length, so the server takes none of it.
    const body = Readable.from(streamed.read(), { highWaterMark: 1 });
    body.on("error", (error) => (reject(error), request.destroy()));
    body.pipe(request.on("close", () => body.destroy()));
  });
}

function failureOf({ origin }: URL, isConnected: boolean, cause: unknown): SeracError {
  const reason = errnoOf(cause) ?? messageOf(cause);
  return isConnected
    ? new SeracError("unknown_outcome", `the connection to ${origin} ended before its answer (${reason})`, { cause })
    : new SeracError("unavailable", `cannot reach ${origin} (${reason}); start "serac serve", or check --endpoint`, {
        cause,
      });
}
