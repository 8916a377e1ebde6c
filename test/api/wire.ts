import { once } from "node:events";
import { type IncomingMessage, request } from "node:http";
import { text } from "node:stream/consumers";

interface RawRequest {
  method?: string;
  headers?: Record<string, string>;
  body?: string | Buffer;
}

/** Sends exactly what it is given, where `fetch` would tidy the path and overrule `Host`. */
export async function send(url: string, path: string, { method, headers, body }: RawRequest = {}) {
  const sent = request(url, { path, method: method ?? (body === undefined ? "GET" : "POST"), headers }).end(body);
  const [response]: IncomingMessage[] = await once(sent, "response");
  const answer = await text(response);
  return { status: response.statusCode, headers: response.headers, text: answer, json: () => JSON.parse(answer) };
}

export function signedFor(service: string) {
  return { authorization: `AWS4-HMAC-SHA256 Credential=a/20260101/us-east-1/${service}/aws4_request, Signature=0` };
}
