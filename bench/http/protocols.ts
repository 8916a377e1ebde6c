// The requests of each protocol, as bytes, and the rows in their replies.
import { createHash } from "node:crypto";
import { NAME } from "../node.js";
import { TOP_K } from "../suite.js";

export interface Protocol {
  readonly name: string;
  query(vector: Float32Array): Buffer;
  rowsIn(reply: string): number[];
}

const INDEX = { vectorBucketName: NAME.bucket, indexName: NAME.index };

/** Those that the AWS SDK for JavaScript sends. The server does not check the signature. */
function awsHeaders(body: string): string[] {
  const digest = createHash("sha256").update(body).digest("hex");
  const signed =
    "amz-sdk-invocation-id;amz-sdk-request;content-length;content-type;host;x-amz-content-sha256;x-amz-date";
  return [
    "x-amz-user-agent: aws-sdk-js/3.1188.0",
    "user-agent: aws-sdk-js/3.1188.0 ua/2.1 os/linux lang/js md/nodejs api/s3vectors#3.1188.0 m/N,E,e",
    "amz-sdk-invocation-id: 00000000-0000-4000-8000-000000000000",
    "amz-sdk-request: attempt=1; max=3",
    "x-amz-date: 20260101T000000Z",
    `x-amz-content-sha256: ${digest}`,
    `authorization: AWS4-HMAC-SHA256 Credential=any/20260101/us-east-1/s3vectors/aws4_request, SignedHeaders=${signed}, Signature=${digest}`,
  ];
}

function post(path: string, value: object, headersOf: (body: string) => string[] = () => []): Buffer {
  const body = JSON.stringify(value);
  const headers = ["host: 127.0.0.1", "content-type: application/json", `content-length: ${body.length}`];
  return Buffer.from([`POST ${path} HTTP/1.1`, ...headers, ...headersOf(body), "", body].join("\r\n"));
}

const rowsOf = (hits: readonly { key: string }[]): number[] => hits.map(({ key }) => Number(key));

export const QUERY_VECTORS: Protocol = {
  name: "QueryVectors",
  query(vector) {
    const queryVector = { float32: Array.from(vector) };
    return post("/QueryVectors", { ...INDEX, topK: TOP_K, queryVector, returnDistance: true }, awsHeaders);
  },
  rowsIn: (reply) => rowsOf(JSON.parse(reply).vectors),
};

export function v1Query(effort?: number): Protocol {
  return {
    name: effort === undefined ? "/v1/query" : `/v1/query at effort ${effort}`,
    query: (vector) => post("/v1/query", { ...NAME, topK: TOP_K, effort, vector: Array.from(vector) }),
    rowsIn: (reply) => rowsOf(JSON.parse(reply).hits),
  };
}

export function putVectors(vectors: readonly Float32Array[], firstRow: number): Buffer {
  const rows = vectors.map((vector, i) => ({ key: String(firstRow + i), data: { float32: Array.from(vector) } }));
  return post("/PutVectors", { ...INDEX, vectors: rows }, awsHeaders);
}

export const OPTIMIZE = post(`/v1/indexes/${NAME.bucket}/${NAME.index}/optimize`, {});
