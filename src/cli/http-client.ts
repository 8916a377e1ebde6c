import * as http from "node:http";
import * as https from "node:https";
import { text as readText } from "node:stream/consumers";
import { ENDPOINTS, type OperationName } from "../api/v1/endpoints.js";
import { isErrorCode } from "../api/v1/errors.js";
import { messageOf, SeracError } from "../base/errors.js";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../base/json.js";
import type { Operations } from "../engine/operations.js";
import { errnoOf } from "../storage/system-error.js";
import { Client } from "./client.js";

const CONNECT_TIMEOUT_MS = 10_000;
const NO_CONTENT = 204;

/** A property of each reply, by which Serac is told from another server that answers in JSON. */
const HALLMARKS: { readonly [Name in OperationName]: keyof Awaited<ReturnType<Operations[Name]>> | undefined } = {
  query: "hits",
  queryBatch: "results",
  createIndex: "table",
  status: "table",
  count: "count",
  upsert: "upserted",
  update: "updated",
  delete: "deleted",
  replace: "upserted",
  snapshots: "snapshots",
  createTag: "tags",
  deleteTag: undefined,
  flush: "table",
  optimize: "table",
  stats: "total",
};

/** Serac's own API on a server. It uses node:http because fetch gives up after five minutes, and optimize may not. */
export class HttpClient extends Client {
  private readonly endpoint: URL;

  constructor(endpoint: string) {
    super();
    this.endpoint = new URL(endpoint);
  }

  protected async call(name: OperationName, request: object): Promise<unknown> {
    const { method, path: pattern } = ENDPOINTS[name];
    const body = withPlainVectors(request);
    const route = pattern.replace(/:(\w+)/g, (_, property: string) => {
      const value = String(body[property]);
      delete body[property];
      return encodeURIComponent(value);
    });
    const path = `${this.endpoint.pathname.replace(/\/+$/, "")}/v1${route}`;
    const json = method === "POST" || method === "PUT" ? stringifyJson(body) : undefined;
    const { status, text } = await send(method, new URL(this.endpoint.origin), path, json);

    const reply = objectIn(text);
    const hallmark = HALLMARKS[name];
    if (hallmark ? status < 300 && reply && Object.hasOwn(reply, hallmark) : status === NO_CONTENT) return reply;
    const { code, message } = isJsonObject(reply?.error) ? reply.error : {};
    if (typeof message === "string") throw new SeracError(isErrorCode(code) ? code : "unavailable", message);
    throw new SeracError(
      "unavailable",
      `${this.endpoint.origin}${path} answered with status ${status}, and not as Serac does; check that --endpoint is what "serac serve" printed`,
    );
  }
}

interface WithVectors {
  readonly vector?: ArrayLike<number>;
  readonly rows?: readonly WithVectors[];
  readonly queries?: readonly WithVectors[];
}

/** A copy that JSON can hold: it would write a Float32Array as an object. */
function withPlainVectors({ vector, rows, queries, ...rest }: WithVectors): Record<string, unknown> {
  return {
    ...rest,
    vector: vector && Array.from(vector),
    rows: rows?.map(withPlainVectors),
    queries: queries?.map(withPlainVectors),
  };
}

function objectIn(text: string): JsonObject | undefined {
  try {
    const value = parseJson(text);
    return isJsonObject(value) ? value : undefined;
  } catch {
    return undefined;
  }
}

/** The path is sent as it is. As part of a URL, a tag named ".." would lead to another route. */
function send(method: string, url: URL, path: string, body?: string): Promise<{ status: number; text: string }> {
  const isSecure = url.protocol === "https:";
  const headers = body === undefined ? {} : { "content-type": "application/json" };
  return new Promise((resolve, reject) => {
    let isConnected = false;
    const fail = (cause: unknown): void => reject(failureOf(url, isConnected, cause));
    // A connection of its own: calls are few and long, and a kept one may be closed just as it is used again.
    const request = (isSecure ? https : http).request(url, { method, path, headers, agent: false }, (response) => {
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
