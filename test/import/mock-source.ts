// An S3 Vectors endpoint with one index, within the limits that AWS documents, and with faults on demand.
import { createHash, randomUUID } from "node:crypto";
import { once } from "node:events";
import { createServer, type IncomingHttpHeaders, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { json } from "node:stream/consumers";
import { onTestFinished } from "vitest";
import { stringifyJson } from "../../src/base/json.js";
import type { Metadata } from "../../src/vectors/row.js";

export const SOURCE = { bucket: "media", index: "movies" };
export const SOURCE_ARN = "arn:aws:s3vectors:eu-west-1:111122223333:bucket/media/index/movies";
const PAGE_BYTES = 1_000_000;

export interface SourceRow {
  readonly key: string;
  readonly vector: Float32Array;
  readonly metadata?: Metadata;
}

export interface SourceRequest {
  readonly operation: string;
  readonly headers: IncomingHttpHeaders;
  readonly vectorBucketName?: string;
  readonly indexName?: string;
  readonly indexArn?: string;
  readonly keys?: string[];
  readonly maxResults?: number;
  readonly nextToken?: string;
  readonly segmentCount?: number;
  readonly segmentIndex?: number;
  readonly returnData?: boolean;
  readonly returnMetadata?: boolean;
}

const STATUSES = {
  ValidationException: 400,
  AccessDeniedException: 403,
  NotFoundException: 404,
  RequestTimeoutException: 408,
  TooManyRequestsException: 429,
  InternalServerException: 500,
  ServiceUnavailableException: 503,
};
type ErrorName = keyof typeof STATUSES;
/** "cut" and "stall" begin the right answer. A `body` is sent as a success. */
export type Fault = ErrorName | "reset" | "cut" | "stall" | "empty page" | { body: string };

const digestOf = (key: string) => createHash("sha256").update(key).digest("hex");
export const segmentOf = (key: string, count = 16) => parseInt(digestOf(key).slice(-4), 16) % count;

export class MockSource {
  url = "";
  readonly requests: SourceRequest[] = [];
  readonly rows = new Map<string, SourceRow>();
  /** What GetIndex says, beside the names. */
  index: Record<string, unknown> = { creationTime: 1_750_000_000, dimension: 4, distanceMetric: "cosine" };
  /** Lets a few rows fill many pages. */
  pageRows = 1000;
  /** Called before each answer. */
  fault: (request: SourceRequest) => Fault | void | Promise<Fault | void> = () => {};
  /** Each is opaque, and good only in its own segment. Clear it to have them expire. */
  readonly tokens = new Map<string, { segment?: number; after: string }>();

  put(rows: readonly SourceRow[]) {
    for (const row of rows) this.rows.set(row.key, row);
  }

  async answer(request: SourceRequest, response: ServerResponse) {
    this.requests.push(request);
    const fault = await this.fault(request);
    if (fault === "reset") return void response.destroy();
    if (typeof fault === "object") return void response.end(fault.body);
    const reply = isErrorName(fault) ? fault : this.replyTo(request, fault === "empty page");
    if (isErrorName(reply)) {
      return void response.writeHead(STATUSES[reply], { "x-amzn-errortype": reply }).end('{"message":"As arranged"}');
    }
    if (fault !== "cut" && fault !== "stall") return void response.end(reply);
    response.write(reply.slice(0, reply.length >> 1), () => fault === "cut" && response.destroy());
  }

  private replyTo(request: SourceRequest, isEmpty: boolean): string {
    const { operation, indexArn, vectorBucketName, indexName, keys = [] } = request;
    const isOurs = indexArn ? indexArn === SOURCE_ARN : vectorBucketName === "media" && indexName === "movies";
    if (!isOurs) return "NotFoundException";
    if (operation === "ListVectors") return this.page(request, isEmpty);
    if (operation === "GetIndex") {
      return JSON.stringify({ index: { indexArn: SOURCE_ARN, dataType: "float32", ...this.index } });
    }
    if (operation !== "GetVectors" || keys.length < 1 || keys.length > 100) return "ValidationException";
    const found = keys.flatMap((key) => this.rows.get(key) ?? []);
    return `{"vectors":[${found.map((row) => rowJson(row, request)).join()}]}`;
  }

  /** In the order of the keys' hashes. */
  private page(request: SourceRequest, isEmpty: boolean): string {
    const { maxResults = 500, segmentCount = 1, segmentIndex: segment = 0, nextToken } = request;
    const from = nextToken === undefined ? { segment, after: "" } : this.tokens.get(nextToken);
    if (maxResults > 1000 || segmentCount > 16 || segment >= segmentCount) return "ValidationException";
    if (from?.segment !== segment) return "ValidationException";
    const rest = [...this.rows.values()]
      .map((row) => ({ row, digest: digestOf(row.key) }))
      .filter(({ row, digest }) => digest > from.after && segmentOf(row.key, segmentCount) === segment)
      .sort((a, b) => (a.digest < b.digest ? -1 : 1));
    const items: string[] = [];
    const most = isEmpty ? 0 : Math.min(maxResults, this.pageRows, rest.length);
    for (let bytes = 0; items.length < most && bytes < PAGE_BYTES; bytes += items.at(-1)!.length) {
      items.push(rowJson(rest[items.length].row, request));
    }
    if (items.length === rest.length) return `{"vectors":[${items.join()}]}`;
    const token = randomUUID();
    this.tokens.set(token, { segment, after: rest[items.length - 1]?.digest ?? from.after });
    return `{"nextToken":"${token}","vectors":[${items.join()}]}`;
  }
}

function isErrorName(value: unknown): value is ErrorName {
  return typeof value === "string" && Object.hasOwn(STATUSES, value);
}

/** Nine digits are enough to name a float, and are seldom its exact value. */
function rowJson({ key, vector, metadata }: SourceRow, { returnData, returnMetadata }: SourceRequest): string {
  const floats = Array.from(returnData ? vector : [], (value) =>
    Object.is(value, -0) ? "-0.0" : value.toPrecision(9),
  );
  const rest = stringifyJson({ key, metadata: returnMetadata ? metadata : undefined });
  return returnData ? `{"data":{"float32":[${floats.join()}]},${rest.slice(1)}` : rest;
}

/** On a free loopback port, until the test ends. */
export async function mockSource(rows: readonly SourceRow[] = []) {
  const source = new MockSource();
  source.put(rows);
  const server = createServer(async (request, response) => {
    const { url = "", headers } = request;
    // A killed importer may leave half a request.
    const members = await json(request).catch(() => undefined);
    if (members) await source.answer({ ...members, headers, operation: url.slice(1) }, response);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  onTestFinished(() => void server.close().closeAllConnections());
  // It listens on a port, not on a pipe.
  source.url = `http://127.0.0.1:${(server.address() as AddressInfo).port}`;
  return source;
}
