import * as http from "node:http";
import * as https from "node:https";
import { text as readText } from "node:stream/consumers";
import { isErrorCode } from "../api/v1/errors.js";
import { messageOf, SeracError } from "../base/errors.js";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../base/json.js";
import type {
  CreateIndexRequest,
  Operations,
  OptimizeRequest,
  QueryReply,
  QueryRequest,
  StatusReply,
  UpsertReply,
  UpsertRequest,
} from "../engine/operations.js";
import { errnoOf } from "../storage/system-error.js";
import type { IndexName } from "../vectors/root.js";

const CONNECT_TIMEOUT_MS = 10_000;

/** Serac's own API on a server. It uses node:http because fetch gives up after five minutes, and optimize may not. */
export class HttpClient implements Operations {
  private readonly endpoint: URL;

  constructor(endpoint: string) {
    this.endpoint = new URL(endpoint);
  }

  query({ vector, ...request }: QueryRequest): Promise<QueryReply> {
    return this.call("POST", "/query", "hits", { ...request, vector: vector && Array.from(vector) });
  }

  createIndex(request: CreateIndexRequest): Promise<StatusReply> {
    return this.call("POST", "/indexes", "table", request);
  }

  status(name: IndexName): Promise<StatusReply> {
    return this.call("GET", pathOf(name), "table");
  }

  upsert(request: UpsertRequest): Promise<UpsertReply> {
    const rows = request.rows.map(({ vector, ...row }) => ({ ...row, vector: vector && Array.from(vector) }));
    return this.call("POST", `${pathOf(request)}/upsert`, "upserted", { rows });
  }

  flush(name: IndexName): Promise<StatusReply> {
    return this.call("POST", `${pathOf(name)}/flush`, "table", {});
  }

  optimize(request: OptimizeRequest): Promise<StatusReply> {
    return this.call("POST", `${pathOf(request)}/optimize`, "table", { merge: request.merge });
  }

  /** `hallmark` is a property of the reply, by which Serac is told from another server that answers in JSON. */
  private async call<Reply>(method: string, path: string, hallmark: keyof Reply, body?: object): Promise<Reply> {
    const { origin, pathname } = this.endpoint;
    const url = new URL(`${origin}${pathname.replace(/\/+$/, "")}/v1${path}`);
    const { status, text } = await send(method, url, body && stringifyJson(body));
    const reply = objectIn(text);
    // The server builds its replies from the same types.
    if (status < 300 && reply && Object.hasOwn(reply, hallmark)) return reply as Reply;
    const { code, message } = isJsonObject(reply?.error) ? reply.error : {};
    if (typeof message === "string") throw new SeracError(isErrorCode(code) ? code : "unavailable", message);
    throw new SeracError(
      "unavailable",
      `${url.href} answered with status ${status}, and not as Serac does; check that --endpoint is what "serac serve" printed`,
    );
  }
}

function pathOf({ bucket, index }: IndexName): string {
  return `/indexes/${encodeURIComponent(bucket)}/${encodeURIComponent(index)}`;
}

function objectIn(text: string): JsonObject | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

function send(method: string, url: URL, body: string | undefined): Promise<{ status: number; text: string }> {
  const isSecure = url.protocol === "https:";
  const headers = body === undefined ? {} : { "content-type": "application/json" };
  return new Promise((resolve, reject) => {
    let isConnected = false;
    const fail = (cause: unknown): void => reject(failureOf(url, isConnected, cause));
    // A connection of its own: calls are few and long, and a kept one may be closed just as it is used again.
    const request = (isSecure ? https : http).request(url, { method, headers, agent: false }, (response) => {
      readText(response).then((text) => resolve({ status: response.statusCode ?? 0, text }), fail);
    });
    const timer = setTimeout(() => request.destroy(new Error("timed out")), CONNECT_TIMEOUT_MS).unref();
    request.on("socket", (socket) => {
      socket.once(isSecure ? "secureConnect" : "connect", () => {
        isConnected = true;
        clearTimeout(timer);
        socket.setKeepAlive(true, CONNECT_TIMEOUT_MS);
      });
    });
    request.on("error", fail).end(body);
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
