import { ENDPOINTS, type OperationName } from "../api/v1/endpoints.js";
import { isErrorCode } from "../api/v1/errors.js";
import type { Operation } from "../api/v1/lakehouse/operation.js";
import { SeracError } from "../base/errors.js";
import { isJsonObject, type JsonObject, parseJson, stringifyJson } from "../base/json.js";
import type {
  DocumentRequest,
  PrepareDocumentsReply,
  PrepareDocumentsRequest,
  PutDocumentReply,
  PutDocumentRequest,
} from "../engine/document-operations.js";
import type { Operations } from "../engine/operations.js";
import type { Pairs } from "../objects/records.js";
import type { IndexName } from "../vectors/root.js";
import { Client } from "./client.js";
import { type Payload, send } from "./http-request.js";

const NO_CONTENT = 204;

/** A property of each reply, by which Serac is told from another server that answers in JSON. */
const HALLMARKS: { readonly [Name in OperationName]: keyof Awaited<ReturnType<Operations[Name]>> | undefined } = {
  query: "hits",
  queryBatch: "results",
  createIndex: "table",
  status: "table",
  count: "count",
  recall: "recall",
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

/** Serac's own API on a server. */
export class HttpClient extends Client {
  private readonly endpoint: URL;

  constructor(endpoint: string) {
    super();
    this.endpoint = new URL(endpoint);
  }

  prepareDocuments({ bucket, index, ...body }: PrepareDocumentsRequest): Promise<PrepareDocumentsReply> {
    return this.exchange("POST", `${documentsOf({ bucket, index })}/prepare`, "chunkSize", stringifyJson(body));
  }

  putDocument(request: PutDocumentRequest): Promise<PutDocumentReply> {
    const { bucket, index, size, read, signal, modifiedAtMs, metadata, tags, ...named } = request;
    const modified = modifiedAtMs === undefined ? undefined : new Date(modifiedAtMs).toISOString();
    const query = queryOf({ ...named, modified, metadata: jsonOfPairs(metadata), tags: jsonOfPairs(tags) });
    return this.exchange("PUT", `${documentsOf({ bucket, index })}?${query}`, "state", { size, read, signal });
  }

  deleteDocument({ bucket, index, ...named }: DocumentRequest): Promise<{ deleted: number }> {
    return this.exchange("DELETE", `${documentsOf({ bucket, index })}?${queryOf(named)}`, "deleted");
  }

  run<Request extends object, Reply>(operation: Operation<Request, Reply>, request: Request): Promise<Reply> {
    return this.callRoute(operation, operation.hallmark, Object.fromEntries(Object.entries(request)));
  }

  protected call(name: OperationName, request: object): Promise<unknown> {
    return this.callRoute(ENDPOINTS[name], HALLMARKS[name], withPlainVectors(request));
  }

  /** Takes from `body` the properties that the path names. */
  private async callRoute<Reply>(
    { method, path: pattern }: { readonly method: string; readonly path: string },
    hallmark: string | undefined,
    body: Record<string, unknown>,
  ): Promise<Reply> {
    const route = pattern.replace(/:(\w+)/g, (_, property: string) => {
      const value = String(body[property]);
      delete body[property];
      return encodeURIComponent(value);
    });
    const json = method === "POST" || method === "PUT" ? stringifyJson(body) : undefined;
    return this.exchange(method, route, hallmark, json);
  }

  private async exchange<Reply>(method: string, route: string, hallmark?: string, payload?: Payload): Promise<Reply> {
    const path = `${this.endpoint.pathname.replace(/\/+$/, "")}/v1${route}`;
    const { status, text } = await send(method, new URL(this.endpoint.origin), path, payload);

    const reply = objectIn(text);
    // With its hallmark, it is what the service answered.
    if (hallmark ? status < 300 && reply && Object.hasOwn(reply, hallmark) : status === NO_CONTENT)
      return reply as Reply;
    const { code, message } = isJsonObject(reply?.error) ? reply.error : {};
    if (typeof message === "string") throw new SeracError(isErrorCode(code) ? code : "unavailable", message);
    throw new SeracError(
      "unavailable",
      `${this.endpoint.origin}${path} answered with status ${status}, and not as Serac does; check that --endpoint is what "serac serve" printed`,
    );
  }
}

function documentsOf({ bucket, index }: IndexName): string {
  return `/indexes/${encodeURIComponent(bucket)}/${encodeURIComponent(index)}/documents`;
}

function queryOf(parameters: Record<string, string | number | undefined>): string {
  const given = Object.entries(parameters).filter(([, value]) => value !== undefined);
  return new URLSearchParams(given.map(([name, value]): [string, string] => [name, String(value)])).toString();
}

function jsonOfPairs(pairs: Pairs = []): string | undefined {
  return pairs.length > 0 ? stringifyJson(Object.fromEntries(pairs)) : undefined;
}

interface WithVectors {
  readonly vector?: ArrayLike<number>;
  readonly vectors?: readonly ArrayLike<number>[];
  readonly rows?: readonly WithVectors[];
  readonly queries?: readonly WithVectors[];
}

/** A copy that JSON can hold: it would write a Float32Array as an object. */
function withPlainVectors({ vector, vectors, rows, queries, ...rest }: WithVectors): Record<string, unknown> {
  return {
    ...rest,
    vector: vector && Array.from(vector),
    vectors: vectors?.map((each) => Array.from(each)),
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
