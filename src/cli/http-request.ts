// The client's transport for a command. Unlike fetch it costs no time at the start, takes any port, and streams a body.
import * as http from "node:http";
import * as https from "node:https";
import { Readable } from "node:stream";
import { messageOf } from "../base/errors.js";
import { ConnectionFailure, type HttpReply, type HttpRequest } from "../client/transport.js";
import { errnoOf } from "../storage/system-error.js";

const CONNECT_TIMEOUT_MS = 10_000;

export function send({ method, url, headers: given, body, signal }: HttpRequest): Promise<HttpReply> {
  const isSecure = url.startsWith("https:");
  const headers = typeof body === "object" ? { ...given, "content-length": body.size } : given;
  return new Promise((resolve, reject) => {
    let isConnected = false;
    // A connection of its own: a kept one may be closed just as it is used again.
    const request = (isSecure ? https : http).request(url, { method, headers, agent: false, signal }, (response) => {
      const header = (name: string): string | undefined => response.headers[name]?.toString();
      resolve({ status: response.statusCode ?? 0, header, body: bodyOf(response, request) });
    });
    const timer = setTimeout(() => request.destroy(new Error("timed out")), CONNECT_TIMEOUT_MS).unref();
    request.on("socket", (socket) => {
      socket.once(isSecure ? "secureConnect" : "connect", () => {
        isConnected = true;
        clearTimeout(timer);
        socket.setKeepAlive(true, CONNECT_TIMEOUT_MS);
      });
    });
    request.on("error", (cause) => reject(failureOf(cause, isConnected)));
    if (typeof body !== "object") return void request.end(body);
    // A body that fails leaves the request short of its length, so the server takes none of it.
    const bytes = Readable.from(body.read(), { highWaterMark: 1 });
    bytes.on("error", (error) => (reject(error), request.destroy()));
    bytes.pipe(request.on("close", () => bytes.destroy()));
  });
}

async function* bodyOf(response: http.IncomingMessage, request: http.ClientRequest): AsyncGenerator<Uint8Array> {
  try {
    yield* response;
  } catch (cause) {
    throw failureOf(cause, true);
  } finally {
    // The server may have had no need of the rest.
    if (!request.writableFinished) request.destroy();
  }
}

function failureOf(cause: unknown, isConnected: boolean): ConnectionFailure {
  return new ConnectionFailure(errnoOf(cause) ?? messageOf(cause), isConnected, cause);
}
