import { once } from "node:events";
import { type IncomingHttpHeaders, type ServerResponse, createServer } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

export interface MockRequest {
  readonly method: string;
  readonly url: URL;
  readonly headers: IncomingHttpHeaders;
  readonly bodyBytes: number;
}

export type Answer = (response: ServerResponse, request: MockRequest) => void;

export interface MockS3 {
  readonly endpoint: string;
  readonly requests: MockRequest[];
  close(): Promise<void>;
}

/** A loopback server that gives these answers in turn, and the last one from then on. */
export async function startMockS3(...answers: Answer[]): Promise<MockS3> {
  const requests: MockRequest[] = [];
  const server = createServer((incoming, response) => {
    let bodyBytes = 0;
    incoming.on("data", (chunk: Buffer) => (bodyBytes += chunk.length));
    incoming.on("end", () => {
      const { method = "", url = "", headers } = incoming;
      const request = { method, url: new URL(url, "http://127.0.0.1"), headers, bodyBytes };
      answers[Math.min(requests.push(request), answers.length) - 1]!(response, request);
    });
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const close = async (): Promise<void> => {
    server.closeAllConnections();
    await new Promise((resolve) => server.close(resolve));
  };
  onTestFinished(close);
  // A TCP server's address is never a string.
  return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests, close };
}

export function ok(body = ""): Answer {
  return (response) => response.writeHead(200, { etag: '"tag"' }).end(body);
}

export function fail(status: number, code?: string): Answer {
  const body = code ? `<Error><Code>${code}</Code><Message>As scripted.</Message></Error>` : "no upstream";
  return (response) => response.writeHead(status).end(body);
}

export const reset: Answer = (response) => response.destroy();

export const silence: Answer = () => {};
