import type { IncomingHttpHeaders, ServerResponse } from "node:http";
import { json } from "node:stream/consumers";
import { asBuffer } from "../../src/base/bytes.js";
import { startHub } from "./mock-hub.js";

export interface EmbeddingsRequest {
  readonly path: string;
  readonly headers: IncomingHttpHeaders;
  readonly body: { model: string; input: string[]; dimensions?: number; encoding_format?: string };
}

export type Answerer = (response: ServerResponse, request: EmbeddingsRequest, ordinal: number) => void;

/** Of three dimensions and not of unit length. `lengthOf` gets the text's length back from it. */
const vectorOf = (text: string): number[] => [2 * text.length, 2, 0];

export function lengthOf(vector: Float32Array): number {
  return Math.round(vector[0]! / vector[1]!);
}

export function reply(response: ServerResponse, status: number, body: unknown, headers = {}): void {
  response.writeHead(status, { "content-type": "application/json", ...headers }).end(JSON.stringify(body));
}

/** Answers as OpenAI's API reference says, with the vectors in reverse order, as their indexes allow. */
export function answerWell(response: ServerResponse, { body }: EmbeddingsRequest): void {
  if (body.input.length === 0 || body.input.includes("")) return reply(response, 400, { error: { param: "input" } });
  const data = body.input.map(vectorOf).map((values, index) => ({
    object: "embedding",
    index,
    embedding: body.encoding_format === "base64" ? asBuffer(Float32Array.from(values)).toString("base64") : values,
  }));
  reply(response, 200, { object: "list", data: data.reverse(), model: body.model, usage: { total_tokens: 1 } });
}

/** A loopback embeddings endpoint that stops when the running test ends. `ordinal` counts requests from 1. */
export async function startEndpoint(answer: Answerer = answerWell) {
  const requests: EmbeddingsRequest[] = [];
  const { endpoint } = await startHub((response, path) => {
    const onBody = (body: unknown): void => {
      // The tests check what the body holds.
      const request = { path, headers: response.req.headers, body: body as EmbeddingsRequest["body"] };
      answer(response, request, requests.push(request));
    };
    json(response.req).then(onBody, () => response.destroy());
  });
  return { url: `${endpoint}/v1`, requests };
}
