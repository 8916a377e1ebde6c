import { once } from "node:events";
import { createServer, type ServerResponse } from "node:http";
import type { AddressInfo } from "node:net";
import { onTestFinished } from "vitest";

export interface MockHub {
  readonly endpoint: string;
  /** The paths asked for, in order. */
  readonly requests: string[];
}

/** A loopback server that stops when the running test ends. */
export async function startHub(answer: (response: ServerResponse, path: string) => void): Promise<MockHub> {
  const requests: string[] = [];
  const server = createServer((request, response) => {
    requests.push(request.url!);
    answer(response, request.url!);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  const stop = (): Promise<void> =>
    new Promise((resolve) => {
      server.close(() => resolve());
      server.closeAllConnections();
    });
  onTestFinished(stop);
  // A server that listens on TCP has this kind of address.
  return { endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`, requests };
}
