// Stands between an engine and S3, delays each request, and notes it. All counts of the remote suite come from here.
import { once } from "node:events";
import { Agent, createServer, request as forward } from "node:http";
import type { AddressInfo } from "node:net";

export const DELAY_MS = 50;

export interface Exchange {
  /** S3 prices a LIST as a PUT, and a DELETE at nothing. */
  readonly kind: "get" | "put" | "list" | "delete";
  readonly path: string;
  readonly startMs: number;
  /** When the reply's last byte was passed on; Infinity until then. */
  endMs: number;
  bytes: number;
}

export interface SlowProxy {
  readonly endpoint: string;
  /** In the order of their starts. */
  readonly exchanges: readonly Exchange[];
  close(): Promise<void>;
}

/** The machine's monotonic clock, on which all its processes agree. */
export function nowMs(): number {
  return Number(process.hrtime.bigint()) / 1e6;
}

export async function startSlowProxy(upstream: string): Promise<SlowProxy> {
  const { hostname, port } = new URL(upstream);
  const agent = new Agent({ keepAlive: true });
  const exchanges: Exchange[] = [];
  const server = createServer((request, response) => {
    const { method = "GET", url: path = "/", headers } = request;
    const exchange: Exchange = { kind: kindOf(method, path), path, startMs: nowMs(), endMs: Infinity, bytes: 0 };
    exchanges.push(exchange);
    setTimeout(() => {
      // The Host header stays as it was signed.
      const options = { hostname, port, method, path, headers };
      // MinIO closes a connection unannounced once it has refused a PUT on it.
      const onward = forward({ ...options, agent: method === "PUT" ? false : agent }, (reply) => {
        response.writeHead(reply.statusCode!, reply.headers);
        let lastByteMs = nowMs();
        reply.on("data", (chunk: Buffer) => {
          exchange.bytes += chunk.length;
          lastByteMs = nowMs();
        });
        reply.on("end", () => (exchange.endMs = lastByteMs));
        reply.on("error", () => response.destroy()).pipe(response);
      });
      onward.on("error", () => response.destroy());
      response.on("close", () => response.writableFinished || onward.destroy());
      if (response.destroyed) onward.destroy();
      else request.pipe(onward);
    }, DELAY_MS);
  });
  await once(server.listen(0, "127.0.0.1"), "listening");
  return {
    // A TCP server's address is never a string.
    endpoint: `http://127.0.0.1:${(server.address() as AddressInfo).port}`,
    exchanges,
    async close() {
      server.close().closeAllConnections();
      agent.destroy();
      await once(server, "close");
    },
  };
}

function kindOf(method: string, path: string): Exchange["kind"] {
  if (method === "DELETE") return "delete";
  if (method === "PUT" || method === "POST") return "put";
  return /[?&]list-type=/.test(path) ? "list" : "get";
}
